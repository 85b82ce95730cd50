"""Transactions on the ledger, whichever database holds it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Select, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite

P = ParamSpec("P")
T = TypeVar("T")

Transaction = Connection

# Rows per transaction in long jobs: few enough that a waiting writer hardly notices.
BATCH = 200
_PAUSE_SECONDS = 0.008


class Ledger(ABC):
    """Runs functions inside transactions. Database failures leave as `StoreError`."""

    name: str
    """Where the ledger is, fit to print."""

    def read(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work` on one consistent snapshot. It blocks no writer."""
        with self.reading() as tx:
            return work(tx, *args, **kwargs)

    def write(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `work` and commit, or roll back if it raises. On return the change is on disk."""
        with self.writing() as tx:
            return work(tx, *args, **kwargs)

    def write_politely(
        self, work: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """As `write`, for one batch of a long job: it then pauses, to let other writers in."""
        result = self.write(work, *args, **kwargs)
        time.sleep(_PAUSE_SECONDS)
        return result

    @abstractmethod
    def reading(self) -> AbstractContextManager[Transaction]: ...

    @abstractmethod
    def writing(self) -> AbstractContextManager[Transaction]: ...

    @abstractmethod
    async def glance(
        self, query: Select[*tuple[Any, ...]], **params: str | int
    ) -> Sequence[Any] | None:
        """The first row of an indexed lookup, by the quickest way that suits the event loop.

        `query` must be a constant whose every parameter is named in `params`.
        """

    @abstractmethod
    def exists(self) -> bool:
        """Whether there is a database to connect to, with or without tables."""

    @abstractmethod
    def provide(self) -> None:
        """Make the database exist and be fit for use."""

    @abstractmethod
    def keep_copy(self, revision: str) -> None:
        """Set the ledger aside as it is, where that is ours to do, before a migration."""

    @abstractmethod
    def check_integrity(self) -> None:
        """Raise `StoreError` if the database's own structure is damaged."""

    @abstractmethod
    def close(self) -> None: ...


def lock(tx: Transaction, names: Iterable[str]) -> None:
    """Exclude other writers that lock any of `names`, until `tx` ends.

    SQLite has one writer at a time, so there is nothing to do. PostgreSQL cannot lock a row
    that does not exist yet, so it locks the names, in one order to rule out deadlocks.
    """
    if tx.dialect.name == "postgresql":
        for name in sorted(set(names)):
            tx.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def upsert(tx: Transaction, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return postgresql.insert(table) if tx.dialect.name == "postgresql" else sqlite.insert(table)


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), BATCH):
        yield items[start : start + BATCH]
