"""Doing several things at once, with the outcome of doing them in order."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")


async def all_or_none(
    work: Callable[[Item], Awaitable[T]],
    items: Iterable[Item],
    at_once: int,
    undo: Callable[[list[T]], None],
) -> list[T]:
    """Each item's result. Raises the error of the first item, in their order, that has one.

    On an error or a cancellation the rest is stopped, and `undo` gets the results, in a thread.
    """
    slots, has_failed = asyncio.Semaphore(at_once), False

    async def run(item: Item) -> T:
        nonlocal has_failed
        async with slots:
            if has_failed:
                raise asyncio.CancelledError
            try:
                return await work(item)
            except Exception:
                has_failed = True
                raise

    async def clean_up() -> None:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.to_thread(
            undo, [one for one in outcomes if not isinstance(one, BaseException)]
        )

    tasks = [asyncio.create_task(run(item)) for item in items]
    try:
        return [await asyncio.shield(task) for task in tasks]
    except BaseException:
        await asyncio.shield(clean_up())
        raise
