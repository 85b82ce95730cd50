"""Giving the client an upstream's response, or the reason why there is none."""

import logging

import aiohttp
import msgspec

from picledger.http import asgi
from picledger.http.relay import passing
from picledger.http.relay.outbound import NoResponse, UpstreamResponse, UpstreamTarget
from picledger.once.fail_open import fail_open
from picledger.proxy import formats
from picledger.proxy.conversation import ModelAnswer
from picledger.proxy.formats import WireFormat, chat, messages
from picledger.proxy.formats.answers import AnswerReader
from picledger.proxy.ledger.recording import RecordAnswer

log = logging.getLogger("picledger")

_HEADERS = [
    (b"x-accel-buffering", b"no"),
    # A page or script from an upstream must never run on our origin, where it would be signed in.
    (b"content-security-policy", b"sandbox; default-src 'none'"),
    (b"x-content-type-options", b"nosniff"),
]
ERROR_HEADERS = [(b"content-type", b"application/json"), *_HEADERS]


class AnswerFollower:
    """Reads each piece of a response before the client gets it, and records the answer at its end.

    The client's next request therefore finds the receipts.
    """

    def __init__(
        self, form: WireFormat, response: UpstreamResponse, is_streamed: bool, record: RecordAnswer
    ) -> None:
        media_type, encoding = response.media_type, response.encoding
        is_lines = media_type in ("text/event-stream", "application/x-ndjson")
        self._reader = AnswerReader(
            form,
            streamed=is_lines or (is_streamed and "json" not in media_type),
            compressed=encoding in ("gzip", "deflate"),
        )
        self._is_readable = encoding in ("", "identity", "gzip", "deflate")
        self._record, self._has_ended = record, False

    async def feed(self, piece: bytes, is_last: bool) -> None:
        if self._has_ended:
            return
        answer = None
        with fail_open("a reply was not understood, so its images will be sent again"):
            if self._is_readable and (answer := self._reader.feed(piece, is_last=is_last)) is None:
                return
        self._has_ended = True
        await self._record(answer or ModelAnswer())


async def relay(
    target: UpstreamTarget,
    response: UpstreamResponse | NoResponse,
    summary: str,
    send: asgi.Send,
    follower: AnswerFollower | None = None,
) -> None:
    if isinstance(response, NoResponse):
        message = f"picledger cannot reach {target.url.origin()}: {response.cause}"
        log.warning("%s", message)
        body = error_body(target.url.path, target.headers, message, 502)
        return await asgi.respond(send, 502, [*ERROR_HEADERS, *_once(summary)], body)
    await start(response, summary, send)
    return await relay_body(target, response, send, follower)


async def start(
    response: UpstreamResponse, summary: str, send: asgi.Send, *, has_length: bool = True
) -> None:
    given = passing.response_headers(response.headers)
    headers = [pair for pair in given if has_length or pair[0] != b"content-length"]
    await asgi.start(send, response.status, [*headers, *_HEADERS, *_once(summary)])


async def relay_body(
    target: UpstreamTarget,
    response: UpstreamResponse,
    send: asgi.Send,
    follower: AnswerFollower | None,
    passed: int = 0,
) -> None:
    """Relay a response's body, without the first `passed` bytes, which the client has already."""
    is_last = False
    while not is_last:
        try:
            piece, is_last = await response.read()
        except aiohttp.ClientError:
            log.warning("%s broke off its response", target.url.host)
            return None  # unfinished, so the client sees the same break
        if follower:
            await follower.feed(piece, is_last)
        await asgi.send_piece(send, piece[passed:])
        passed = 0
    return await asgi.end(send)


def _once(summary: str) -> asgi.Headers:
    return [(b"x-picledger-once", summary.encode())] if summary else []


def error_body(path: str, request_headers: asgi.Headers, message: str, status: int) -> bytes:
    """Return an error in the API's own shape, which is what its clients can show."""
    form: WireFormat = messages if b"anthropic-version" in dict(request_headers) else chat
    if route := formats.route_for(path):
        form = route.format
    return msgspec.json.encode(form.error_body(message, status))
