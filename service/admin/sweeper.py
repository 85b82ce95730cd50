"""Prunes that run inside the server."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from service.admin import pruning
from service.caller import ADMIN, Caller
from service.errors import Unavailable
from service.links import Links
from storage.admin.prune import Counts, Filters
from storage.store import Store

log = logging.getLogger("picledger")

T = TypeVar("T")


class Sweeper:
    """Prunes are long jobs, so they run on threads of their own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(2, "prune")
        self._is_stopping = False

    async def sweep(self) -> None:
        """Remove what has expired."""
        with suppress(Unavailable):  # the server is stopping
            counts = await self._prune(Caller(ADMIN, Links("")), Filters())
            if counts != Counts():
                log.info("swept %s", pruning.describe(counts))

    async def prune_session(self, caller: Caller, session_id: str) -> Counts:
        return await self._prune(caller, Filters(session_id=session_id))

    def stop(self) -> None:
        """End any prune at its next batch. A later one finishes the job."""
        self._is_stopping = True

    async def close(self) -> None:
        self.stop()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    async def _prune(self, caller: Caller, filters: Filters) -> Counts:
        def run() -> Counts:
            plan = pruning.plan(caller, self._store, filters)
            return pruning.execute(caller, self._store, plan, self._until_stopped).counts

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    def _until_stopped(self, items: Sequence[T], _: str, /) -> Iterator[T]:
        for item in items:
            if self._is_stopping:
                raise Unavailable("the server is stopping")
            yield item
