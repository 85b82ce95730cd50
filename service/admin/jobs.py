"""The threads on which a server runs long jobs, such as prunes, reports and backups."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import ParamSpec, TypeVar

from picledger.concurrency.semaphores import FairSemaphore
from picledger.config.settings import Settings
from picledger.errors import Unavailable
from picledger.storage.ledger import Ledger
from picledger.storage.lifecycle import leases

P = ParamSpec("P")
T = TypeVar("T")

_JOBS_AT_ONCE, _JOBS_FOR_ONE_USER = 5, 2
_STOP_SECONDS = 2


def on_one_replica(settings: Settings, ledger: Ledger, job: str) -> AbstractContextManager[object]:
    """Keep other replicas from a job through the block. Raises `LeaseTaken` if one is at it."""
    return leases.held(ledger, job) if settings.database_url else nullcontext()


class Jobs:
    """Runs long jobs on threads of their own, so that they hold up no other request."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_JOBS_AT_ONCE, "job")
        self._turns = FairSemaphore(_JOBS_AT_ONCE, _JOBS_FOR_ONE_USER)
        self._own_jobs: set[Future[object]] = set()
        self._is_stopping = False

    async def run(
        self, user: str | None, job: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a request's job in the turn of `user`, or with None in a turn that users share."""
        loop = asyncio.get_running_loop()
        async with self._turns.slot(user or ""):
            return await loop.run_in_executor(self._threads, partial(job, *args, **kwargs))

    async def run_own(self, job: Callable[[], object]) -> None:
        """Run one of the server's periodic jobs, which a stop may cut off as a crash would.

        Planning a large prune and copying a large ledger cannot be interrupted, so the job gets a
        daemon thread, which does not keep the process from ending.
        """
        outcome = Future[object]()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)

        self._own_jobs.add(outcome)
        outcome.add_done_callback(self._own_jobs.discard)
        threading.Thread(target=work, daemon=True).start()
        with suppress(Unavailable):  # the server is stopping
            await asyncio.wrap_future(outcome)

    def until_stopped(self, items: Sequence[T], _: str, /) -> Iterator[T]:
        """Yield the items, as a job's `Progress`. Raises `Unavailable` once the server stops."""
        for item in items:
            if self._is_stopping:
                raise Unavailable("the server is stopping")
            yield item

    def stop(self) -> None:
        """End each job at its next batch. Running the job again finishes it."""
        self._is_stopping = True

    async def close(self) -> None:
        self.stop()
        await asyncio.to_thread(wait, self._own_jobs.copy(), _STOP_SECONDS)
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
