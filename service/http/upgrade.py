"""Taking a connection over from the HTTP server or client, once it has switched protocols."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

TAKE_OVER = "picledger.take_over"
"""A request that offers to switch protocols has a `TakeOver` under this key of its scope."""

_BUFFER_BYTES = 256 * 1024
_LINGER_SECONDS = 2


class _ClosedTransport(asyncio.Transport):
    def is_closing(self) -> bool:
        return True

    def abort(self) -> None:
        pass


class UpgradedConnection(asyncio.StreamReaderProtocol):
    """A connection as a plain stream of bytes in each direction."""

    def __init__(self, transport: asyncio.Transport | None, received: bytes = b"") -> None:
        """Take over `transport`, which is None if the peer has gone and left only `received`."""
        transport = transport or _ClosedTransport()
        self.reader = asyncio.StreamReader(_BUFFER_BYTES)
        super().__init__(self.reader)
        self.writer = asyncio.StreamWriter(transport, self, self.reader, asyncio.get_running_loop())
        self.is_stopping = asyncio.Event()
        """This is set when the server that accepted the connection begins to stop."""
        self.on_lost: Callable[[], None] = lambda: None
        self.reader.feed_data(received)
        if transport.is_closing():
            self.connection_lost(None)
        else:
            self.connection_made(transport)
            transport.set_protocol(self)
            transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        """Treat a reset as the end of the stream, so that what came before it can still be read."""
        super().connection_lost(None)
        self.on_lost()

    def shutdown(self) -> None:
        """Note that the server is stopping. uvicorn calls this on each of its connections."""
        self.is_stopping.set()

    async def close(self) -> None:
        """Close, but let the peer close first, since a reset could discard what we last sent."""
        try:
            with suppress(TimeoutError, OSError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    if not self.writer.is_closing() and self.writer.can_write_eof():
                        self.writer.write_eof()
                    while await self.reader.read(_BUFFER_BYTES):
                        pass
        finally:
            self.writer.transport.abort()


TakeOver = Callable[[], UpgradedConnection]
