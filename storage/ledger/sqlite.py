"""The ledger in an SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, QueuePool, Select, create_engine
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, IntegrityError

from storage.errors import StorageFull, StoreUnavailable, disk_errors
from storage.ledger import Ledger, Transaction, reserve

LEDGER_FILE = "ledger.sqlite3"

_TIMEOUT_SECONDS = 30.0
# SQLite's own busy handler backs off to 100 ms between tries, and would sleep through the
# pauses that a long job leaves. Writers poll for the lock at this pace instead.
_POLL_MS = 3
# The cache, in KiB, holds all the pages that a batch of a long job touches.
_PRAGMAS = ("synchronous=FULL", "foreign_keys=ON", "cache_size=-16000")


class SqliteLedger(Ledger):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._readers = self._engine(busy_ms=int(_TIMEOUT_SECONDS * 1000), size=4)
        self._writers = self._engine(busy_ms=_POLL_MS, size=1)
        self._write_lock = threading.Lock()
        self._lookups: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._errors(), self._readers.connect() as tx:
            tx.exec_driver_sql("BEGIN")
            yield tx

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        with self._write_lock, self._errors(), self._writers.begin() as tx:
            while not _try_begin(tx):
                if time.monotonic() > deadline:
                    raise StoreUnavailable(f"another process does not let go of {self.name}")
            yield tx

    async def fetch_one(
        self, query: Select[*tuple[Any, ...]], **params: str | int
    ) -> Sequence[Any] | None:
        # A WAL reader never waits for a writer, and a thread hop costs more than the lookup.
        with self._errors():
            if self._lookups is None:
                self._lookups = self._connect(busy_ms=1000)
            rows = self._lookups.execute(_sql(query), params).fetchall()
        return rows[0] if rows else None

    def exists(self) -> bool:
        with disk_errors(f"look for {self.name}"):
            return self._path.exists()

    def create(self) -> None:
        if not self.exists():
            with disk_errors(f"create {self.name}"):
                self._path.touch(mode=0o600)
        with self._errors(), self._readers.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def update_disk_reserve(self) -> None:
        reserve.tend(self._path)

    def keep_copy(self, revision: str) -> None:
        copy = self._path.with_name(f"{self._path.name}.schema-{revision}")
        with disk_errors(f"create {copy}"):
            copy.unlink(missing_ok=True)
            copy.touch(mode=0o600)
        with (
            self._errors(),
            closing(self._connect(busy_ms=1000)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)

    def check_integrity(self) -> None:
        with self.reading() as tx:
            verdict = tx.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        if verdict != "ok":
            raise StoreUnavailable(f"the ledger {self.name} is damaged: {verdict}")

    def close(self) -> None:
        if self._lookups is not None:
            self._lookups.close()
            self._lookups = None
        self._readers.dispose()
        self._writers.dispose()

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
        connection = sqlite3.connect(
            f"{self._path.absolute().as_uri()}?mode=rw",  # only `create` may create a ledger
            uri=True,
            timeout=_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            for pragma in (*_PRAGMAS, f"busy_timeout={busy_ms}"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a bug of ours, not a state of the store
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if _code(cause) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
                raise StorageFull(f"the disk that holds {self.name} is full") from error
            raise StoreUnavailable(f"cannot use the ledger {self.name}: {cause}") from error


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


@cache
def _sql(query: Select[*tuple[Any, ...]]) -> str:
    return str(query.compile(dialect=sqlite.dialect(paramstyle="named")))
