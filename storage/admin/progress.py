"""A callback that shows a long job's progress, and may stop the job by raising."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Sequence[T], description: str, /) -> Iterable[T]: ...


def unreported(items: Sequence[T], description: str, /) -> Iterable[T]:
    return items
