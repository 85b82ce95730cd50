"""Waking the requests that wait for a pick to close."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from picledger.links import SECRET_ID
from picledger.storage.ledger import Ledger
from picledger.storage.tables import picks


class Waiters:
    """The requests that wait for picks. One that is woken reads its pick again from the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: defaultdict[str, set[asyncio.Future[None]]] = defaultdict(set)
        self._released = False

    @contextmanager
    def watching(self, pick_id: str) -> Iterator[asyncio.Future[None]]:
        """Yield a future that ends when the pick may have closed.

        Enter the block before reading the pick, so that a close in between is not missed.
        """
        woken = asyncio.get_running_loop().create_future()
        self._waiting[pick_id].add(woken)
        if self._released:
            self.wake(pick_id)
        try:
            yield woken
        finally:
            self._waiting[pick_id].discard(woken)
            if not self._waiting[pick_id]:
                del self._waiting[pick_id]

    def wake(self, pick_id: str) -> None:
        for woken in self._waiting.get(pick_id, ()):
            if not woken.done():
                woken.set_result(None)

    async def look_for_closed_picks(self) -> None:
        """Wake those whose pick has expired or was closed by another process, with one query."""
        if ids := [*filter(SECRET_ID.fullmatch, self._waiting)]:
            pending = await self._ledger.read(picks.still_pending, ids)
            for pick_id in set(ids) - pending:
                self.wake(pick_id)

    def release_all(self) -> None:
        """End every wait, now and from now on, so that the server can stop."""
        self._released = True
        for pick_id in self._waiting:
            self.wake(pick_id)
