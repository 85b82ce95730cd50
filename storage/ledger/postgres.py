"""The ledger in PostgreSQL, for several replicas."""

import asyncio
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import Select, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError, DisconnectionError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from storage.errors import Deadlock, StorageFull, StoreUnavailable
from storage.ledger import Ledger, Transaction

_CONNECTIONS = 10
_PING_SECONDS = 3
_STATEMENT_SECONDS = 600  # a migration of a large table is one statement
# So that a server that has gone away is an error within seconds. The URL can overrule each.
_CONNECTING = {
    "application_name": "picledger",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
}


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server that is frozen, which no keepalive or server-side timeout notices."""

    timeout: float = _STATEMENT_SECONDS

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
    return _Connection.connect(*args, **options)


def _ping(connection: _Connection, record: object, proxy: object) -> None:
    """Before each use, so that a replica recovers by itself: the pool replaces one that fails."""
    try:
        connection.timeout, connection.autocommit = _PING_SECONDS, True
        connection.execute("SELECT 1")
        connection.timeout, connection.autocommit = _STATEMENT_SECONDS, False
    except psycopg.Error as error:
        raise DisconnectionError from error


class PostgresLedger(Ledger):
    def __init__(self, address: str) -> None:
        url = make_url(address)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=_CONNECTING | dict(url.query)),
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=10,
            hide_parameters=True,
        )
        event.listen(self._engine, "do_connect", _connect)
        event.listen(self._engine, "checkout", _ping)
        self._snapshots = self._engine.execution_options(isolation_level="REPEATABLE READ")
        self._single_statements = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._errors(), self._snapshots.begin() as tx:
            yield tx

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._errors(), self._engine.begin() as tx:
            # Each statement after a lock must see what the lock's last holder did.
            tx.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s'"
            )
            yield tx

    async def fetch_one(
        self, query: Select[*tuple[Any, ...]], **params: str | int
    ) -> Sequence[Any] | None:
        def read_image() -> Sequence[Any] | None:
            with self._errors(), self._single_statements.connect() as connection:
                return connection.execute(query, params).first()

        return await asyncio.to_thread(read_image)

    def exists(self) -> bool:
        return True

    def create(self) -> None:
        """The admin creates the database."""

    def update_disk_reserve(self) -> None:
        """The database's disk is the admin's."""

    def keep_copy(self, revision: str) -> None:
        """A migration is one transaction, and backups of the database are the admin's."""

    def check_integrity(self) -> None:
        """The server looks after its own pages."""

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a bug of ours, not a state of the store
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
