"""Holding bytes that wait for something slow, in bounded memory."""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import aiofiles.tempfile
from aiofiles.threadpool.binary import AsyncFileIO

from picledger import limits
from picledger.concurrency.semaphores import Budget
from picledger.concurrency.tasks import BackgroundTasks
from picledger.storage.errors import disk_errors

log = logging.getLogger("picledger")

Bytes = bytes | bytearray

# A body of up to this size is not charged, since a connection's own buffers take about as much.
UNCHARGED_BYTES = 64 * 1024
_SHARED_BYTES = 128 * limits.MIB
_LARGEST_IN_MEMORY = 48 * limits.MIB
_PIECE_BYTES = 256 * 1024
_CLOSE_SECONDS = 2


class Spooler:
    """Makes spools, which share one allowance of memory and one thread for their files.

    With one thread, a read or write whose task was cancelled ends before its file is used again.
    """

    def __init__(self, memory_bytes: int = _SHARED_BYTES) -> None:
        self._memory = Budget(memory_bytes)
        self._thread = ThreadPoolExecutor(1, "spool")
        self._closing = BackgroundTasks()

    def new(self, largest_in_memory: int = _LARGEST_IN_MEMORY) -> "Spool":
        return Spool(self._memory, self._thread, self._closing, largest_in_memory)

    async def close(self) -> None:
        await self._closing.finish(_CLOSE_SECONDS)
        self._thread.shutdown(wait=False)


class Spool:
    """Holds bytes that are charged to a shared allowance as they arrive.

    When the allowance runs out they move to a private, unnamed temporary file. So no spool ever
    waits for another, and a stalled peer costs others nothing but that file. If the file cannot be
    written, they stay in memory, past the allowance. After the last `append`, any number of tasks
    may read at once.
    """

    def __init__(
        self, memory: Budget, thread: ThreadPoolExecutor, closing: BackgroundTasks, largest: int
    ) -> None:
        self._memory, self._thread, self._closing = memory, thread, closing
        self._data: Bytes = b""
        self._charged, self._largest = 0, largest
        self._file: AsyncFileIO | None = None
        self._position_lock = asyncio.Lock()
        self._can_spill = True
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def append(self, piece: Bytes) -> None:
        self.size += len(piece)
        if self._can_spill and (self._file is not None or not self._charge()):
            await self._spill(piece)
        elif not self._data:
            self._data = piece
        else:
            self._data = self._data if isinstance(self._data, bytearray) else bytearray(self._data)
            self._data += piece

    async def read(self) -> Bytes:
        """Return all the bytes, which the caller must not change."""
        return await self._read(self._file, 0, self.size) if self._file else self._data

    async def pieces(self) -> AsyncIterator[Bytes]:
        for start in range(0, self.size, _PIECE_BYTES):
            if self._file:
                yield await self._read(self._file, start, _PIECE_BYTES)
            else:
                yield self._data[start : start + _PIECE_BYTES]

    def close(self) -> None:
        self._free_memory()
        self._close_file()

    def _charge(self) -> bool:
        if self.size <= UNCHARGED_BYTES:
            return True
        if self.size > self._largest or not self._memory.try_take(self.size - self._charged):
            return False
        self._charged = self.size
        return True

    def _free_memory(self) -> None:
        self._memory.give_back(self._charged)
        self._data, self._charged = b"", 0

    def _close_file(self) -> None:
        if file := self._file:
            self._file = None
            self._closing.start(file.close())

    async def _spill(self, piece: Bytes) -> None:
        try:
            # The file is unbuffered, so that what was written can still be read after a write has
            # failed.
            self._file = self._file or await aiofiles.tempfile.TemporaryFile(
                "w+b", buffering=0, executor=self._thread
            )
            for unwritten in (memoryview(self._data), memoryview(piece)):
                while unwritten:
                    unwritten = unwritten[await self._file.write(unwritten) :]
            self._free_memory()
        except OSError as error:
            log.warning("a body stays in memory: cannot write a temporary file: %s", error)
            if self._file and not self._data:
                self._data = await self._read(self._file, 0, self.size - len(piece))
            self._close_file()
            self._data, self._can_spill = self._data + piece, False

    async def _read(self, file: AsyncFileIO, start: int, count: int) -> bytes:
        async with self._position_lock:
            with disk_errors("read a temporary file"):
                await file.seek(start)
                return await file.read(count)
