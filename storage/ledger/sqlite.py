"""The ledger in an SQLite file."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Engine, QueuePool, create_engine
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, IntegrityError

from picledger.storage import durable, platform
from picledger.storage.errors import StorageFull, StoreUnavailable, disk_errors
from picledger.storage.ledger.base import READERS, TIMEOUT_SECONDS, Ledger, LookupQuery, Transaction
from picledger.storage.ledger.lookups import LookupRow, RowCache

# SQLite's own busy handler backs off to 100 ms between tries, and would sleep through the
# pauses that a long job leaves. Writers poll for the lock at this interval instead.
_POLL_MS = 3
# This is longer than any batch of a long job holds the lock.
_BLOCKED_SECONDS = 0.5
# SQLite reuses its write-ahead log only if no other connection is active after a checkpoint.
# Under steady load that never happens, so past a limit a writer empties the log itself.
# The larger limit lets several batches of a prune share a checkpoint; see `_limit_log`.
_LOG_BYTES, _LARGE_LOG_BYTES = 4 * 1024 * 1024, 24 * 1024 * 1024
_PAGE_BYTES = 4096
_CACHE_BYTES = 16_000 * 1024
# Even deleting rows needs disk space, so a file of zeros beside the ledger reserves this much.
_RESERVE_BYTES = 8 * 1024 * 1024
# A migration needs room for a copy of the ledger, for the log and for the ledger's own growth.
# These are multiples of its size. Schema 0007 adds the search index, which is large.
_ROOM_TO_MIGRATE, _ROOM_TO_ADD_SEARCH = 3, 7
_PRAGMAS = (
    "synchronous=FULL",
    "fullfsync=ON",  # on macOS a plain fsync stops at the drive's cache
    "foreign_keys=ON",
    f"cache_size=-{_CACHE_BYTES // 1024}",  # holds the pages that a batch of a long job touches
)


class SqliteLedger(Ledger):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), path.parent, writers=1)
        self._path = path
        self._log_path = path.with_name(f"{path.name}-wal")
        self._readers = self._engine(busy_ms=int(TIMEOUT_SECONDS * 1000), size=READERS)
        self._writers = self._engine(busy_ms=_POLL_MS, size=1)
        self._write_lock = threading.Lock()
        self._waiting_since: float | None = None
        self._is_closed = False
        self._lookups: sqlite3.Connection | None = None
        self._statements: dict[LookupQuery, str] = {}
        self._cache = RowCache()

    @property
    def is_write_blocked(self) -> bool:
        since = self._waiting_since
        return since is not None and time.monotonic() - since > _BLOCKED_SECONDS

    def has_room_for(self, size: int) -> bool:
        with disk_errors(f"measure the disk that holds {self.name}"):
            # The bytes are written twice: to the log, and then to the ledger.
            return shutil.disk_usage(self._path).free > 2 * (size + _RESERVE_BYTES)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self.scanning() as tx:
            tx.exec_driver_sql("BEGIN")
            yield tx

    @contextmanager
    def scanning(self) -> Iterator[Transaction]:
        with self._errors(), self._readers.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._write_lock, self._errors(), self._writers.connect() as tx:
            with tx.begin():
                self._take_write_lock(tx)
                yield tx
                log_limit = self._limit_log(tx)
            with suppress(OSError, DBAPIError):  # the commit stands, and the next one tries again
                if self._log_path.stat().st_size > log_limit:
                    tx.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()

    async def fetch_one(self, query: LookupQuery, **params: str | int) -> LookupRow | None:
        # This runs on the event loop: it never waits for a writer, and handing it to a thread would
        # cost more than the lookup.
        try:
            connection = self._lookups = self._lookups or self._connect(busy_ms=1000)
            # The version changes whenever another connection commits.
            self._cache = self._cache.at(connection.execute("PRAGMA data_version").fetchall())
            if (row := self._cache.rows.get(key := (query, *params.values()))) is None:
                for row in connection.execute(self._compiled(query), params).fetchall():
                    self._cache.add(key, row)
            return row
        except sqlite3.Error:
            with self._errors():  # entered only now, since this is the server's hottest path
                raise

    def exists(self) -> bool:
        with disk_errors(f"look for {self.name}"):
            return self._path.exists()

    def create(self) -> None:
        if not self.exists():
            with disk_errors(f"create {self.name}"):
                self._path.touch(mode=0o600)
        with self.scanning() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def update_disk_reserve(self) -> None:
        reserve = self._path.with_name(f"{self._path.name}.reserve")
        with suppress(OSError):  # without it, everything else still works
            disk = shutil.disk_usage(self._path)
            size = min(_RESERVE_BYTES, disk.total // 16)
            if disk.free < size:
                reserve.unlink()
            elif disk.free > 3 * size and not reserve.exists():
                durable.write_new(reserve, bytes(size))

    def check_integrity(self) -> None:
        with self.scanning() as connection:
            result = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        if result != "ok":
            raise StoreUnavailable(f"the ledger {self.name} is damaged: {result}")

    @contextmanager
    def migrating(self, tx: Transaction, revision: str) -> Iterator[None]:
        """Refuse a migration whose log could not be moved into the ledger after its commit."""
        size, free = _size(tx), shutil.disk_usage(self._path).free
        needed = size * (_ROOM_TO_ADD_SEARCH if revision < "0007" else _ROOM_TO_MIGRATE)
        try:
            if free < needed:
                raise StorageFull
            with super().migrating(tx, revision):
                needed = 2 * free  # a guess, in case the disk fills meanwhile
                with self._errors():
                    yield
                # The commit writes what is still cached to the log, and the ledger then grows.
                to_come = min(_CACHE_BYTES, _size(tx)) + _size(tx) - self._path.stat().st_size
                needed = free - shutil.disk_usage(self._path).free + to_come
                if free < needed:
                    raise StorageFull
        except StorageFull as error:
            raise StorageFull(
                f"migrating the ledger {self.name} needs about {needed // 10**6 + 1:,} MB of free "
                f"disk, and there are {free // 10**6:,} MB; free some space and start again. "
                "Nothing was changed"
            ) from error

    def close(self) -> None:
        self._is_closed = True
        super().close()
        if self._lookups is not None:
            self._lookups.close()
            self._lookups, self._cache = None, RowCache()
        self._readers.dispose()
        self._writers.dispose()

    def _copy_into(self, empty_file: Path) -> None:
        with (
            self._errors(f"the disk that holds {empty_file} is full"),
            self._readers.connect() as c,
        ):
            name = os.fsencode(empty_file.absolute())  # it need not be UTF-8
            c.exec_driver_sql("VACUUM INTO CAST(? AS TEXT)", (name,))

    def _limit_log(self, tx: Transaction) -> int:
        """Return the most bytes that the log may keep, and have SQLite checkpoint before that.

        A large log is allowed only while the disk has room for it and a checkpoint would not make
        the ledger grow. So the reserve is still enough for a prune if the disk fills meanwhile.
        """
        limit = _LOG_BYTES
        with suppress(OSError, StoreUnavailable):
            if _size(tx) <= self._path.stat().st_size and self.has_room_for(_LARGE_LOG_BYTES):
                limit = _LARGE_LOG_BYTES
        tx.exec_driver_sql(f"PRAGMA wal_autocheckpoint={limit * 2 // 3 // _PAGE_BYTES}").close()
        return limit

    def _compiled(self, query: LookupQuery) -> str:
        if query not in self._statements:
            self._statements[query] = str(query.compile(dialect=sqlite.dialect(paramstyle="named")))
        return self._statements[query]

    def _take_write_lock(self, tx: Transaction) -> None:
        began = time.monotonic()
        try:
            while not _try_begin(tx):
                self._waiting_since = began
                if self._is_closed or time.monotonic() - began > TIMEOUT_SECONDS:
                    raise StoreUnavailable(f"another process holds the write lock on {self.name}")
        finally:
            self._waiting_since = None

    def _engine(self, busy_ms: int, size: int) -> Engine:
        return create_engine(
            "sqlite://",
            creator=lambda: self._connect(busy_ms),
            poolclass=QueuePool,
            pool_size=size,
            max_overflow=-1,
            hide_parameters=True,
        )

    def _connect(self, busy_ms: int) -> sqlite3.Connection:
        # Not `as_uri`: SQLite refuses the host that it gives a network folder's URI.
        name = quote(os.fsencode(self._path.absolute()), safe="")
        connection = sqlite3.connect(
            f"file:{name}?mode=rw",  # only `create` may create a ledger
            uri=True,
            timeout=TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            for pragma in (*_PRAGMAS, f"busy_timeout={busy_ms}"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        for suffix in ("", "-wal", "-shm"):  # a first connection has just made the latter two
            platform.protect_new_file(self._path.with_name(self._path.name + suffix))
        return connection

    @contextmanager
    def _errors(self, when_full: str | None = None) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a bug, not a state of the store
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if _code(cause) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
                raise StorageFull(
                    when_full or f"the disk that holds {self.name} is full"
                ) from error
            raise StoreUnavailable(f"cannot use the ledger {self.name}: {cause}") from error


def _size(tx: Transaction) -> int:
    """Return the ledger's size in bytes, as `tx` sees it."""
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(tx.exec_driver_sql(size).scalar_one())


def _try_begin(tx: Transaction) -> bool:
    try:
        tx.exec_driver_sql("BEGIN IMMEDIATE")
    except DBAPIError as error:
        if _code(error.orig) & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0)
