"""Locks, upserts and batches that work on both databases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar, get_args

from sqlalchemy import ColumnElement, Table, case, text
from sqlalchemy.dialects import postgresql, sqlite

from picledger.storage.ledger.base import Transaction

T = TypeVar("T")

Upsert = sqlite.Insert | postgresql.Insert
Topic = Literal["schema", "token", "rules", "purge", "lease"]
"""A topic's position is the number of its lock, so a new topic goes last."""

# A long job takes this many rows per transaction, so that a waiting writer hardly notices.
_BATCH = 200
_LOCK_SPACE = int.from_bytes(b"picl")
_IMAGE_LOCKS = 1024
_TOPIC_LOCKS = {topic: _IMAGE_LOCKS + at for at, topic in enumerate(get_args(Topic))}


def lock(tx: Transaction, image_ids: Iterable[str]) -> None:
    """Exclude other writers from these images until `tx` ends. Name them all in one call.

    SQLite has one writer at a time, so there is nothing to do. PostgreSQL cannot lock a row that
    does not exist yet, so it takes advisory locks, in one order to rule out deadlocks. Ids share
    a bounded number of them, since the server has room for only a few thousand.
    """
    _advisory_locks(tx, sorted({int(image_id[:3], 16) % _IMAGE_LOCKS for image_id in image_ids}))


def lock_topic(tx: Transaction, topic: Topic) -> None:
    """Exclude other writers from data that is not about particular images, until `tx` ends.

    Take any image locks first.
    """
    _advisory_locks(tx, [_TOPIC_LOCKS[topic]])


def upsert(tx: Transaction, table: Table) -> Upsert:
    """Return an INSERT that takes an ON CONFLICT clause."""
    return postgresql.insert(table) if tx.dialect.name == "postgresql" else sqlite.insert(table)


def upserts(table: Table, build: Callable[[Upsert], Upsert]) -> dict[str, Upsert]:
    """Build an `upsert` statement ahead for each database, keyed by the name of its dialect."""
    return {"sqlite": build(sqlite.insert(table)), "postgresql": build(postgresql.insert(table))}


def later(column: ColumnElement[int], moment: ColumnElement[int] | int) -> ColumnElement[int]:
    """Return SQL for the later of two times. It is `moment` if either is null."""
    return case((column > moment, column), else_=moment)


def unindexed(column: ColumnElement[str]) -> ColumnElement[str]:
    """Return a text column as an expression, which keeps SQLite from using the column's index.

    SQLite has no statistics here, and would take the index of owners where another is far better.
    """
    return column + ""


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), _BATCH):
        yield items[start : start + _BATCH]


def _advisory_locks(tx: Transaction, numbers: list[int]) -> None:
    if numbers and tx.dialect.name == "postgresql":
        statement = "SELECT pg_advisory_xact_lock(:space, n) FROM unnest(CAST(:all AS int[])) AS n"
        tx.execute(text(statement), {"space": _LOCK_SPACE, "all": numbers})
