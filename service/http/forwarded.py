"""What a request says of the way that it came: the base for its links, and the client's address."""

import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from picledger.addresses import parse_address, split_host
from picledger.config.settings import Settings
from picledger.errors import InvalidRequest, quoted
from picledger.http.asgi import Scope
from picledger.links import Links, format_base, parse_prefix, parse_scheme

log = logging.getLogger("picledger")

T = TypeVar("T")

_PROTO, _HOST, _PORT, _PREFIX = (
    f"X-Forwarded-{part}" for part in ("Proto", "Host", "Port", "Prefix")
)
_FORWARDED = "Forwarded"
_NAMES = {
    name.lower().encode(): name for name in (_PROTO, _HOST, _PORT, _PREFIX, _FORWARDED, "Host")
}

_FIRST_ELEMENT = re.compile(r'(?:[^,"]|"[^"]*")*')
_PAIR = re.compile(r'([\w-]+)\s*=\s*(?:"([^"]*)"|([^;]*))')


class LinkBases:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._warn_once = lru_cache(maxsize=256)(_warn)

    def links_for(self, scope: Scope) -> Links:
        """Return the links for a request's base URL.

        Raises `InvalidRequest`, naming the header, if one that is trusted is malformed.
        """
        if self._settings.public_url:
            return Links(self._settings.public_url)
        headers = _first_of_each(scope["headers"])
        peer = scope["client"][0] if scope.get("client") else ""
        if headers.keys() - {"Host"} and not _is_trusted(peer, self._settings):
            self._warn_once(peer)
            headers = {name: value for name, value in headers.items() if name == "Host"}
        return Links(_base(scope, headers))


def client_address(scope: Scope, settings: Settings) -> str:
    """Return the nearest address that is not a trusted proxy's. A client can forge earlier ones."""
    listed = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for")
    address = scope["client"][0] if scope.get("client") else ""
    for earlier in reversed(listed.decode(errors="replace").replace(",", " ").split()):
        if not _is_trusted(address, settings):
            break
        address = earlier[:64]
    return address


def _base(scope: Scope, headers: dict[str, str]) -> str:
    standard = _pairs(headers.get(_FORWARDED, ""))

    def header(name: str, parse: Callable[[str], T]) -> T | None:
        return _parsed(name, headers.get(name, "").partition(",")[0], parse)

    scheme = (
        header(_PROTO, parse_scheme)
        or _parsed(_FORWARDED, standard.get("proto", ""), parse_scheme)
        or scope["scheme"]
    )
    forwarded_port = header(_PORT, _parse_port)
    if authority := header(_HOST, split_host) or _parsed(
        _FORWARDED, standard.get("host", ""), split_host
    ):
        host, port = authority[0], authority[1] or forwarded_port
    else:
        host, own_port = header("Host", split_host) or scope["server"]
        port = forwarded_port or own_port
    return format_base(scheme, host, port, header(_PREFIX, parse_prefix) or "")


def _first_of_each(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in raw:
        if name in _NAMES:
            headers.setdefault(_NAMES[name], value.decode(errors="replace"))
    return headers


def _pairs(forwarded: str) -> dict[str, str]:
    """Return the parameters of the first element of an RFC 7239 header."""
    element = _FIRST_ELEMENT.match(forwarded)
    pairs = _PAIR.findall(element[0]) if element else []
    return {name.lower(): in_quotes or bare for name, in_quotes, bare in pairs}


def _parsed(name: str, value: str, parse: Callable[[str], T]) -> T | None:
    try:
        return parse(value.strip()) if value.strip() else None
    except ValueError as error:
        raise InvalidRequest(f"the {name} header is invalid: {error}") from error


def _parse_port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 65536:
        raise ValueError(f"{quoted(text)} is not a port")
    return int(text)


def _is_trusted(peer: str, settings: Settings) -> bool:
    with suppress(ValueError):
        return any(parse_address(peer) in network for network in settings.trusted_proxies)
    return False


def _warn(peer: str) -> None:
    log.warning("ignoring forwarded headers from %s, which is not in trusted_proxies", peer)
