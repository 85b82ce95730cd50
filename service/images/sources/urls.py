"""Downloading `url` sources, as a browser would."""

import asyncio
import re
import ssl
import string
from urllib.parse import quote, urlsplit

import aiohttp
from yarl import URL

from picledger import __version__
from picledger.config import network, proxied
from picledger.config.settings import Settings
from picledger.errors import InvalidRequest, SourceUnavailable, quoted
from picledger.images.formats import require_allowed_size
from picledger.images.sources.routing import DownloadRoute

SECONDS = 30
REDIRECTS = 5

_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; picledger/{__version__})",
    "Accept": "image/png,image/jpeg,image/webp,image/gif,image/*;q=0.8,*/*;q=0.5",
    "Accept-Encoding": "identity",
}
_HEADER_BYTES, _MOST_HEADERS = 64 * 1024, 256
# A browser leaves these as they are in a path or a query, the percent sign included.
_UNESCAPED = re.sub(r'["<>`]', "", string.punctuation)


class Downloader:
    """Downloads from public addresses, and from those that `fetch_allow` admits."""

    def __init__(self, settings: Settings) -> None:
        self._network = network.CurrentNetwork(settings)

    async def fetch(self, given: str) -> bytes:
        url = _parse(given)
        if url is None:
            raise InvalidRequest(
                f"the url {quoted(given)} is not an http(s) URL; "
                "a file goes in path, and a data URI in data"
            )
        # A redirect may set a cookie that its target wants back.
        cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        settings, tls = await self._network.get()
        route = DownloadRoute(url, settings)
        try:
            async with asyncio.timeout(SECONDS):
                for _ in range(REDIRECTS + 1):
                    result = await self._get(url, route, cookies, tls)
                    if isinstance(result, bytes):
                        return result
                    url, route = result, DownloadRoute(result, settings)
        except TimeoutError as error:
            how = f" {proxied.cause(error, route.proxy)}" if route.proxy else route.advice
            raise SourceUnavailable(f"the download did not end within {SECONDS} s{how}") from error
        raise SourceUnavailable(f"the url redirects more than {REDIRECTS} times")

    async def _get(
        self, url: URL, route: DownloadRoute, cookies: aiohttp.CookieJar, tls: ssl.SSLContext
    ) -> bytes | URL:
        """Send one request, and return its body or the URL that it redirects to."""
        await route.choose_proxy()
        socks = proxied.if_socks(route.proxy)
        options = {} if route.proxy else {"socket_factory": route.open_socket}
        try:
            async with (
                aiohttp.ClientSession(
                    connector=proxied.connector(socks)(**options),
                    headers=_HEADERS,
                    cookie_jar=cookies,
                    max_field_size=_HEADER_BYTES,
                    max_headers=_MOST_HEADERS,
                    requote_redirect_url=False,
                ) as session,
                session.get(
                    url, allow_redirects=False, proxy=None if socks else route.proxy, ssl=tls
                ) as response,
            ):
                return await _read(response, url, route.where)
        except (aiohttp.ClientError, ValueError, *proxied.SOCKS_ERRORS) as error:
            route.raise_if_refused()
            cause = f" {proxied.cause(error, route.proxy)}" if route.proxy else f": {error}"
            raise SourceUnavailable(
                f"cannot download from {route.where}{cause}{route.advice}"
            ) from error


async def _read(response: aiohttp.ClientResponse, url: URL, where: str) -> bytes | URL:
    if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
        if target := _parse(response.headers["Location"], url):
            return target
        raise SourceUnavailable(f"{where} redirects to an address that is not http(s)")
    if not 200 <= response.status < 300:
        raise SourceUnavailable(f"{where} returned HTTP {response.status}")
    require_allowed_size(response.content_length or 0)
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece
        require_allowed_size(len(body))
    return bytes(body)


def _parse(text: str, base: URL | None = None) -> URL | None:
    """Return the http(s) URL that `text` names, or None if it names none.

    The escapes in its path and query stay as they are, since a signature may cover them.
    """
    try:
        scheme, authority, path, query, _ = urlsplit(text.strip())
        origin = URL(f"{scheme or (base and base.scheme)}://{authority}") if authority else URL()
        path, query = (quote(part, _UNESCAPED, errors="surrogateescape") for part in (path, query))
        relative = URL.build(path=path.replace("\\", "/"), query_string=query, encoded=True)
        if (root := origin if authority or scheme else base) is None:
            return None
        url = root.join(relative)
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None
