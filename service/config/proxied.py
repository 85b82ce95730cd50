"""What aiohttp needs to go through a network proxy."""

import asyncio
from collections.abc import Callable
from functools import partial

import aiohttp
import aiohttp_socks
from yarl import URL

from picledger.config import network

SOCKS_ERRORS = (
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
    asyncio.IncompleteReadError,
)


def if_socks(proxy: URL | None) -> URL | None:
    """Return the proxy if it is a SOCKS one, for which aiohttp needs a connector of its own."""
    return proxy if proxy and proxy.scheme.startswith("socks") else None


def connector(socks: URL | None) -> Callable[..., aiohttp.TCPConnector]:
    """Return a connector that tunnels through a SOCKS proxy, or an HTTP one, if one is given."""
    if socks is None:
        return aiohttp.TCPConnector
    kinds = aiohttp_socks.ProxyType
    return partial(
        aiohttp_socks.ProxyConnector,
        socks.host or "",
        socks.port or 0,
        {"http": kinds.HTTP, "socks4": kinds.SOCKS4}.get(socks.scheme.rstrip("a"), kinds.SOCKS5),
        socks.user,
        socks.password,
        rdns=socks.scheme in ("socks4a", "socks5h"),
    )


def cause(error: Exception, proxy: URL | None) -> str:
    """Return why a request failed, in words that are safe to show.

    Only a failure to connect is quoted, since other messages may hold the URL, and a key in it.
    """
    said = type(error).__name__
    if isinstance(error, aiohttp.ClientHttpProxyError):
        said = f"status {error.status}"
    elif isinstance(error, aiohttp.ClientConnectorError):
        said = str(error.os_error)
    elif isinstance(error, SOCKS_ERRORS):
        said = str(error)
    return f"through the network proxy {network.without_password(proxy)}: {said}" if proxy else said
