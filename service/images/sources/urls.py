"""Downloading `url` sources."""

import asyncio
import shlex
import socket
from collections.abc import Sequence

import aiohttp
from yarl import URL

from service import __version__
from service.addresses import Address, AllowRule, is_public, join_host, parse_address
from service.errors import InvalidRequest, SourceUnavailable, UrlNotAllowed, quoted
from service.images.sources import size

SECONDS = 30
REDIRECTS = 5

_HEADERS = {
    "User-Agent": f"picledger/{__version__}",
    "Accept": "image/png,image/jpeg,image/webp,image/gif,image/*;q=0.8,*/*;q=0.5",
    "Accept-Encoding": "identity",
}


async def fetch(given: str, allowed: Sequence[AllowRule]) -> bytes:
    """Download an image from a public address, or from one that `allowed` admits."""
    url = _parse(given.strip())
    if url is None:
        raise InvalidRequest(f"the url {quoted(given)} is not an http(s) URL; a file goes in path")
    try:
        async with asyncio.timeout(SECONDS):
            for _ in range(REDIRECTS + 1):
                result = await _get(url, allowed)
                if isinstance(result, bytes):
                    return result
                url = result
    except TimeoutError as error:
        raise SourceUnavailable(f"the download did not end within {SECONDS} s") from error
    raise SourceUnavailable(f"the url redirects more than {REDIRECTS} times")


def _parse(text: str, base: URL | None = None) -> URL | None:
    try:
        url = base.join(URL(text)) if base else URL(text)
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


async def _get(url: URL, allowed: Sequence[AllowRule]) -> bytes | URL:
    """One request, with its own guard: the body, or where it redirects to."""
    guard = _Guard(url, allowed)
    connector = aiohttp.TCPConnector(socket_factory=guard.open_socket)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers=_HEADERS) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                if target := _parse(response.headers["Location"], url):
                    return target
                raise SourceUnavailable(
                    f"{guard.where} redirects to an address that is not http(s)"
                )
            if response.status != 200:
                raise SourceUnavailable(f"{guard.where} returned HTTP {response.status}")
            size.require_allowed(response.content_length or 0)
            body = bytearray()
            async for piece in response.content.iter_any():
                body += piece
                size.require_allowed(len(body))
            return bytes(body)
    except (aiohttp.ClientError, ValueError) as error:
        if guard.refused and not guard.dialled:
            raise guard.refusal(guard.refused) from None
        raise SourceUnavailable(f"cannot download from {guard.where}: {error}") from error


class _Guard:
    """Sees each address just before it is dialled, whatever the name resolved to earlier."""

    def __init__(self, url: URL, allowed: Sequence[AllowRule]) -> None:
        self._host, self._allowed = url.raw_host or "", allowed
        self.where = join_host(self._host, url.port)
        self.refused: Address | None = None
        self.dialled = False

    def open_socket(self, target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, endpoint = target
        address, port = parse_address(endpoint[0]), endpoint[1]
        if is_public(address) or any(a.admits(self._host, address, port) for a in self._allowed):
            self.dialled = True
            return socket.socket(family, kind, protocol)
        self.refused = address
        raise PermissionError

    def refusal(self, address: Address) -> UrlNotAllowed:
        value = shlex.quote(",".join([*map(str, self._allowed), self.where]))
        return UrlNotAllowed(
            f"{self.where} is at {address}, which is not a public address; to allow it, run "
            f"`picledger config set fetch_allow {value}` and restart the server or MCP client"
        )
