"""Which network addresses are public, and the `fetch_allow` entries that admit the others."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any, Self

from picledger.errors import quoted

Address = IPv4Address | IPv6Address

_HOST_AND_PORT = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w-]+(?:\.[\w-]+)*\.?))(?::([0-9]{1,5}))?")

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Reserved blocks that `is_global` passes in some of the Python releases that we support.
_RESERVED = (IPv4Network("192.0.0.0/24"), IPv4Network("192.88.99.0/24"), IPv6Network("3fff::/20"))


def split_host(text: str) -> tuple[str, int | None]:
    """Read `HOST`, `HOST:PORT` or `[IPv6]:PORT`. Raises `ValueError`."""
    match = _HOST_AND_PORT.fullmatch(text)
    if not match or (match[3] and not 0 < int(match[3]) < 65536):
        raise ValueError(f"{quoted(text)} is not a host with an optional port")
    host = str(IPv6Address(match[1])) if match[1] else match[2].encode("idna").decode().lower()
    return host, int(match[3]) if match[3] else None


def join_host(host: str, port: int | None) -> str:
    bracketed = f"[{host}]" if ":" in host else host
    return f"{bracketed}:{port}" if port else bracketed


def listening_address(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    """Return the family and address to listen on. Raises `OSError`.

    IPv4 is preferred, so that `localhost` means what the default means.
    """
    family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    return family, address


def parse_address(text: str) -> Address:
    """Parse an address as a socket reports it. One that is mapped into IPv6 becomes IPv4."""
    address = ip_address(text.partition("%")[0])
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_loopback(host: str) -> bool:
    """Return whether only this machine can reach a server that listens on `host`."""
    with suppress(ValueError):
        return parse_address(host).is_loopback
    return host.lower() == "localhost"


def is_public(address: Address) -> bool:
    """Return whether this is one host on the open internet, even if IPv6 wraps it."""
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour:
            return is_public(address.sixtofour)
        if address not in _GLOBAL_UNICAST:
            return False
    reserved = any(address in block for block in _RESERVED)
    return address.is_global and not address.is_multicast and not reserved


@dataclass(frozen=True)
class AllowRule:
    """A network or a host name, on one port or on all."""

    where: IPv4Network | IPv6Network | str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            return cls(ip_network(text, strict=False))
        try:
            host, port = split_host(text)
        except ValueError as error:
            raise ValueError(f"{quoted(text)} is not a network, a host or HOST:PORT") from error
        with suppress(ValueError):
            return cls(ip_network(host), port)
        return cls(host.rstrip("."), port)

    def admits(self, host: str, address: Address, port: int) -> bool:
        """Return whether a connection for `host`, which really goes to `address`, may be made."""
        if isinstance(self.where, str):
            return self.names(host, port)
        return self.port in (None, port) and address in self.where

    def names(self, host: str, port: int | None) -> bool:
        """Return whether the rule gives this host by its name."""
        return self.port in (None, port) and self.where == host.rstrip(".")

    def __str__(self) -> str:
        if isinstance(self.where, str):
            return join_host(self.where, self.port)
        if self.where.num_addresses == 1:
            return join_host(str(self.where.network_address), self.port)
        return str(self.where)
