"""Running tasks: in the background, shared among callers, in batches, and periodically."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from picledger.storage.errors import StoreError

log = logging.getLogger("picledger")

T = TypeVar("T")
Item = TypeVar("Item")

PeriodicTask = Callable[[], Awaitable[object]]


class BackgroundTasks:
    """Tasks that outlive the request that started them, but not the server."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def finish(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the tasks, and cancel those that take longer."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class SingleFlight(Generic[T]):
    """Lets callers that want the same result at the same time share one task."""

    def __init__(self, background: BackgroundTasks) -> None:
        self._background = background
        self._running: dict[Hashable, asyncio.Task[T]] = {}
        self._callers = Counter[asyncio.Task[T]]()

    def join(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        """Return the task that is running for `key`, or else a new one."""
        if key not in self._running or self._running[key].cancelling():
            self._running[key] = self._background.start(work())
            self._running[key].add_done_callback(partial(self._forget, key))
        return self._running[key]

    async def run(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Await the task for `key`, which goes on even if all its callers are cancelled."""
        return await asyncio.shield(self.join(key, work))

    async def run_while_wanted(
        self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]
    ) -> T:
        """Await the task for `key`, which is cancelled with the last of its callers."""
        task = self.join(key, work)
        self._callers[task] += 1
        try:
            return await asyncio.shield(task)
        finally:
            self._callers[task] -= 1
            if not self._callers[task]:
                del self._callers[task]
                task.cancel()

    def _forget(self, key: Hashable, task: asyncio.Task[T]) -> None:
        if self._running.get(key) is task:
            del self._running[key]
        if not task.cancelled():
            task.exception()  # or asyncio would log it, if every caller has left


async def all_or_none(
    work: Callable[[Item], Awaitable[T]],
    items: Iterable[Item],
    at_once: int,
    undo: Callable[[list[T]], None],
) -> list[T]:
    """Work on several items at once. Return their results, or raise the earliest item's error.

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


async def repeat(task: PeriodicTask, seconds: float, has_run: asyncio.Event | None = None) -> None:
    """Run `task` now, and again after each pause. An outage is logged once, not on each try."""
    last_failure = None
    while True:
        try:
            await task()
            last_failure = None
        except StoreError as error:
            if str(error) != last_failure:
                log.warning("%s will be tried again: %s", task.__name__, error)
            last_failure = str(error)
        except Exception:
            log.exception("%s failed", task.__name__)
        if has_run:
            has_run.set()
        await asyncio.sleep(seconds)


@contextmanager
def log_and_ignore(consequence: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        log.warning("%s: %s", consequence, error)
    except Exception as error:  # its message could quote a conversation
        log.warning("%s: %s", consequence, type(error).__name__)
