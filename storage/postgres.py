"""The ledger in PostgreSQL, for several replicas."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import Select, create_engine, make_url
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from storage.errors import Deadlock, StorageFull, StoreUnavailable
from storage.ledger import Ledger, Transaction

_CONNECTIONS = 10
# So that a server that has gone away is an error within seconds. The URL can overrule each.
_CONNECTING = {
    "application_name": "picledger",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
}


class PostgresLedger(Ledger):
    def __init__(self, address: str) -> None:
        url = make_url(address)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=_CONNECTING | dict(url.query)),
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=10,
            pool_pre_ping=True,  # what lets a replica recover by itself
            hide_parameters=True,
        )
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

    async def glance(
        self, query: Select[*tuple[Any, ...]], **params: str | int
    ) -> Sequence[Any] | None:
        def look() -> Sequence[Any] | None:
            with self._errors(), self._single_statements.connect() as connection:
                return connection.execute(query, params).first()

        return await asyncio.to_thread(look)

    def exists(self) -> bool:
        return True

    def provide(self) -> None:
        """The admin creates the database."""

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
