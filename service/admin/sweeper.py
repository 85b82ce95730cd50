"""The admin work that a server does itself, on the same code as the commands."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from typing import TypeVar

from service.config import units
from service.errors import Unavailable
from storage.admin import prune, reports
from storage.admin.prune import Counts, Filters
from storage.store import Store
from storage.tables import once

log = logging.getLogger("picledger")

T = TypeVar("T")


class Sweeper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stopping = False

    async def sweep(self) -> None:
        """Remove what is dead."""
        counts = await asyncio.to_thread(self._prune, Filters())
        if counts != Counts():
            log.info("swept %s", describe(counts))

    async def prune_session(self, session_id: str) -> Counts:
        return await asyncio.to_thread(self._prune, Filters(session_id=session_id))

    async def totals(self) -> Counts:
        return await asyncio.to_thread(self._store.ledger.read, reports.totals)

    async def once_counts(self) -> list[once.Count]:
        return await asyncio.to_thread(self._store.ledger.read, once.read_counts)

    def stop(self) -> None:
        """End a prune that is under way at its next batch. The next one finishes the job."""
        self._stopping = True

    def _prune(self, filters: Filters) -> Counts:
        return prune.execute(self._store, prune.plan(self._store, filters), self._until_stopped)

    def _until_stopped(self, items: Sequence[T], _: str, /) -> Iterator[T]:
        for item in items:
            if self._stopping:
                raise Unavailable("the server is stopping")
            yield item


def describe(counts: Counts) -> str:
    """Such as `2 shows, 1 image (4.2 MB)`."""
    kinds = {"show": counts.shows, "pick": counts.picks, "occurrence": counts.occurrences}
    rows = [units.count(number, kind) for kind, number in kinds.items() if number]
    return ", ".join(
        [*rows, f"{units.count(counts.images, 'image')} ({units.format_size(counts.bytes)})"]
    )
