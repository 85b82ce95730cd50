"""The pool of processes that decode and encode pixels.

A crash, a hang or a huge allocation in a decoder then costs one image, not the server.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from service import limits
from service.concurrency.spool import Bytes
from service.concurrency.tasks import BackgroundTasks
from service.errors import CorruptImage, TooLarge, problem_with_code
from service.images import jobs
from service.images.formats import VECTOR_FORMATS, format_named
from service.images.worker_process import WorkerProcess
from service.schemas.images import ModelRendition, Region
from storage.tables.images import Image

Load = Callable[[], Awaitable[Bytes]]
"""Gets an image's bytes. It is called only when a worker is free, so waiting takes no memory."""

# The most that an image may cost (see `jobs.cost_of`) in the first two lanes.
_SMALL_COST = 10_000_000  # a 4K screenshot
_MEDIUM_COST = 32_000_000  # a 24-megapixel photo
# A file is parsed whole before its cost is known, so a larger one skips the small lane.
_SMALL_FILE_BYTES = 2 * limits.MIB
_IDLE_SECONDS = 30


@dataclass(frozen=True)
class _Lane:
    max_cost: int | None
    slots: asyncio.Semaphore


class PixelWorkers:
    """Workers start on demand and end when idle. Small, medium and large images queue apart.

    Each method raises a `Problem` if the image is refused, or its worker dies or overruns.
    """

    def __init__(
        self, *, time_limit: float = limits.DECODE_SECONDS, idle_seconds: float = _IDLE_SECONDS
    ) -> None:
        self._time_limit, self._idle_seconds = time_limit, idle_seconds
        width = max(2, min(4, os.cpu_count() or 1))
        self._lanes = [
            _Lane(_SMALL_COST, asyncio.Semaphore(width)),
            _Lane(_MEDIUM_COST, asyncio.Semaphore(width)),
            _Lane(None, asyncio.Semaphore(1)),
        ]
        self._idle: dict[WorkerProcess, asyncio.TimerHandle] = {}
        self._ending = BackgroundTasks()

    async def normalise(
        self, load: Load, format_name: str, file_bytes: int = 0, page: int = 1
    ) -> tuple[jobs.Done, bytes]:
        return await self._run_unmeasured(jobs.Normalise(format_name, page), load, file_bytes)

    async def fit(
        self,
        load: Load,
        file_bytes: int,
        media_type: str,
        max_side: int,
        max_bytes: int,
        min_side: int,
    ) -> tuple[jobs.Done, bytes]:
        """A model's rendition of an image that is not stored."""
        job = jobs.Fit(format_named(media_type) or "", max_side, max_bytes, min_side)
        return await self._run_unmeasured(job, load, file_bytes)

    async def thumbnail(self, load: Load, image: Image) -> bytes:
        _, data = await self._render(jobs.Thumbnail(_format_of(image)), load, image)
        return data

    async def for_model(
        self, load: Load, image: Image, region: Region | None, max_bytes: int
    ) -> ModelRendition:
        job = jobs.ForModel(_format_of(image), region, max_bytes)
        done, data = await self._render(job, load, image)
        return ModelRendition(data, done.media_type, done.note)

    async def marked(self, load: Load, image: Image, regions: Sequence[Region]) -> bytes:
        _, data = await self._render(jobs.Mark(_format_of(image), list(regions)), load, image)
        return data

    async def close(self) -> None:
        for worker in list(self._idle):
            self._end(worker)
        await self._ending.finish(timeout=5)

    async def _run_unmeasured(
        self, job: jobs.Normalise | jobs.Fit, load: Load, file_bytes: int
    ) -> tuple[jobs.Done, bytes]:
        """Only a worker reads an image's header, so the file's size chooses the first lane."""
        lane = self._lanes[0 if file_bytes <= _SMALL_FILE_BYTES else 1]
        result, data = await self._run(lane, replace(job, max_cost=lane.max_cost), load)
        if isinstance(result, jobs.TooCostly):
            result, data = await self._run(self._lane_for(result.cost), job, load)
        return _done(result), data

    async def _render(self, job: jobs.Job, load: Load, image: Image) -> tuple[jobs.Done, bytes]:
        cost = jobs.cost_of(image.width * image.height, image.frames, image.bytes)
        result, data = await self._run(self._lane_for(cost), job, load)
        return _done(result), data

    def _lane_for(self, cost: int) -> _Lane:
        return next(lane for lane in self._lanes if lane.max_cost is None or cost <= lane.max_cost)

    async def _run(self, lane: _Lane, job: jobs.Job, load: Load) -> tuple[jobs.Result, bytes]:
        async with lane.slots:
            data, is_reusable = await load(), False
            seconds = self._seconds_for(job, len(data), lane)
            idle = self._take_idle()
            worker = idle or await WorkerProcess.start()
            try:
                async with asyncio.timeout(seconds):
                    if not idle:
                        await worker.wait_until_ready()
                    answer = await worker.run(job, data)
                is_reusable = lane.max_cost is not None  # only exiting surely frees its memory
                return answer
            except TimeoutError:
                raise TooLarge(f"the image took over {seconds:g} s to decode or draw") from None
            finally:
                if is_reusable:
                    loop = asyncio.get_running_loop()
                    self._idle[worker] = loop.call_later(self._idle_seconds, self._end, worker)
                else:
                    self._end(worker)

    def _seconds_for(self, job: jobs.Job, file_bytes: int, lane: _Lane) -> float:
        if job.format_name not in VECTOR_FORMATS:
            return self._time_limit
        shares = 1 + file_bytes // _SMALL_FILE_BYTES + (2 if lane.max_cost is None else 0)
        return min(self._time_limit, shares * limits.RENDER_SECONDS)

    def _take_idle(self) -> WorkerProcess | None:
        """The most recently used, so that the others get to end."""
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.is_alive:
                return worker
            self._end(worker)
        return None

    def _end(self, worker: WorkerProcess) -> None:
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        self._ending.start(worker.end())


def _format_of(image: Image) -> str:
    return format_named(image.media_type) or ""


def _done(result: jobs.Result) -> jobs.Done:
    if isinstance(result, jobs.Refused):
        raise problem_with_code(result.code, result.reason, result.field)
    if not isinstance(result, jobs.Done):
        raise CorruptImage("the decoder gave no result for this image")
    return result
