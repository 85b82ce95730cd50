"""Whole WebSocket messages, with `permessage-deflate` (RFC 7692).

Compressing a screenshot takes several times as long as all else that the proxy does. So a message
keeps its compressed form, and goes on in that whenever the receiver can decompress it.
"""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from websockets.frames import CloseCode, Opcode
from websockets.headers import parse_extension

from picledger import limits
from picledger.concurrency.spool import Spool, Spooler
from picledger.http.relay.sockets.frames import COMPRESSED, FINAL, Peer, SocketClosed
from picledger.http.upgrade import UpgradedConnection

_DEFLATE = re.compile(r'permessage-deflate( *; *\w+(="?([89]|1[0-5])"?)?)*')
# Every compressed message ends with these bytes, so they are left out on the wire.
_FLUSH = b"\x00\x00\xff\xff"
_SMALLEST_ZLIB_BITS = 9
_PIECE_BYTES = 256 * 1024
# A sender pays almost nothing for a message that expands, so a large one waits on disk.
_DECOMPRESSED_IN_MEMORY = 8 * limits.MIB


class Window(NamedTuple):
    """What a compressed message may refer back to, in one direction of a connection."""

    bits: int
    is_kept: bool
    """Whether it lasts from one message to the next."""
    text: bytes = b""

    def after(self, text: bytes) -> "Window":
        size = 1 << self.bits
        return self._replace(text=(self.text + text[-size:])[-size:]) if self.is_kept else self


@dataclass(frozen=True)
class SocketMessage(AbstractContextManager["SocketMessage"]):
    plain: Spool
    opcode: int = Opcode.TEXT
    compressed: Spool | None = None
    windows: tuple[Window, Window] | None = None
    """The sender's window before and after `compressed`."""

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        self.plain.close()
        if self.compressed:
            self.compressed.close()


class MessagePeer(Peer):
    """A peer whose messages are read whole. All that it keeps between them is two windows."""

    def __init__(
        self,
        connection: UpgradedConnection,
        extensions: str,
        spooler: Spooler,
        *,
        is_upstream: bool,
    ) -> None:
        super().__init__(connection, is_upstream=is_upstream)
        self._spooler, self._sending = spooler, asyncio.Lock()
        self.is_readable = not extensions or _DEFLATE.fullmatch(extensions) is not None
        """This is False if the handshake agreed on an extension that we do not know."""
        client, server = (_window_of(side, extensions) for side in ("client", "server"))
        self._received, self._sent = (server, client) if is_upstream else (client, server)

    async def receive(self, other: Callable[[], Peer]) -> SocketMessage:
        """Read the next message, which the caller must close. Pings go on to `other()`."""
        with ExitStack() as unfinished:
            first = head = await self.read_data_head(other)
            data = unfinished.enter_context(self._spooler.new())
            while True:
                _require_bounded(data.size + head.size)
                async for piece in self.payload(head):
                    await data.append(piece)
                if head.flags & FINAL:
                    break
                head = await self.read_data_head(other)
            message = SocketMessage(data, first.opcode)
            if first.flags & COMPRESSED:
                if (before := self._received) is None:
                    raise SocketClosed.because(
                        CloseCode.PROTOCOL_ERROR, "no compression was agreed"
                    )
                plain = unfinished.enter_context(self._spooler.new(_DECOMPRESSED_IN_MEMORY))
                self._received = await _decompress(data, before, plain)
                message = SocketMessage(plain, first.opcode, data, (before, self._received))
            unfinished.pop_all()
            return message

    async def send(self, message: SocketMessage, edited: Spool | None = None) -> bool:
        """Send a message, or `edited` in its place, and compress it if it came compressed."""
        plain, flags = edited or message.plain, FINAL | message.opcode
        async with self._sending:
            if not (message.compressed and message.windows and self._sent):
                return await self.write(flags, plain.size, plain.pieces())
            with self._spooler.new() as anew:
                if not edited and message.windows[0] == self._sent:
                    data, self._sent = message.compressed, message.windows[1]
                else:
                    data, self._sent = anew, await _compress(plain, self._sent, anew)
                return await self.write(flags | COMPRESSED, data.size, data.pieces())


def _window_of(side: str, extensions: str) -> Window | None:
    if not _DEFLATE.fullmatch(extensions):
        return None
    agreed = dict(parse_extension(extensions)[0][1])
    bits = int(agreed.get(f"{side}_max_window_bits") or zlib.MAX_WBITS)
    return Window(bits, f"{side}_no_context_takeover" not in agreed)


async def _decompress(compressed: Spool, window: Window, plain: Spool) -> Window:
    """Decompress a message into `plain`, and return the window for the next one."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS, window.text)
    async for piece in _with_flush(compressed):
        try:
            while not inflater.eof and (text := inflater.decompress(piece, _PIECE_BYTES)):
                _require_bounded(plain.size + len(text))
                await plain.append(text)
                piece, window = inflater.unconsumed_tail, window.after(text)
                if len(text) == _PIECE_BYTES:
                    await asyncio.sleep(0)
        except zlib.error:
            raise SocketClosed.because(CloseCode.INVALID_DATA, "cannot decompress") from None
    return window


async def _with_flush(compressed: Spool) -> AsyncIterator[bytes]:
    async for piece in compressed.pieces():
        yield bytes(piece)
    yield _FLUSH


async def _compress(plain: Spool, window: Window, compressed: Spool) -> Window:
    """Compress a message into `compressed`, and return the window for the next one."""
    # zlib never reaches back over half of its smallest window, so that one does for 8 bits too.
    deflater = zlib.compressobj(wbits=-max(window.bits, _SMALLEST_ZLIB_BITS), zdict=window.text)
    async for piece in plain.pieces():
        await compressed.append(await asyncio.to_thread(deflater.compress, piece))
        window = window.after(bytes(piece))
    await compressed.append(deflater.flush(zlib.Z_SYNC_FLUSH).removesuffix(_FLUSH))
    return window


def _require_bounded(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        reason = f"a message is over {limits.REQUEST_BYTES // limits.MIB} MiB"
        raise SocketClosed.because(CloseCode.MESSAGE_TOO_BIG, reason)
