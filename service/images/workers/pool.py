"""Starting, lending and ending pixel workers."""

import asyncio
from collections import deque
from contextlib import suppress

from picledger import limits
from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.errors import Unavailable
from picledger.images.workers.process import WorkerProcess

# A job waits this long for a busy worker before another is started. A small image is done sooner
# than this, and a worker takes several times as long to start.
_GROW_DELAY_SECONDS = 0.02


class WorkerPool:
    """Lends each job the first worker to be free, whether it is new or has just finished one."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._idle: dict[WorkerProcess, asyncio.TimerHandle] = {}
        self._lent: set[WorkerProcess] = set()
        self._waiting: deque[asyncio.Future[WorkerProcess]] = deque()
        self._starting, self._ending = BackgroundTasks(), BackgroundTasks()
        self._single_flight = SingleFlight[None](self._starting)
        self._growing: asyncio.Task[None] | None = None

    @property
    def has_spare(self) -> bool:
        """Whether a worker can be taken, and another still be ready for the next request."""
        return len(self._idle) > 1

    async def take(self) -> WorkerProcess:
        """Borrow a worker, or raise `Unavailable`. Follow with `give_back` or `end`."""
        while self._idle:
            worker, timer = self._idle.popitem()  # the last used, so that the others get to end
            timer.cancel()
            if worker.is_alive:
                self._lent.add(worker)
                return worker
            self.end(worker)
        waiter = asyncio.Future[WorkerProcess]()
        self._waiting.append(waiter)
        if self._growing is None or self._growing.done():
            self._growing = self._starting.start(self._grow())
        try:
            return await asyncio.shield(waiter)
        except asyncio.CancelledError:
            if not waiter.done():
                self._waiting.remove(waiter)
            elif not waiter.exception():
                self.give_back(waiter.result())
            raise

    def give_back(self, worker: WorkerProcess) -> None:
        if self._waiting:
            self._lent.add(worker)
            self._waiting.popleft().set_result(worker)
        else:
            self._lent.discard(worker)
            loop = asyncio.get_running_loop()
            self._idle[worker] = loop.call_later(self._idle_seconds, self.end, worker)

    def end(self, worker: WorkerProcess) -> None:
        self._lent.discard(worker)
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        self._ending.start(worker.end())

    async def add(self) -> None:
        """Start a worker, or wait for the one that is starting. Raises `Unavailable`."""
        await self._single_flight.run("start", self._start)

    async def close(self) -> None:
        await self._starting.finish(timeout=0)
        for worker in list(self._idle):
            self.end(worker)
        await self._ending.finish(timeout=5)

    async def _grow(self) -> None:
        while self._waiting:
            if self._lent:
                await asyncio.sleep(_GROW_DELAY_SECONDS)
            try:
                if self._waiting:
                    await self.add()
            except Exception as error:
                with suppress(IndexError):
                    self._waiting.popleft().set_exception(error)

    async def _start(self) -> None:
        worker = await WorkerProcess.start()
        try:
            async with asyncio.timeout(limits.DECODE_SECONDS):
                await worker.wait_until_ready()
        except BaseException as error:
            self.end(worker)
            if isinstance(error, TimeoutError):
                raise Unavailable("the image decoder took too long to start") from None
            raise
        self.give_back(worker)
