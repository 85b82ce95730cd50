"""Running jobs in the processes that decode and encode pixels.

A crash, a hang or a huge allocation in a decoder then costs one image, not the server.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from picledger import limits
from picledger.concurrency.semaphores import FairSemaphore
from picledger.concurrency.spool import Bytes
from picledger.errors import CorruptImage, WorkerTimedOut, problem_with_code
from picledger.images.formats import VECTOR_FORMATS, format_named
from picledger.images.workers import jobs
from picledger.images.workers.pool import WorkerPool
from picledger.schemas.images import ModelRendition, Region
from picledger.storage.tables.images import Image

Load = Callable[[], Awaitable[Bytes]]
"""This gets a job's image. It is called only at the job's turn, so waiting takes no memory."""

# An image may cost this much (see `jobs.cost_of`) in the small lane, and in the medium ones.
_SMALL_COST = 10_000_000  # a 4K screenshot
_MEDIUM_COST = 32_000_000  # a 24-megapixel photo
# A file is parsed whole before its cost is known, so a larger one skips the small lane.
_SMALL_FILE_BYTES = 2 * limits.MIB
_IDLE_SECONDS = 30
# A shorter gap between jobs is part of a burst.
_QUIET_SECONDS = 0.02


class _WorkerLane(NamedTuple):
    """A queue for the jobs that cost up to `max_cost`, or for any if that is None."""

    max_cost: int | None
    slots: FairSemaphore


class PixelWorkers:
    """Queues jobs for workers, which start on demand and end when idle.

    Small, medium and large images queue in separate lanes. SVG and PDF have lanes of their own,
    since nothing tells how long a drawing will take. In each lane users take turns, by the `user`
    that a job is for, and only the lanes for large images can be filled by one user.

    Each method raises a `Problem` if the image is refused, or its worker dies or overruns.
    Cancelling one takes its job out of the queue, or ends the worker that runs it.
    """

    def __init__(
        self,
        *,
        time_limit: float = limits.DECODE_SECONDS,
        idle_seconds: float = _IDLE_SECONDS,
    ) -> None:
        self._time_limit = time_limit
        per_user = max(2, min(4, os.cpu_count() or 1))

        def lane(max_cost: int | None) -> _WorkerLane:
            capacity = 1 if max_cost is None else per_user + 1
            return _WorkerLane(max_cost, FairSemaphore(capacity, per_user))

        self._raster_lanes = [lane(_SMALL_COST), lane(_MEDIUM_COST), lane(None)]
        self._vector_lanes = [lane(_MEDIUM_COST), lane(None)]
        self._pool = WorkerPool(idle_seconds)
        self._begun = self._finished = 0

    async def normalise(
        self,
        load: Load,
        file_bytes: int = 0,
        *,
        user: str,
        page: int = 1,
        declared_type: str | None = None,
        raster_only: bool = False,
    ) -> tuple[jobs.Done, bytes]:
        """Detect a file's format, and make the image that is stored for it."""
        job = jobs.Normalise(page=page, declared_type=declared_type, raster_only=raster_only)
        return await self._run_unmeasured(job, load, file_bytes, user)

    async def count_pages(self, load: Load, *, user: str) -> int:
        job = jobs.CountPages()
        result, _ = await self._run(self._lane_for(job, 0), job, load, user)
        return _done(result).pages or 1

    async def fit(
        self,
        load: Load,
        file_bytes: int,
        media_type: str,
        max_side: int,
        max_bytes: int,
        min_side: int,
        *,
        user: str,
    ) -> tuple[jobs.Done, bytes]:
        """Make a model's rendition of an image that is not stored."""
        job = jobs.Fit(format_named(media_type) or "", max_side, max_bytes, min_side)
        return await self._run_unmeasured(job, load, file_bytes, user)

    async def thumbnail(self, load: Load, image: Image, *, user: str) -> bytes:
        _, data = await self._render(jobs.MakeThumbnail(_format_of(image)), load, image, user)
        return data

    async def for_model(
        self,
        load: Load,
        image: Image,
        region: Region | None,
        max_bytes: int,
        marks: Sequence[Region],
        *,
        user: str,
    ) -> ModelRendition:
        job = jobs.RenderForModel(_format_of(image), region, max_bytes, list(marks))
        done, data = await self._render(job, load, image, user)
        return ModelRendition(data, done.media_type, done.note)

    async def marked(
        self, load: Load, image: Image, regions: Sequence[Region], *, user: str
    ) -> bytes:
        _, data = await self._render(
            jobs.DrawMarks(_format_of(image), list(regions)), load, image, user
        )
        return data

    async def wait_for_spare(self) -> None:
        """Wait until requests need no worker, and one can be taken with another left for them."""
        while True:
            finished = self._finished
            await asyncio.sleep(_QUIET_SECONDS)
            if self._begun == finished:
                if self._pool.has_spare:
                    return
                await self._pool.add()

    async def close(self) -> None:
        await self._pool.close()

    async def _run_unmeasured(
        self, job: jobs.Normalise | jobs.Fit, load: Load, file_bytes: int, user: str
    ) -> tuple[jobs.Done, bytes]:
        """Run a job whose cost is not known yet, and move it if the worker says so.

        Only a worker reads an image's header, so the file's size chooses the first lane.
        """
        cost = 0 if file_bytes <= _SMALL_FILE_BYTES else _MEDIUM_COST
        for _ in self._raster_lanes:  # each move is to a costlier lane, so no job needs more tries
            lane = self._lane_for(job, cost)
            result, data = await self._run(lane, replace(job, max_cost=lane.max_cost), load, user)
            if not isinstance(result, jobs.WrongLane):
                break
            job, cost = replace(job, format_name=result.format_name), result.cost
        return _done(result), data

    async def _render(
        self, job: jobs.Job, load: Load, image: Image, user: str
    ) -> tuple[jobs.Done, bytes]:
        result, data = await self._run(self._lane_for(job, _cost_of(image)), job, load, user)
        return _done(result), data

    def _lane_for(self, job: jobs.Job, cost: int) -> _WorkerLane:
        lanes = self._vector_lanes if job.format_name in VECTOR_FORMATS else self._raster_lanes
        return next(lane for lane in lanes if lane.max_cost is None or cost <= lane.max_cost)

    async def _run(
        self, lane: _WorkerLane, job: jobs.Job, load: Load, user: str
    ) -> tuple[jobs.Result, bytes]:
        self._begun += 1
        try:
            async with lane.slots.slot(user):
                return await self._run_now(lane, job, await load())
        finally:
            self._finished += 1

    async def _run_now(
        self, lane: _WorkerLane, job: jobs.Job, data: Bytes
    ) -> tuple[jobs.Result, bytes]:
        seconds = self._seconds_for(job, len(data), lane)
        worker, release = await self._pool.take(), self._pool.end
        try:
            async with asyncio.timeout(seconds):
                answer = await worker.run(job, data)
            if lane.max_cost is not None:  # only exiting surely frees a large image's memory
                release = self._pool.give_back
            return answer
        except TimeoutError:
            raise WorkerTimedOut(f"the image took over {seconds:g} s to decode or draw") from None
        finally:
            release(worker)

    def _seconds_for(self, job: jobs.Job, file_bytes: int, lane: _WorkerLane) -> float:
        if job.format_name not in VECTOR_FORMATS:
            return self._time_limit
        shares = 1 + file_bytes // _SMALL_FILE_BYTES + (2 if lane.max_cost is None else 0)
        return min(self._time_limit, shares * limits.RENDER_SECONDS)


def is_large(image: Image) -> bool:
    """Return whether jobs on this image take the lane that runs only one at a time."""
    return _cost_of(image) > _MEDIUM_COST


def _cost_of(image: Image) -> int:
    return jobs.cost_of(image.width * image.height, image.frames, image.bytes)


def _format_of(image: Image) -> str:
    return format_named(image.media_type) or ""


def _done(result: jobs.Result) -> jobs.Done:
    if isinstance(result, jobs.Refused):
        raise problem_with_code(result.code, result.reason, result.field)
    if not isinstance(result, jobs.Done):
        raise CorruptImage("the decoder gave no result for this image")
    return result
