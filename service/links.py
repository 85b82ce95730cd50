"""The one place that spells links, and the secret ids inside them."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from picledger.addresses import join_host, split_host
from picledger.errors import quoted

SECRET_ID = re.compile(r"[A-Za-z0-9_-]{22}")
IMAGE_ID = re.compile(r"[0-9a-f]{64}")

_PASTED = re.compile(
    r"/(?:show|ask|pick|dsh-plugin-image-tools)/([A-Za-z0-9_-]{22})(?:/([0-9]{1,4}))?(?!/?[\w-])"
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SEGMENT = re.compile(r"(?:[\w.~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})+")


def new_secret_id() -> str:
    """Return 128 random bits, in a form that is safe in a URL and as a command-line argument."""
    while (candidate := secrets.token_urlsafe(16)).startswith("-"):
        pass
    return candidate


@dataclass(frozen=True, slots=True)
class Links:
    """Makes the links under one base URL."""

    base: str
    """The scheme, host, port and prefix, without a final slash. Pages use a relative base."""

    def owns(self, url: str) -> bool:
        return url.strip().lower().startswith(f"{self.base.lower()}/")

    def gallery(self, show_id: str) -> str:
        return f"{self.base}/show/{show_id}"

    def shown_image(self, show_id: str, position: int) -> str:
        return f"{self.base}/show/{show_id}/{position}"

    def picker(self, pick_id: str) -> str:
        return f"{self.base}/ask/{pick_id}"

    def sign_in(self, code: str) -> str:
        """Return a link with the code in its fragment, which no log or link preview gets."""
        return f"{self.base}/#signin={code}"

    def upstream(self, name: str, key: str) -> str:
        return f"{self.base}/llm/{name}/{key}"

    def option_image(self, album_id: str, position: int) -> str:
        return f"{self.base}/pick/{album_id}/{position}"


class Target(NamedTuple):
    """What an id or a link points at."""

    id: str
    position: int | None


def parse_pasted(text: str) -> Target:
    """Read a secret id, or a link under any base, bare or in markdown. Raises `ValueError`."""
    if SECRET_ID.fullmatch(bare := text.strip()):
        return Target(bare, None)
    if (target := find_link(text)) is None:
        raise ValueError(f"{quoted(text)} is not one id or one link")
    return target


def find_link(text: str) -> Target | None:
    """Return what the one link like ours in a text points at, or None if it has none or several."""
    found = {match.groups() for match in _PASTED.finditer(text)}
    if len(found) != 1:
        return None
    secret, index = found.pop()
    return Target(secret, int(index) if index else None)


def format_base(scheme: str, host: str, port: int | None, prefix: str = "") -> str:
    """Return a base that a browser can open: with no wildcard address, and no default port."""
    reachable = "127.0.0.1" if host in ("0.0.0.0", "::") else host
    authority = join_host(reachable, None if port == _DEFAULT_PORTS[scheme] else port)
    return f"{scheme}://{authority}{prefix}"


def parse_scheme(text: str) -> str:
    if text.lower() not in _DEFAULT_PORTS:
        raise ValueError(f"{quoted(text)} is neither http nor https")
    return text.lower()


def parse_prefix(text: str) -> str:
    """Return a path as `/a/b` or as nothing, safe inside a markdown link. Raises `ValueError`."""
    segments = [segment for segment in text.split("/") if segment]
    for segment in segments:
        dots = segment.lower().replace("%2e", ".") in (".", "..")
        if dots or segment.endswith(":") or not _SEGMENT.fullmatch(segment):
            raise ValueError(f"{quoted(text)} is not a plain URL path")
    return "".join("/" + quote(segment, safe="%!$+,;=:@") for segment in segments)


def parse_base(text: str) -> str:
    """Return a configured base URL in its canonical form. Raises `ValueError`."""
    url = urlsplit(text)
    if url.scheme not in _DEFAULT_PORTS or url.query or url.fragment or "@" in url.netloc:
        raise ValueError("must be a plain http(s) URL, such as https://example.org/path")
    return format_base(url.scheme, *split_host(url.netloc), parse_prefix(url.path))


def parse_origin(text: str) -> str:
    """Return a web page's origin in its canonical form. Raises `ValueError`."""
    with suppress(ValueError):
        if not urlsplit(origin := parse_base(text)).path:
            return origin
    raise ValueError(
        f"{quoted(text)} is not an origin such as https://example.org, with no path or wildcard"
    )
