"""Reading and writing WebSocket frames (RFC 6455), a piece at a time.

The parser in `websockets` holds each frame in memory whole, where no budget can bound it. So only
its masking and its codes are used here. The two ends of a relayed socket check the rest.
"""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import NamedTuple

from websockets.frames import Close, CloseCode, Opcode, apply_mask  # type: ignore[attr-defined]

from picledger.concurrency.spool import Bytes
from picledger.http import asgi
from picledger.http.upgrade import UpgradedConnection

FINAL, COMPRESSED = 0x80, 0x40

_OPCODE, _MASKED = 0x0F, 0x80
_LONGEST_CONTROL_BYTES = 125
# These lengths say that the true one follows, in so many bytes.
_LENGTH_BYTES = {126: 2, 127: 8}
_PIECE_BYTES = 256 * 1024
_STALL_SECONDS = 120


class SocketClosed(Exception):
    """A socket has ended, or must end. Without a `payload` it broke off with no close frame."""

    def __init__(self, payload: bytes | None = None) -> None:
        self.payload = payload

    @classmethod
    def because(cls, code: CloseCode, reason: str) -> "SocketClosed":
        return cls(Close(code, f"picledger: {reason}").serialize())

    @property
    def code(self) -> int:
        return int.from_bytes((self.payload or b"")[:2])


class FrameHead(NamedTuple):
    flags: int
    """The frame's first byte, which ends with its opcode."""
    size: int
    mask: bytes

    @property
    def opcode(self) -> int:
        return self.flags & _OPCODE


class Peer:
    """The client or the upstream of a relayed socket. One task reads, and any number may write."""

    def __init__(self, connection: UpgradedConnection, *, is_upstream: bool) -> None:
        self._connection, self._is_upstream = connection, is_upstream
        self._writing = asyncio.Lock()
        self._is_between_frames, self._is_closed = True, False
        self.heard_at = -math.inf
        """When `copy_frames` last passed on a data frame of this peer, on the monotonic clock."""

    async def accept(self, headers: asgi.Headers) -> None:
        """Complete a client's handshake."""
        lines = [b"HTTP/1.1 101 Switching Protocols", *map(b": ".join, headers), b"\r\n"]
        await self._write(b"\r\n".join(lines))

    async def read_data_head(self, other: Callable[[], "Peer"]) -> FrameHead:
        """Read up to the next data frame's payload, and pass pings and pongs on to `other()`."""
        while (head := await self._read_head()).opcode >= Opcode.CLOSE:
            if head.size > _LONGEST_CONTROL_BYTES:
                raise SocketClosed.because(CloseCode.PROTOCOL_ERROR, "a control frame is too long")
            if head.opcode == Opcode.CLOSE:
                raise SocketClosed(b"".join([piece async for piece in self.payload(head)]))
            await other().write(head.flags, head.size, self.payload(head))
        return head

    async def payload(self, head: FrameHead) -> AsyncIterator[bytes]:
        for start in range(0, head.size, _PIECE_BYTES):
            piece = await self._read(min(_PIECE_BYTES, head.size - start))
            yield apply_mask(piece, head.mask) if head.mask else piece

    async def write(self, flags: int, size: int, pieces: AsyncIterator[Bytes]) -> bool:
        """Write one frame, and return whether the peer was there for all of it.

        Each piece but the last must be a multiple of the mask's four bytes. If the peer has gone,
        it is the task that reads from it that raises `SocketClosed`.
        """
        async with self._writing:
            head, mask = self._head(flags, size)
            is_there, self._is_between_frames = self._is_between_frames, False
            async for piece in pieces:
                masked = apply_mask(piece, mask) if mask else piece
                is_there, head = is_there and await self._write(head + masked), b""
            is_there = is_there and (not head or await self._write(head))
            self._is_between_frames = is_there
            return is_there

    async def close(self, closed: SocketClosed) -> None:
        writer = self._connection.writer
        if closed.payload is not None and self._is_between_frames and not writer.is_closing():
            head, mask = self._head(FINAL | Opcode.CLOSE, len(closed.payload))
            writer.write(head + (apply_mask(closed.payload, mask) if mask else closed.payload))
        self._is_closed = True
        await self._connection.close()

    def abort(self) -> None:
        self._connection.writer.transport.abort()

    async def _read_head(self) -> FrameHead:
        flags, second = await self._read(2)
        if (size := second & ~_MASKED) in _LENGTH_BYTES:
            size = int.from_bytes(await self._read(_LENGTH_BYTES[size]))
        return FrameHead(flags, size, await self._read(4 if second & _MASKED else 0))

    def _head(self, flags: int, size: int) -> tuple[bytes, bytes]:
        """Return the start of a frame, and the mask for its payload, which only a client uses."""
        mask = os.urandom(4) if self._is_upstream else b""
        short = size if size <= _LONGEST_CONTROL_BYTES else 126 if size < 2**16 else 127
        length = size.to_bytes(_LENGTH_BYTES[short]) if short in _LENGTH_BYTES else b""
        return bytes([flags, short | (_MASKED if mask else 0)]) + length + mask, mask

    async def _read(self, size: int) -> bytes:
        try:
            return await self._connection.reader.readexactly(size)
        except asyncio.IncompleteReadError:
            raise SocketClosed from None

    async def _write(self, data: bytes) -> bool:
        writer = self._connection.writer
        if self._is_closed or writer.is_closing():
            return False
        with suppress(OSError):  # a time-out is one, too
            writer.write(data)
            if writer.transport.get_write_buffer_size():
                async with asyncio.timeout(_STALL_SECONDS if self._is_upstream else None):
                    await writer.drain()
            return not writer.is_closing()
        self.abort()
        return False


async def copy_frames(source: Peer, sink: Peer) -> None:
    """Pass frames on as they arrive, unread, until that raises `SocketClosed`."""
    while True:
        head = await source.read_data_head(lambda: sink)
        source.heard_at = math.inf  # until the frame has ended
        await sink.write(head.flags, head.size, source.payload(head))
        source.heard_at = time.monotonic()
