"""The address rules for one request of a download, and whether it takes the network proxy."""

import asyncio
import shlex
import socket
from contextlib import suppress

import aiohttp
from yarl import URL

from picledger.addresses import Address, is_public, join_host, parse_address
from picledger.config import network
from picledger.config.settings import Settings
from picledger.errors import SourceUnavailable, UrlNotAllowed

# Behind a proxy, the local resolver may know no public names, and be slow to say so.
_RESOLVE_SECONDS = 3
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".home.arpa")


class DownloadRoute:
    """Decides how one request reaches its host, and remembers an address that it refused."""

    def __init__(self, url: URL, settings: Settings) -> None:
        self._url, self._host, self._settings = url, url.raw_host or "", settings
        self._refused: Address | None = None
        self._has_dialled = False
        self.where = join_host(self._host, url.port)
        self.proxy: URL | None = None
        self.advice = ""
        """This is added to an error if there is a proxy that it was not safe to take."""

    async def choose_proxy(self) -> None:
        """Set `proxy` if a network proxy applies to the URL and its host cannot be private.

        A proxy hides the address that it dials, and a name could resolve to a private address for
        the proxy alone. TLS rules that out, since such a host has no certificate for the name.
        Plain HTTP does not.
        """
        try:
            proxy = network.proxy_for(self._url, self._settings)
        except ValueError as error:
            raise SourceUnavailable(str(error)) from None
        if proxy is None or not all(map(is_public, addresses := await self._resolve())):
            return
        name = self._host.rstrip(".")
        is_literal = [*map(str, addresses)] == [name]
        is_verified = (
            self._url.scheme == "https" and "." in name and not name.endswith(_PRIVATE_DOMAINS)
        )
        is_listed = any(rule.names(name, self._url.port) for rule in self._settings.fetch_allow)
        if is_literal or is_verified or is_listed:
            self.proxy = proxy
        else:
            self.advice = (
                f"; the network proxy {network.without_password(proxy)} was not used, since it "
                f"would hide the address: give an https URL, or {self._how_to_allow()}"
            )

    def open_socket(self, target: aiohttp.AddrInfoType) -> socket.socket:
        """Return a socket if the address that is about to be dialled is allowed, or else raise."""
        family, kind, protocol, _, endpoint = target
        address, port, allowed = parse_address(endpoint[0]), endpoint[1], self._settings.fetch_allow
        if is_public(address) or any(rule.admits(self._host, address, port) for rule in allowed):
            self._has_dialled = True
            return socket.socket(family, kind, protocol)
        self._refused = address
        raise PermissionError

    def raise_if_refused(self) -> None:
        if self._refused and not self._has_dialled:
            raise UrlNotAllowed(
                f"{self.where} is at {self._refused}, which is not a public address; "
                f"to allow it, {self._how_to_allow()}"
            ) from None

    async def _resolve(self) -> list[Address]:
        with suppress(OSError, ValueError):
            async with asyncio.timeout(_RESOLVE_SECONDS):
                loop = asyncio.get_running_loop()
                found = await loop.getaddrinfo(self._host, None, type=socket.SOCK_STREAM)
            return [parse_address(str(endpoint[0])) for *_, endpoint in found]
        return []

    def _how_to_allow(self) -> str:
        value = shlex.quote(",".join([*map(str, self._settings.fetch_allow), self.where]))
        return (
            f"run `picledger config set fetch_allow {value}` and restart the server or MCP client"
        )
