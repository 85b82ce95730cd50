"""uvicorn's HTTP/1.1 protocol, made to leave offers to switch protocols to the application.

It overrides private methods, so `pyproject.toml` holds uvicorn to the tested minor version.
"""

import re
from functools import partial
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from picledger.http.upgrade import TAKE_OVER, UpgradedConnection

_UPGRADE = re.compile(rb"upgrade", re.IGNORECASE)


class HttpProtocol(HttpToolsProtocol):
    """Passes a request that offers another protocol on to the application, body and all.

    `curl --http2` and Java's client offer HTTP/2 with every request to an `http://` address. The
    parser takes whatever follows such an offer for the new protocol, and drops the body. So the
    request's head is parsed again, without the offer. The application then gets an ordinary
    request, with a way to take the connection over. Only the LLM proxy does, for a WebSocket.
    """

    _was_offered = False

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
                self.parser, self._was_offered = httptools.HttpRequestParser(self), True
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

    def on_message_begin(self) -> None:
        super().on_message_begin()
        if self._was_offered:
            cast(dict[str, object], self.scope)[TAKE_OVER] = self._hand_over
            self._was_offered = False

    def _hand_over(self) -> UpgradedConnection:
        """Take the connection from uvicorn, which then only tells it when the server stops."""
        connection = UpgradedConnection(self.transport)
        self.cycle.disconnected = True
        self.connections.discard(self)
        if not self.transport.is_closing():
            self.connections.add(listed := cast(HttpProtocol, connection))
            connection.on_lost = partial(self.connections.discard, listed)
        return connection

    def _should_upgrade(self) -> bool:
        """Return True for an offer, which keeps uvicorn from handling the request as it is."""
        return self.scope["method"] != "CONNECT"

    def _head_without_offer(self) -> bytes:
        start = f"{self.scope['method']} %s HTTP/{self.scope['http_version']}".encode() % self.url
        fields = (
            b"%s: %s" % (name, _UPGRADE.sub(b"", value) if name.endswith(b"connection") else value)
            for name, value in self.headers
        )
        return b"\r\n".join([start, *fields, b"", b""])
