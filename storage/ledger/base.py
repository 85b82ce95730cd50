"""Transactions on the ledger, whichever database holds it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_args

from sqlalchemy import Connection, Select, Table, text
from sqlalchemy.dialects import postgresql, sqlite

from storage.errors import Deadlock

P = ParamSpec("P")
T = TypeVar("T")

Transaction = Connection
Topic = Literal["schema", "room", "rules", "purge"]

# Rows per transaction in long jobs: few enough that a waiting writer hardly notices.
BATCH = 200
_PAUSE_SECONDS = 0.005
_IMAGE_LOCKS = 1024
_LOCK_SPACE = int.from_bytes(b"picl")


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
        """Call `work` and commit, or roll back if it raises. On return the change is on disk.

        After a deadlock `work` is called once more.
        """
        with suppress(Deadlock), self.writing() as tx:
            return work(tx, *args, **kwargs)
        with self.writing() as tx:
            return work(tx, *args, **kwargs)

    def write_batch(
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
    async def fetch_one(
        self, query: Select[*tuple[Any, ...]], **params: str | int
    ) -> Sequence[Any] | None:
        """The first row of an indexed lookup, by the quickest way that suits the event loop.

        `query` must be a constant whose every parameter is named in `params`.
        """

    @abstractmethod
    def exists(self) -> bool:
        """Whether there is a database to connect to, with or without tables."""

    @abstractmethod
    def create(self) -> None:
        """Make the database exist and be fit for use."""

    @abstractmethod
    def update_disk_reserve(self) -> None:
        """Free the room that was kept for a full disk if the disk is full, or else keep some."""

    @abstractmethod
    def keep_copy(self, revision: str) -> None:
        """Set the ledger aside as it is, where that is ours to do, before a migration."""

    @abstractmethod
    def check_integrity(self) -> None:
        """Raise `StoreError` if the database's own structure is damaged."""

    @abstractmethod
    def close(self) -> None: ...


def lock(tx: Transaction, image_ids: Iterable[str]) -> None:
    """Exclude other writers from these images until `tx` ends. Name them all in one call.

    SQLite has one writer at a time, so there is nothing to do. PostgreSQL cannot lock a row that
    does not exist yet, so it takes advisory locks, in one order to rule out deadlocks. Ids share
    a bounded number of them, since the server has room for only a few thousand.
    """
    _advisory_locks(tx, sorted({int(image_id[:3], 16) % _IMAGE_LOCKS for image_id in image_ids}))


def lock_topic(tx: Transaction, topic: Topic) -> None:
    """As `lock`, for what is not about particular images. Take it after those."""
    _advisory_locks(tx, [_IMAGE_LOCKS + get_args(Topic).index(topic)])


def _advisory_locks(tx: Transaction, numbers: list[int]) -> None:
    if numbers and tx.dialect.name == "postgresql":
        statement = "SELECT pg_advisory_xact_lock(:space, n) FROM unnest(CAST(:all AS int[])) AS n"
        tx.execute(text(statement), {"space": _LOCK_SPACE, "all": numbers})


def upsert(tx: Transaction, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return postgresql.insert(table) if tx.dialect.name == "postgresql" else sqlite.insert(table)


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), BATCH):
        yield items[start : start + BATCH]
