"""The interface of a ledger, and the threads that run its transactions."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Select

from picledger.storage import platform
from picledger.storage.errors import Deadlock, NotStarted, StorageFull, disk_errors

log = logging.getLogger("picledger")

P = ParamSpec("P")
T = TypeVar("T")

Transaction = Connection
LookupQuery = Select[*tuple[Any, ...]]
Turn = AbstractAsyncContextManager[None] | None
"""A job enters this before it is queued. The wait counts toward the job's time-out."""

LEDGER_FILE = "ledger.sqlite3"
READERS = 4
# Work may wait this long for a thread, and as long again for a lock.
TIMEOUT_SECONDS = 30.0

_BATCH_PAUSE_SECONDS = 0.005


class Ledger(ABC):
    """Runs functions inside transactions, and raises `StoreError` if the database fails.

    Reads and writes have separate threads, so a blocked write delays only other writes. Code on
    the event loop awaits `read` and `write`. Long jobs, which have a thread or a process to
    themselves, call the `_sync` methods.
    """

    def __init__(self, name: str, folder: Path, *, writers: int) -> None:
        self.name = name
        """This says where the ledger is, and is safe to print."""
        self._folder = folder
        self._reader_threads = ThreadPoolExecutor(READERS, "ledger-reader")
        self._writer_threads = ThreadPoolExecutor(writers, "ledger-writer")

    async def read(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work` on one consistent snapshot. It never waits for a writer."""
        return await self.run_in_reader(partial(self.read_sync, work, *args, **kwargs))

    async def write(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work` and commit, or roll back if it raises. On return the change is on disk.

        After a deadlock `work` is called once more.
        """
        return await self.run_in_writer(partial(self.write_sync, work, *args, **kwargs))

    async def run_in_reader(self, job: Callable[[], T]) -> T:
        """Queue a job that opens its own read transactions. May raise `NotStarted`."""
        return await self._run(self._reader_threads, job)

    async def run_in_writer(self, job: Callable[[], T], turn: Turn = None) -> T:
        """Queue a job that opens its own write transactions. May raise `NotStarted`."""
        return await self._run(self._writer_threads, job, turn)

    def read_sync(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with self.reading() as tx:
            return work(tx, *args, **kwargs)

    def write_sync(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with suppress(Deadlock), self.writing() as tx:
            return work(tx, *args, **kwargs)
        with self.writing() as tx:
            return work(tx, *args, **kwargs)

    def write_batch(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Write one batch of a long job with `write_sync`, then pause to let other writers in."""
        result = self.write_sync(work, *args, **kwargs)
        time.sleep(_BATCH_PAUSE_SECONDS)
        return result

    @property
    def is_write_blocked(self) -> bool:
        """Whether another process is holding up every write."""
        return False

    def has_room_for(self, size: int) -> bool:
        """Return whether `size` bytes can be written without using the space that a prune needs."""
        return True

    @abstractmethod
    def reading(self) -> AbstractContextManager[Transaction]:
        """Open one consistent snapshot. Keep it short: SQLite's log grows while it is open."""

    @abstractmethod
    def scanning(self) -> AbstractContextManager[Transaction]:
        """Open a connection for long reads, on which each statement sees the latest commits."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Transaction]: ...

    @abstractmethod
    async def fetch_one(self, query: LookupQuery, **params: str | int) -> Sequence[Any] | None:
        """Return the one row of a lookup by a unique key, or None, with the least overhead.

        It sees every commit that any process made before the call. `query` must be a constant, and
        `params` must name all its parameters, always in one order. Keep the time out of them, and
        check deadlines afterwards, so that the row can be cached.
        """

    @abstractmethod
    def exists(self) -> bool:
        """Return whether there is a database to connect to, with or without tables."""

    @abstractmethod
    def create(self) -> None:
        """Create and configure the database, if that is not the admin's job."""

    @abstractmethod
    def update_disk_reserve(self) -> None:
        """Free the space that is kept for a full disk if the disk is full, or else reserve it."""

    @abstractmethod
    def check_integrity(self) -> None:
        """Raise `StoreError` if the database's own structure is damaged."""

    def copy_to(self, path: Path) -> None:
        """Replace `path` with an SQLite copy of all that is committed, at the same revision."""
        with disk_errors(f"create {path}"):
            for suffix in ("", "-journal", "-wal", "-shm"):
                path.with_name(path.name + suffix).unlink(missing_ok=True)
            path.touch(mode=0o600)
            platform.protect_new_file(path)
            self._copy_into(path)
            platform.sync_path(path)

    @contextmanager
    def migrating(self, tx: Transaction, revision: str) -> Iterator[None]:
        """Save a copy of the ledger, which the block then migrates from `revision` inside `tx`."""
        copy = self._folder / f"{LEDGER_FILE}.schema-{revision}"
        log.info("migrating %s from schema %s; a large one takes minutes", self.name, revision)
        began = time.monotonic()
        try:
            self.copy_to(copy)
            yield
        except StorageFull:  # nothing has changed, and the earlier release needs the space
            copy.unlink(missing_ok=True)
            raise
        log.info("migrated in %.0f s; the old ledger is in %s", time.monotonic() - began, copy)

    def close(self) -> None:
        """Drop queued work, and wait for work that has started."""
        for threads in (self._writer_threads, self._reader_threads):
            threads.shutdown(cancel_futures=True)

    @abstractmethod
    def _copy_into(self, empty_file: Path) -> None: ...

    async def _run(self, threads: ThreadPoolExecutor, job: Callable[[], T], turn: Turn = None) -> T:
        deadline = time.monotonic() + TIMEOUT_SECONDS

        def run_unless_late() -> T:
            if time.monotonic() > deadline:
                raise NotStarted(f"the ledger {self.name} has been busy for too long")
            return job()

        async with turn or nullcontext():
            return await asyncio.get_running_loop().run_in_executor(threads, run_unless_late)
