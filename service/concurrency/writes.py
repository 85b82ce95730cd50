"""Ledger writes that a request should not have to wait for."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar

from picledger.storage.errors import StoreError
from picledger.storage.ledger import Ledger, Transaction

log = logging.getLogger("picledger")

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_POLL_SECONDS = 0.05
_RETRY_SECONDS = 1.0


async def wait_unless_blocked(ledger: Ledger, task: asyncio.Task[Any], timeout: float) -> None:
    """Wait for a task that writes, but not while another process holds the write lock.

    The task goes on either way.
    """
    deadline = time.monotonic() + timeout
    while not (task.done() or ledger.is_write_blocked or time.monotonic() > deadline):
        await asyncio.wait([task], timeout=_POLL_SECONDS)


class WriteBuffer(Generic[K, V]):
    """Collects small updates in memory, and writes them together after a short delay.

    Updates of one key are combined by `merge(older, newer)`. After a failure they are kept.
    """

    def __init__(
        self,
        ledger: Ledger,
        write: Callable[[Transaction, Mapping[K, V]], None],
        merge: Callable[[V, V], V],
        delay: float,
    ) -> None:
        self._ledger, self._write, self._merge, self._delay = ledger, write, merge, delay
        self._pending: dict[K, V] = {}
        self._writing: dict[K, V] = {}
        self._has_pending = asyncio.Event()
        self._flushing = asyncio.Lock()

    def add(self, key: K, value: V) -> None:
        pending = self._pending
        pending[key] = self._merge(pending[key], value) if key in pending else value
        self._has_pending.set()

    def unwritten(self, key: K) -> list[V]:
        """Return those updates of a key that a read of the ledger may not see yet."""
        return [updates[key] for updates in (self._writing, self._pending) if key in updates]

    async def flush(self) -> None:
        """Write all that was added so far. Raises `StoreError`."""
        async with self._flushing:
            batch = self._writing = self._pending
            self._pending = {}
            self._has_pending.clear()
            try:
                if batch:
                    await self._ledger.write(self._write, batch)
            except StoreError:
                newer, self._pending = self._pending, batch
                for key, value in newer.items():
                    self.add(key, value)
                self._has_pending.set()
                raise
            finally:
                self._writing = {}

    async def run(self) -> None:
        """Keep flushing until cancelled."""
        is_failing = False
        while await self._has_pending.wait():
            await asyncio.sleep(_RETRY_SECONDS if is_failing else self._delay)
            try:
                await self.flush()
                is_failing = False
            except StoreError as error:
                if not is_failing:
                    log.warning("%s will be tried again: %s", self._write.__name__, error)
                is_failing = True
            except Exception:
                log.exception("%s failed", self._write.__name__)
