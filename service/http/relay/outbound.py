"""The proxy's connections to upstreams."""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from service.concurrency.spool import Bytes
from service.http import asgi

log = logging.getLogger("picledger")

# OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR itself. These are what other clients go by.
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# Under the 5 s after which many servers drop an idle connection; a POST cannot be sent twice.
_IDLE_SECONDS = 4
_CONNECT_SECONDS = 30
_STALL_SECONDS = 120


class _Upload(aiohttp.Payload):
    """A request's body. If it is not sent whole, its connection is reset.

    An orderly close would wait for ever to flush its buffer to an upstream that does not read.
    """

    _value: AsyncIterator[Bytes]

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a stream cannot be decoded")

    async def write(self, writer: AbstractStreamWriter) -> None:
        transport = cast(aiohttp.http.StreamWriter, writer).transport
        try:
            async for piece in self._value:
                async with asyncio.timeout(_STALL_SECONDS):
                    await writer.write(piece)
                await asyncio.sleep(0)  # an upstream may refuse early; its answer must be read
        except BaseException:
            if transport and transport.get_write_buffer_size():
                transport.abort()
            raise


class Outbound:
    """Adds nothing to a request, follows no redirect, and waits as long as the client does."""

    def __init__(self) -> None:
        self._proxies = getproxies()
        self._tls = ssl.create_default_context()
        for name in filter(os.environ.get, _CA_VARIABLES):
            try:
                self._tls.load_verify_locations(os.environ[name])
            except OSError as error:
                log.warning("cannot load the certificates that %s names: %s", name, error)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_field_size=64 * 1024,
        ) as self._session:
            yield

    async def request(
        self, method: str, url: URL, headers: asgi.Headers, body: AsyncIterator[Bytes] | None
    ) -> aiohttp.ClientResponse:
        named = [(name.decode(), value.decode(errors="replace")) for name, value in headers]
        return await self._session.request(
            method,
            url,
            headers=named,
            data=body and _Upload(body),
            proxy=self._proxy_for(url),
            allow_redirects=False,
        )

    def _proxy_for(self, url: URL) -> str | None:
        """Not aiohttp's `trust_env`, which would also add the passwords in `~/.netrc`."""
        proxy = self._proxies.get(url.scheme)
        if proxy is None or proxy_bypass(url.authority):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"
