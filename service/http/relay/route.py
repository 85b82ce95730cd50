"""`/llm/{name}/{key}/...`: relaying requests to an upstream, and its answers back, as they are."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import aiohttp
import msgspec
from yarl import URL

from service import limits
from service.errors import UpgradeRefused
from service.http import asgi
from service.http.bodies import Bodies
from service.http.relay import compression, passing
from service.http.relay.outbound import Outbound
from service.proxy import formats
from service.proxy.formats import messages
from service.proxy.pipeline import Outcome
from service.runtime import Runtime

log = logging.getLogger("picledger")

ROUTE = re.compile(r"/llm/([^/]+)/([^/]+)(?:/.*)?", re.DOTALL)

_PIECE_BYTES = 256 * 1024


class Relay:
    def __init__(self, runtime: Runtime, outbound: Outbound) -> None:
        self._runtime, self._outbound = runtime, outbound
        self._bodies = Bodies()  # its own, so that a slow upstream holds up no upload

    async def __call__(
        self, route: re.Match[str], scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        upstream = await self._runtime.upstreams.open(route[1], route[2])
        url = passing.target(upstream, scope)
        given = dict(scope["headers"])
        if given.get(b"upgrade", b"").lower() == b"websocket":
            raise UpgradeRefused("the proxy speaks HTTP, not WebSocket")
        headers = passing.request_headers(scope["headers"])
        known = formats.route_for(url.path) if scope["method"] == "POST" else None
        if known is None or int(given.get(b"content-length", 0)) > limits.REQUEST_BYTES:
            has_body = b"content-length" in given or b"transfer-encoding" in given
            unread = _Unread(receive, has_body)
            exchange = self._exchange(
                scope, url, headers, unread.pieces() if has_body else None, None, send
            )
            return await asgi.while_connected(unread.afterwards, exchange)

        async with AsyncExitStack() as turn:
            body = await turn.enter_async_context(
                self._bodies.read(scope, receive, limits.REQUEST_BYTES)
            )
            plain = await compression.decoded(body, given.get(b"content-encoding", b""))
            outcome = await self._runtime.proxy.prepare(
                upstream, passing.credential(scope), known, plain
            )
            del plain
            changes: dict[bytes, bytes | None] = {}
            if outcome.body is not None:
                body[:] = outcome.body
                changes |= dict.fromkeys((b"content-encoding", b"content-digest", b"content-md5"))
            if outcome.receipt:
                changes[b"accept-encoding"] = b"identity"  # we must be able to read the answer
            changes[b"content-length"] = b"%d" % len(body)
            headers = [(name, value) for name, value in headers if name not in changes]
            headers += [(name, value) for name, value in changes.items() if value]
            exchange = self._exchange(scope, url, headers, _and_release(body, turn), outcome, send)
            return await asgi.while_connected(receive, exchange)

    async def _exchange(
        self,
        scope: asgi.Scope,
        url: URL,
        headers: asgi.Headers,
        body: AsyncIterator[bytes] | None,
        outcome: Outcome | None,
        send: asgi.Send,
    ) -> None:
        """Cancelling it closes the request to the upstream."""
        ours = [(b"x-accel-buffering", b"no")]
        ours += [(b"x-picledger-once", outcome.summary.encode())] if outcome else []
        try:
            response = await self._outbound.request(scope["method"], url, headers, body)
        except (aiohttp.ClientError, TimeoutError) as error:
            return await _send_unreachable(scope, url, error, ours, send)
        async with response:
            await asgi.start(
                send, response.status, [*passing.answer_headers(response.raw_headers), *ours]
            )
            receipt = outcome.receipt if outcome else None
            if receipt:
                encoding = response.headers.get("Content-Encoding", "").lower()
                receipt.begin(response.status, response.content_type, encoding)
            is_last = False
            while not is_last:
                try:
                    piece = await response.content.readany()
                except aiohttp.ClientError:
                    log.warning("%s broke off its answer", url.host)
                    return None  # unfinished, so the client sees the same break
                is_last = response.content.at_eof()
                if receipt:
                    await receipt.feed(piece, is_last=is_last)
                await asgi.send_piece(send, piece)
        return await asgi.end(send)


class _Unread:
    """A body that is relayed as it arrives. Only after it can the client's leaving be awaited."""

    def __init__(self, receive: asgi.Receive, has_body: bool) -> None:
        self._receive, self._read = receive, asyncio.Event()
        if not has_body:
            self._read.set()

    async def pieces(self) -> AsyncIterator[bytes]:
        while (message := await self._receive())["type"] == "http.request":
            yield message["body"]
            if not message["more_body"]:
                self._read.set()
                return
        self._read.set()
        raise ConnectionAbortedError  # a body that is cut short must not look whole

    async def afterwards(self) -> asgi.Message:
        await self._read.wait()
        return await self._receive()


async def _and_release(body: bytearray, turn: AsyncExitStack) -> AsyncIterator[bytes]:
    """Send a body, then free it and its turn: the answer may take minutes."""
    for start in range(0, len(body), _PIECE_BYTES):
        yield bytes(body[start : start + _PIECE_BYTES])
        await asyncio.sleep(0)  # an upstream may refuse early and close; its answer must be read
    body.clear()
    await turn.aclose()


async def _send_unreachable(
    scope: asgi.Scope, url: URL, error: Exception, ours: asgi.Headers, send: asgi.Send
) -> None:
    """A 502 in the API's own error shape, which is what its clients can show."""
    # Only a failure to connect is quoted: other messages may hold the URL, and a key in it.
    cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
    message = f"picledger cannot reach {url.origin()}: {cause}"
    log.warning("%s", message)
    known = formats.route_for(url.path)
    problem: dict[str, object] = {
        "error": {
            "message": message,
            "type": "server_error",
            "param": None,
            "code": "upstream_unreachable",
        }
    }
    if b"anthropic-version" in dict(scope["headers"]) or (known and known.format is messages):
        problem = {"type": "error", "error": {"type": "api_error", "message": message}}
    await asgi.respond(
        send, 502, [(b"content-type", b"application/json"), *ours], msgspec.json.encode(problem)
    )
