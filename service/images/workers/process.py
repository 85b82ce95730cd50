"""Starting one pixel worker, and talking to it."""

import asyncio
import os
import signal
import sys
from contextlib import ExitStack, suppress
from typing import Self

import msgspec

from picledger import limits
from picledger.errors import TooLarge, Unavailable, WorkerCrashed
from picledger.images.formats import VECTOR_FORMATS
from picledger.images.workers import jobs
from picledger.platform import processes

# A worker gets only these variables: what Python may need to start, and no secret.
# A user's own fonts are under their home folder.
_INHERITED = (
    "PYTHONHOME",
    "PYTHONPYCACHEPREFIX",
    "LD_LIBRARY_PATH",
    "SYSTEMROOT",
    "HOME",
    "USERPROFILE",
)
_COMMAND = (sys.executable, "-P", "-m", "picledger.images.codecs")
_LARGEST_ANSWER = 2 * limits.IMAGE_BYTES


class WorkerProcess:
    """One pixel worker, which runs one job at a time over its standard input and output."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._requests, self._answers = process, process.stdin, process.stdout
        self._tie = ExitStack()
        self._tie.enter_context(processes.tied_to_us(process.pid))

    @classmethod
    async def start(cls) -> Self:
        """Start a worker, or raise `Unavailable`. Follow with `wait_until_ready`."""
        try:
            process = await asyncio.create_subprocess_exec(
                *_COMMAND,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=_environment(),
                limit=_LARGEST_ANSWER,
                **processes.DETACHED,  # Ctrl-C is for the server, which then ends its workers
            )
            return cls(process)
        except OSError as error:
            raise Unavailable(f"cannot start an image decoder: {error.strerror}") from error

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    async def wait_until_ready(self) -> None:
        if await self._answers.read(1) != jobs.READY:
            raise Unavailable("the image decoder did not start; reinstall picledger")

    async def run(self, job: jobs.Job, data: bytes | bytearray) -> tuple[jobs.Result, bytes]:
        """Run a job, or raise `WorkerCrashed` if the worker dies. After any exception, end it."""
        try:
            for part in jobs.pack(job, data):
                self._requests.write(part)
            await self._requests.drain()
            lengths = jobs.LENGTHS.unpack(await self._answers.readexactly(jobs.LENGTHS.size))
            if sum(lengths) > _LARGEST_ANSWER + len(data):
                raise EOFError
            header, answer = [await self._answers.readexactly(length) for length in lengths]
            return msgspec.msgpack.decode(header, type=jobs.Result), answer
        except (EOFError, OSError, RuntimeError, msgspec.DecodeError) as error:
            if job.format_name in VECTOR_FORMATS and await self._has_aborted():
                raise TooLarge(jobs.OUT_OF_MEMORY) from error
            raise WorkerCrashed(
                "the decoder crashed on this image; it is damaged, or the server is out of memory"
            ) from error

    async def _has_aborted(self) -> bool:
        """Return whether the worker aborted, as resvg and PDFium do when an allocation fails."""
        return self._answers.at_eof() and await self._process.wait() == -signal.SIGABRT

    async def end(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._tie.close()
        self._requests.close()
        await self._process.wait()


def _environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))}
