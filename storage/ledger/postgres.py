"""The ledger in PostgreSQL, for several replicas."""

import re
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import psycopg
from sqlalchemy import (
    BindParameter,
    MetaData,
    create_engine,
    delete,
    event,
    insert,
    literal_column,
    make_url,
    select,
)
from sqlalchemy.exc import DBAPIError, DisconnectionError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.sql.visitors import replacement_traverse

from picledger import migrations
from picledger.storage.errors import Deadlock, StorageFull, StoreUnavailable
from picledger.storage.ledger.base import READERS, TIMEOUT_SECONDS, Ledger, LookupQuery, Transaction
from picledger.storage.ledger.lookups import LookupBatcher, LookupKey, LookupRow, RowCache
from picledger.storage.ledger.sqlite import SqliteLedger

# PostgreSQL locks by image, so one slow write need not hold up the others.
_WRITERS = 4
_LONG_JOBS = 2
_PING_SECONDS = 3
_STATEMENT_SECONDS = 600  # a migration of a large table is one statement
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# The snapshot changes with every commit. The start time tells it from an equal one on another
# server, which may have used the same transaction ids before a failover.
_DATA_VERSION = "SELECT txid_current_snapshot() || ' ' || pg_postmaster_start_time()"
# These options make a server that has gone away an error within seconds. The URL can overrule each
# of them.
_CONNECTING = {
    "application_name": "picledger",
    "client_encoding": "utf8",  # a SQL_ASCII database would otherwise return bytes
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
}


class _Connection(psycopg.Connection[Any]):
    """A connection that gives up on a frozen server, which no keepalive or timeout notices."""

    timeout: float = _STATEMENT_SECONDS
    data_version: object = None
    """This was the answer to `_DATA_VERSION` when the connection last left the pool."""

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._bounded(gen), *args, **kwargs)

    def _bounded(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        deadline, ready = time.monotonic() + self.timeout, None
        while time.monotonic() < deadline:  # psycopg resumes a wait several times a second
            try:
                wanted = steps.send(ready)
            except StopIteration as done:
                return done.value
            ready = yield wanted
        self.close()
        raise psycopg.OperationalError(f"no answer in {self.timeout:.0f} s")


def _connect(dialect: object, record: object, args: Any, options: Any) -> _Connection:
    # PgBouncer in transaction mode may run each transaction on another server connection.
    return _Connection.connect(*args, **options, prepare_threshold=None)


def _ping(connection: _Connection, record: object, proxy: object) -> None:
    """Test a connection before each use, by asking for the data's version.

    The pool replaces a connection that fails.
    """
    try:
        connection.timeout, connection.autocommit = _PING_SECONDS, True
        connection.data_version = connection.execute(_DATA_VERSION).fetchone()
        connection.timeout, connection.autocommit = _STATEMENT_SECONDS, False
    except psycopg.Error as error:
        raise DisconnectionError from error


def _for_many_keys(query: LookupQuery, example: Mapping[str, str | int]) -> str:
    """Return SQL that runs `query` for each key of a batch, given an array for each parameter.

    Each row of the result starts with the position of its key, counted from 1.
    """

    def key_column(element: Any, **_: Any) -> Any:
        return literal_column(f"k.{element.key}") if isinstance(element, BindParameter) else None

    one = cast(LookupQuery, replacement_traverse(query, {}, key_column))
    arrays = ", ".join(
        "%b::bigint[]" if isinstance(value, int) else "%b::text[]" for value in example.values()
    )
    keys = f"unnest({arrays}) WITH ORDINALITY AS k({', '.join(example)}, ordinality)"
    return f"SELECT k.ordinality, found.* FROM {keys}, LATERAL ({one}) AS found"


class PostgresLedger(Ledger):
    def __init__(self, address: str, copies: Path) -> None:
        """`copies` is the folder for the copy that is kept before a migration."""
        url = make_url(address)
        name = url.set(query={}).render_as_string(hide_password=True)
        super().__init__(name, copies, writers=_WRITERS)
        self._engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=_CONNECTING | dict(url.query)),
            pool_size=READERS + _WRITERS + _LONG_JOBS,
            max_overflow=0,
            pool_timeout=10,
            hide_parameters=True,
        )
        event.listen(self._engine, "do_connect", _connect)
        event.listen(self._engine, "checkout", _ping)
        self._snapshots = self._engine.execution_options(isolation_level="REPEATABLE READ")
        self._single_statements = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._batchers: dict[LookupQuery, LookupBatcher] = {}
        self._cache = RowCache()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._errors(), self._snapshots.begin() as tx:
            yield tx

    @contextmanager
    def scanning(self) -> Iterator[Transaction]:
        with self._errors(), self._single_statements.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._errors(), self._engine.begin() as tx:
            # Each statement after a lock must see what the lock's last holder did.
            tx.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
                f" SET LOCAL lock_timeout = '{TIMEOUT_SECONDS:.0f}s'"
            )
            yield tx

    async def fetch_one(self, query: LookupQuery, **params: str | int) -> LookupRow | None:
        key = tuple(params.values())
        if any(isinstance(value, str) and _UNSTORABLE.search(value) for value in key):
            return None  # no row has such text, and sending it would fail the whole batch
        if query not in self._batchers:
            fetch = partial(self._fetch_many, _for_many_keys(query, params))
            self._batchers[query] = LookupBatcher(
                lambda keys: self.run_in_reader(partial(fetch, keys))
            )
        return await self._batchers[query].look_up(key)

    def exists(self) -> bool:
        return True

    def create(self) -> None:
        """The admin creates the database."""

    def update_disk_reserve(self) -> None:
        """The admin manages the database's disk."""

    def check_integrity(self) -> None:
        """PostgreSQL checks its own pages."""

    def close(self) -> None:
        super().close()
        self._engine.dispose()

    def _fetch_many(self, statement: str, keys: set[LookupKey]) -> dict[LookupKey, LookupRow]:
        """Return the row of each key that has one. The database is asked only for uncached rows."""
        with self.scanning() as connection:
            version = cast(_Connection, connection.connection.driver_connection).data_version
            cache = self._cache = self._cache.at(version)
            found = {key: row for key in keys if (row := cache.rows.get((statement, key)))}
            if missing := [*keys - found.keys()]:
                arrays = tuple(map(list, zip(*missing, strict=True)))
                for position, *row in connection.exec_driver_sql(statement, arrays).all():
                    found[key := missing[position - 1]] = row
                    cache.add((statement, key), row)
            return found

    def _copy_into(self, empty_file: Path) -> None:
        with (
            self.reading() as source,
            closing(SqliteLedger(empty_file)) as copy,
            copy.writing() as target,
        ):
            migrations.upgrade(target, migrations.current(source) or "head")
            tables = MetaData()  # of that revision, which `storage.schema` may not describe
            tables.reflect(target, only=lambda name, _: migrations.is_in_schema(name))
            for table in tables.sorted_tables:
                target.execute(delete(table))  # a migration may have inserted a row
                result = source.execute(select(table).execution_options(yield_per=2000))
                for rows in result.mappings().partitions():
                    target.execute(insert(table), [dict(row) for row in rows])

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a bug, not a state of the store
        except PoolTimeout as error:
            raise StoreUnavailable(f"the ledger {self.name} is too slow to answer") from error
        except DBAPIError as error:
            kinds = {
                psycopg.errors.DiskFull: StorageFull,
                psycopg.errors.DeadlockDetected: Deadlock,
            }
            kind = next(
                (ours for theirs, ours in kinds.items() if isinstance(error.orig, theirs)),
                StoreUnavailable,
            )
            reason = str(error.orig).partition("\n")[0]
            raise kind(f"cannot use the ledger {self.name}: {reason}") from error
