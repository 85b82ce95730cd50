"""Sending image bytes: validators, ranges, and security headers."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from picledger.http import asgi
from picledger.images.delivery import Content, Delivery
from picledger.storage import clock

_DAY_SECONDS = 86_400
_RANGE = re.compile(rb"bytes=([0-9]{0,18})-([0-9]{0,18})")

SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; sandbox"),
    (b"referrer-policy", b"no-referrer"),
]


async def send_content(
    scope: asgi.Scope,
    receive: asgi.Receive,
    send: asgi.Send,
    delivery: Delivery,
    content: Content,
    expires_at: int | None,
    disposition: str,
) -> None:
    """Answer a GET or HEAD. An error before the first byte is raised with nothing sent."""
    request_headers = dict(scope["headers"])
    etag = b'"%s"' % content.digest.encode()
    life = _DAY_SECONDS if expires_at is None else max(0, (expires_at - clock.now()) // 1000)
    headers = [
        (b"etag", etag),
        (b"cache-control", b"private, max-age=%d" % min(life, _DAY_SECONDS)),
        (b"accept-ranges", b"bytes"),
        *SECURITY_HEADERS,
    ]
    if (if_none_match := request_headers.get(b"if-none-match")) and (
        etag in if_none_match or if_none_match == b"*"
    ):
        return await asgi.respond(send, 304, headers)

    status, start, stop = 200, 0, content.size
    if (
        b"range" in request_headers
        and request_headers.get(b"if-range", etag) == etag
        and (span := _span(request_headers[b"range"], content.size))
    ):
        status, (start, stop) = 206, span
        if start >= stop:
            unmet = [(b"content-range", b"bytes */%d" % content.size), (b"content-length", b"0")]
            return await asgi.respond(send, 416, unmet)
        headers.append((b"content-range", b"bytes %d-%d/%d" % (start, stop - 1, content.size)))
    headers.append((b"content-type", content.media_type.encode()))
    headers.append((b"content-disposition", disposition.encode()))
    headers.append((b"content-length", b"%d" % (stop - start)))

    if content.data is not None:
        return await asgi.respond(send, status, headers, content.data[start:stop])
    async with aclosing(delivery.stream(content, start, stop)) as pieces:
        first = await anext(pieces)
        await asgi.start(send, status, headers)
        if scope["method"] == "GET":
            await asgi.send_piece(send, first)
            with suppress(asgi.ClientDisconnected):
                await asgi.while_connected(receive, _send_rest(send, pieces))
    return await asgi.end(send)


async def _send_rest(send: asgi.Send, pieces: AsyncIterator[bytes]) -> None:
    async for piece in pieces:
        await asgi.send_piece(send, piece)


def _span(header: bytes, size: int) -> tuple[int, int] | None:
    """Return the start and stop of a single range, or None for any other form, which is ignored."""
    match = _RANGE.fullmatch(header)
    if match is None or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return max(0, size - int(last)), size
    if last and int(last) < int(first):
        return None
    return int(first), min(size, int(last) + 1) if last else size
