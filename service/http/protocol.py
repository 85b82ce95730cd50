"""uvicorn's HTTP/1.1 protocol, with fewer writes, and ignoring offers to switch protocols."""

import asyncio
import re
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

_UPGRADE = re.compile(rb"upgrade", re.IGNORECASE)


class HttpProtocol(HttpToolsProtocol):
    """`curl --http2` and Java's client offer HTTP/2 with every request to an `http://` address.

    The parser takes whatever follows such an offer for the new protocol, and drops the body. So
    the request's head is parsed again, without the offer.
    """

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                data = b""
            except httptools.HttpParserUpgrade as offer:
                if not self._should_upgrade():  # CONNECT, which no route takes
                    return
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        cycle.transport = cast(asyncio.Transport, _HeadWithBody(self.transport, self.loop))
        super()._start_asgi_task(cycle, app)

    def _should_upgrade(self) -> bool:
        """uvicorn asks this of each offer. True keeps it from handling the request as it is."""
        return self.scope["method"] != "CONNECT"

    def _head_without_offer(self) -> bytes:
        start = f"{self.scope['method']} %s HTTP/{self.scope['http_version']}".encode() % self.url
        fields = (
            b"%s: %s" % (name, _UPGRADE.sub(b"", value) if name.endswith(b"connection") else value)
            for name, value in self.headers
        )
        return b"\r\n".join([start, *fields, b"", b""])


class _HeadWithBody:
    """The transport of one response. It sends the head in one system call with what follows it."""

    __slots__ = ("_has_begun", "_head", "_loop", "_transport")

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._has_begun, self._head = False, b""

    def write(self, data: bytes) -> None:
        if not self._has_begun:
            self._has_begun, self._head = True, data
            self._loop.call_soon(self._flush)
        elif head := self._head:
            self._head = b""
            self._transport.writelines((head, data))
        else:
            self._transport.write(data)

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self._transport.write(self._head)
        self._head = b""
