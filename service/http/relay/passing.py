"""What of a request's URL and headers passes through the proxy, and what of its answer's."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qs, unquote

from yarl import URL

from service.errors import InvalidRequest
from service.http import asgi
from storage.tables.upstreams import Upstream

_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization"),
    *(b"proxy-connection", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}
# Besides those: what is about the way to us, and cookies, which would belong to our origin.
_NOT_SENT = re.compile(rb"host|cookie|expect|forwarded|x-forwarded-.*|x-real-ip")
_NOT_RETURNED = re.compile(rb"set-cookie|date|alt-svc|strict-transport-security|x-picledger-once")
_CREDENTIALS = (b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key")


def target(upstream: Upstream, scope: asgi.Scope) -> URL:
    """The rest of the path goes on as it was spelled, unless any reading of it climbs upwards."""
    rest = "".join(f"/{part}" for part in scope["raw_path"].decode("latin-1").split("/")[4:])
    decoded = rest
    while decoded != (again := unquote(decoded)):
        decoded = again
    if any(part.partition(";")[0].strip() == ".." for part in re.split(r"[/\\?#]", decoded)):
        raise InvalidRequest("the path leads out of the upstream's base URL")
    query = scope["query_string"].decode("latin-1")
    return URL(upstream.url + rest + (f"?{query}" if query else ""), encoded=True)


def request_headers(given: Iterable[tuple[bytes, bytes]]) -> asgi.Headers:
    return _passed_on(given, _NOT_SENT)


def answer_headers(given: Iterable[tuple[bytes, bytes]]) -> asgi.Headers:
    return _passed_on(given, _NOT_RETURNED)


def _passed_on(headers: Iterable[tuple[bytes, bytes]], unwanted: re.Pattern[bytes]) -> asgi.Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection")
    dropped = _HOP_BY_HOP | {name.strip() for name in listed.lower().split(b",")}
    return [
        (name, value)
        for name, value in lowered
        if name not in dropped and not unwanted.fullmatch(name)
    ]


def credential(scope: asgi.Scope) -> str:
    """All that may hold the provider's key. It is only ever hashed."""
    headers = dict(scope["headers"])
    in_query = parse_qs(scope["query_string"].decode("latin-1")).get("key")
    return repr([*map(headers.get, _CREDENTIALS), in_query])
