"""Sending a body to an upstream that may respond, and hang up, before it has read it all.

A write that fails makes the event loop close the socket, with that response still unread. So a
duplicate of the socket is kept open during a large upload, and the response is read from there.
This wraps a method of aiohttp's protocol, which is why aiohttp's minor version is capped.
"""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, suppress
from typing import Any, cast

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import StreamWriter

from picledger.concurrency.spool import Bytes
from picledger.platform.certificates import SystemContext

_STALL_SECONDS = 120
_ONE_WRITE_BYTES = 64 * 1024
_RESPONSE_BYTES = 1024 * 1024


class TlsContext(SystemContext):
    """A TLS context whose connections expose their input, so that late bytes can be decrypted."""

    def wrap_bio(self, incoming: ssl.MemoryBIO, *args: Any, **kwargs: Any) -> ssl.SSLObject:
        connection = super().wrap_bio(incoming, *args, **kwargs)
        vars(connection)["incoming"] = incoming
        return connection


class Upload(aiohttp.Payload):
    """A request's body, which is streamed while a spare socket watches for an early response."""

    _value: AsyncIterator[Bytes]

    def __init__(self, pieces: AsyncIterator[Bytes], length: int) -> None:
        """Wrap the pieces of a body. `length` is 0 if it is not known."""
        super().__init__(pieces)
        self._length, self._watch = length, ExitStack()
        self._read_response: Callable[[], None] = lambda: None
        self.is_partial = False
        """Whether some of the body was sent, and certainly not all of it."""

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a stream cannot be decoded")

    async def write(self, writer: AbstractStreamWriter) -> None:
        transport, sent = cast(StreamWriter, writer).transport, 0
        if transport and not transport.is_closing() and not 0 < self._length <= _ONE_WRITE_BYTES:
            self._start_watching(transport, cast(StreamWriter, writer).protocol)
        try:
            async for piece in self._value:
                sent += len(piece)
                self.is_partial = sent < self._length
                async with asyncio.timeout(_STALL_SECONDS):
                    await writer.write(piece)
                await asyncio.sleep(0)  # lets an early response be read
        except BaseException as error:
            self.is_partial &= not isinstance(error, TimeoutError)
            if isinstance(error, ConnectionError):
                self._read_response()
            # An orderly close would wait for ever to flush to an upstream that does not read.
            if transport and transport.get_write_buffer_size():
                transport.abort()
            raise

    def stop_watching(self) -> None:
        """Close the spare socket. Call this before the connection is reused, or on a failure."""
        self._read_response = lambda: None
        self._watch.close()

    def _start_watching(self, transport: asyncio.Transport, protocol: asyncio.Protocol) -> None:
        original, tls = transport.get_extra_info("socket"), transport.get_extra_info("ssl_object")
        spare = socket.fromfd(original.fileno(), original.family, original.type)
        self._watch.enter_context(spare).setblocking(False)
        connection_lost = protocol.connection_lost

        def read_response() -> None:
            self._read_response = lambda: None
            received = b""
            with suppress(OSError):
                received = spare.recv(_RESPONSE_BYTES)
            if received := _decrypt(tls, received) if tls else received:
                protocol.data_received(received)

        def read_response_first(error: Exception | None) -> None:
            self._read_response()
            connection_lost(error)

        self._read_response = read_response
        vars(protocol)["connection_lost"] = read_response_first
        self._watch.callback(vars(protocol).pop, "connection_lost")


def _decrypt(tls: ssl.SSLObject, received: bytes) -> bytes:
    vars(tls)["incoming"].write(received)
    plain = b""
    with suppress(ssl.SSLError):
        while piece := tls.read(_RESPONSE_BYTES):
            plain += piece
    return plain
