"""Long jobs report their progress, and work in batches that hold the write lock only briefly."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

from sqlalchemy import ColumnElement, Table, select

from picledger.storage.ledger import Transaction, batches

T = TypeVar("T")
R = TypeVar("R")

_FILES_AT_ONCE = 8

# A unit of work is what it takes to delete a show of a few images with short captions.
_BATCH_WORK = 200


class Progress(Protocol):
    """A callback that shows a job's progress, and may stop the job by raising."""

    def __call__(self, items: Sequence[T], description: str, /) -> Iterable[T]: ...


def unreported(items: Sequence[T], description: str, /) -> Iterable[T]:
    return items


def map_files(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Do some work on each item's file, several at once, since a sync or a bucket mostly waits.

    Unlike `Executor.map`, this takes items only as work finishes, so that a `Progress` stays true.
    """
    results, running = [], deque[Future[R]]()
    with ThreadPoolExecutor(_FILES_AT_ONCE, "files") as threads:
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) > _FILES_AT_ONCE:
                results.append(running.popleft().result())
    return results + [future.result() for future in running]


def batches_by_work(
    tx: Transaction, table: Table, ids: Sequence[str], work: ColumnElement[int]
) -> list[list[str]]:
    """Divide rows into batches of bounded work. A row that exceeds the bound is a batch alone."""
    divided: list[list[str]] = []
    room = 0
    for some in batches(ids):
        weighed = select(table.c.id, work).where(table.c.id.in_(some))
        costs = dict(tx.execute(weighed).all())
        for row_id in some:
            if (cost := max(1, costs.get(row_id, 0))) > room:
                divided.append([])
                room = _BATCH_WORK
            divided[-1].append(row_id)
            room -= cost
    return divided
