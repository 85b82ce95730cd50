"""The proxy's connections to upstreams."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    suppress,
)
from dataclasses import dataclass
from typing import NamedTuple, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from picledger.concurrency.spool import Bytes
from picledger.config import network, proxied
from picledger.config.settings import Settings
from picledger.http import asgi
from picledger.http.relay.upload import TlsContext, Upload
from picledger.http.upgrade import UpgradedConnection

# Many servers drop a connection that is idle for 5 s, and a POST cannot be sent twice.
_IDLE_SECONDS = 4
_CONNECT_SECONDS = 30
# A model may think for minutes in silence, which is longer than many NAT devices wait.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
_CLOSED_ERRORS = (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, ConnectionError)


class UpstreamTarget(NamedTuple):
    method: str
    url: URL
    headers: asgi.Headers


class UpstreamResponse(AbstractContextManager["UpstreamResponse"]):
    """An upstream's response, whose start can be examined before it is relayed."""

    def __init__(self, response: aiohttp.ClientResponse, watch: ExitStack) -> None:
        """Wrap a response. `watch` is closed once the body has arrived."""
        self._response, self._watch, self._peeked = response, watch, b""
        response.content.on_eof(watch.close)
        self.status, self.headers = response.status, response.raw_headers
        self.media_type = response.content_type
        self.encoding = response.headers.get("Content-Encoding", "").lower()
        self.on_read: Callable[[bytes, bool], None] = lambda piece, is_last: None
        """This function is called with everything that `read` is about to return."""

    def __exit__(self, *exc_info: object) -> None:
        self._watch.close()
        self._response.release()

    @property
    def has_arrived(self) -> bool:
        """Whether `peek` or `read` has come to the end of a body that was not cut."""
        return self._response.content.at_eof()

    @property
    def is_upgraded(self) -> bool:
        return self._response.connection is not None and self.status == 101

    def take_over(self) -> UpgradedConnection:
        """Return an upgraded connection, with what aiohttp has already read past the head."""
        protocol = cast(ResponseHandler, cast(Connection, self._response.connection).protocol)
        return UpgradedConnection(protocol.transport, protocol._tail)

    async def peek(self, size: int) -> bytes:
        """Return at least the first `size` bytes, if there are so many. `read` still gives them."""
        with suppress(aiohttp.ClientError):
            while len(self._peeked) < size and (piece := await self._response.content.readany()):
                self._peeked += piece
        return self._peeked

    async def read(self) -> tuple[bytes, bool]:
        """Return the next piece, and whether it is the last. Raises `aiohttp.ClientError`."""
        piece, self._peeked = self._peeked or await self._response.content.readany(), b""
        self.on_read(piece, self.has_arrived)
        return piece, self.has_arrived


@dataclass(frozen=True)
class NoResponse(AbstractContextManager["NoResponse"]):
    """The outcome of a request that got no response."""

    cause: str
    closed_during_upload: bool = False
    """If true, the upstream cannot have the whole request, so a retry is not billed twice."""

    def __exit__(self, *exc_info: object) -> None:
        pass


class _Request(aiohttp.ClientRequest):
    """A request that turns on TCP keepalive for its connection."""

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        own = conn.transport and conn.transport.get_extra_info("socket")
        if own and not own.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):
            own.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEPALIVE.items():
                with suppress(AttributeError, OSError):  # not every system has each
                    own.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        return await super().send(conn)


class Outbound:
    """Sends requests as they are, follows no redirect, and waits as long as the client does."""

    def __init__(self, settings: Settings) -> None:
        self._network = network.CurrentNetwork(settings, TlsContext)
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}
        self._closing = AsyncExitStack()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._closing:
            yield

    async def send(
        self, target: UpstreamTarget, body: AsyncIterator[Bytes] | None
    ) -> UpstreamResponse | NoResponse:
        settings, tls = await self._network.get()
        try:
            proxy = network.proxy_for(target.url, settings)
        except ValueError as error:
            return NoResponse(str(error))
        socks = proxied.if_socks(proxy)
        is_plain_upgrade = target.url.scheme == "http" and b"upgrade" in dict(target.headers)
        if is_plain_upgrade and proxy and proxy.scheme == "http":
            socks = proxy  # for a tunnel, since a proxy that reads the request drops its upgrade
        upload = body and Upload(body, int(dict(target.headers).get(b"content-length", 0)))
        with ExitStack() as watch:
            if upload:
                watch.callback(upload.stop_watching)
            try:
                response = await self._session(socks).request(
                    target.method,
                    target.url,
                    headers=[(n.decode(), v.decode(errors="replace")) for n, v in target.headers],
                    data=upload,
                    proxy=None if socks else proxy,
                    ssl=tls,
                    allow_redirects=False,
                )
            except (aiohttp.ClientError, OSError, *proxied.SOCKS_ERRORS) as error:
                is_closed = isinstance(error, _CLOSED_ERRORS) and bool(upload and upload.is_partial)
                return NoResponse(proxied.cause(error, proxy), is_closed)
            return UpstreamResponse(response, ExitStack() if response.ok else watch.pop_all())

    def _session(self, socks: URL | None) -> aiohttp.ClientSession:
        """Return a proxy's session. It avoids `trust_env`, which adds passwords from `~/.netrc`."""
        if socks not in self._sessions:
            self._sessions[socks] = aiohttp.ClientSession(
                connector=proxied.connector(socks)(limit=0, keepalive_timeout=_IDLE_SECONDS),
                request_class=_Request,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                auto_decompress=False,
                max_field_size=64 * 1024,
            )
            self._closing.push_async_callback(self._sessions[socks].close)
        return self._sessions[socks]
