"""The admin work that a server does itself, on the same code as the commands."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from typing import TypeVar

from service.config import units
from service.errors import Unavailable
from storage.admin import prune, reports
from storage.admin.prune import Filters, Tally
from storage.store import Store
from storage.tables import once

log = logging.getLogger("picledger")

T = TypeVar("T")


class Upkeep:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stopping = False

    async def sweep(self) -> None:
        """Remove what is dead."""
        tally = await asyncio.to_thread(self._prune, Filters())
        if tally != Tally():
            log.info("swept %s", describe(tally))

    async def prune_session(self, session_id: str) -> Tally:
        return await asyncio.to_thread(self._prune, Filters(session_id=session_id))

    async def totals(self) -> Tally:
        return await asyncio.to_thread(self._store.ledger.read, reports.totals)

    async def once_counts(self) -> list[once.Count]:
        return await asyncio.to_thread(self._store.ledger.read, once.read_counts)

    def stop(self) -> None:
        """End a prune that is under way at its next batch. The next one finishes the job."""
        self._stopping = True

    def _prune(self, filters: Filters) -> Tally:
        return prune.carry_out(self._store, prune.plan(self._store, filters), self._until_stopped)

    def _until_stopped(self, items: Sequence[T], _: str, /) -> Iterator[T]:
        for item in items:
            if self._stopping:
                raise Unavailable("the server is stopping")
            yield item


def describe(tally: Tally) -> str:
    """Such as `2 shows, 1 image (4.2 MB)`."""
    kinds = {"show": tally.shows, "pick": tally.picks, "occurrence": tally.occurrences}
    rows = [units.count(number, kind) for kind, number in kinds.items() if number]
    return ", ".join(
        [*rows, f"{units.count(tally.images, 'image')} ({units.format_size(tally.bytes)})"]
    )
