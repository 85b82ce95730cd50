"""A pixel worker runs the jobs that arrive on its standard input, until that closes."""

import os
import sys
from contextlib import nullcontext

import msgspec

from picledger import limits
from picledger.errors import Problem, TooLarge
from picledger.images.codecs import normalise
from picledger.images.codecs.sniff import sniff, sniff_raster
from picledger.images.formats import VECTOR_FORMATS, format_named, media_type_of, require_declared
from picledger.images.workers import jobs
from picledger.platform import processes

# No header tells what an SVG or a PDF will allocate. The largest canvas takes 400 MB a copy.
_RENDER_BYTES = 2048 * limits.MIB


def main() -> None:
    processes.end_with_parent()
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    processes.lower_priority()  # serving comes first
    answers.write(jobs.READY)
    answers.flush()
    while lengths := requests.read(jobs.LENGTHS.size):
        header_bytes, data_bytes = jobs.LENGTHS.unpack(lengths)
        job = msgspec.msgpack.decode(requests.read(header_bytes), type=jobs.Job)
        is_vector = job.format_name in VECTOR_FORMATS
        with processes.memory_limit(_RENDER_BYTES) if is_vector else nullcontext():
            answers.writelines(jobs.pack(*_run(job, requests.read(data_bytes))))
        answers.flush()


def _run(job: jobs.Job, data: bytes) -> tuple[jobs.Result, bytes]:
    format_name = job.format_name or ""
    try:
        if isinstance(job, jobs.CountPages):
            return jobs.Done("", pages=normalise.count_pages(data)), b""
        if not isinstance(job, jobs.Normalise):
            return _make_copy(job, data)
        if not format_name:
            format_name = sniff_raster(data) if job.raster_only else sniff(data)
            require_declared(job.declared_type, format_name)
            if format_name in VECTOR_FORMATS:
                return jobs.WrongLane(format_name, 0), b""
        image = normalise.normalise(data, format_name, job.max_cost, job.page)
        return jobs.Done(
            image.media_type,
            image.size,
            image.frames,
            note=image.note,
            pages=image.pages,
            source_type=media_type_of(format_name),
        ), image.data
    except jobs.CostExceeded as error:
        return jobs.WrongLane(format_name, error.cost), b""
    except MemoryError:
        return jobs.Refused(TooLarge.code, jobs.OUT_OF_MEMORY, None), b""
    except Problem as problem:
        return jobs.Refused(problem.code, problem.reason, problem.field), b""


def _make_copy(
    job: jobs.Fit | jobs.MakeThumbnail | jobs.RenderForModel | jobs.DrawMarks, data: bytes
) -> tuple[jobs.Result, bytes]:
    from picledger.images.codecs import marks, renditions  # they load libvips

    match job:
        case jobs.Fit():
            image = normalise.normalise(data, job.format_name, job.max_cost)
            stored_format = format_named(image.media_type) or ""
            fitted = renditions.fitted(
                image.data, stored_format, job.max_side, job.max_bytes, job.min_side
            )
            return jobs.Done(fitted.media_type, fitted.size), fitted.data
        case jobs.MakeThumbnail():
            return jobs.Done("image/webp"), renditions.thumbnail(data, job.format_name)
        case jobs.RenderForModel():
            rendition = renditions.for_model(
                data, job.format_name, job.region, job.max_bytes, job.marks
            )
            return jobs.Done(rendition.media_type, note=rendition.note), rendition.data
        case jobs.DrawMarks():
            copy = marks.marked(data, job.format_name, job.regions)
            return jobs.Done(copy.media_type, copy.size), copy.data


if __name__ == "__main__":
    main()
