"""Long jobs report their progress, and work in batches that hold the write lock only briefly."""

from collections.abc import Callable, Iterable, Sequence
from queue import Queue
from threading import Thread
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

    Unlike an executor, this takes items only as work finishes, so that a `Progress` stays true, and
    its threads do not keep a stopped server from ending while a backup's disk hangs.
    """
    waiting = Queue[tuple[int, T] | None](_FILES_AT_ONCE)
    results: dict[int, R] = {}
    errors: list[Exception] = []

    def take_items() -> None:
        for position, item in iter(waiting.get, None):
            try:
                results[position] = work(item)
            except Exception as error:
                errors.append(error)

    threads = [Thread(target=take_items, daemon=True) for _ in range(_FILES_AT_ONCE)]
    for thread in threads:
        thread.start()
    try:
        for numbered in enumerate(items):
            if errors:
                break
            waiting.put(numbered)
    finally:  # the caller may next unlock or delete the folder that they write to
        for _ in threads:
            waiting.put(None)
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]
    return [results[position] for position in range(len(results))]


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
