"""`/llm/{name}/{key}/...`: relaying requests to an upstream, and its answers back."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, ExitStack
from typing import cast

import aiohttp
import msgspec
from litestar import asgi as asgi_route
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send
from yarl import URL

from service import limits
from service.concurrency.spool import Bytes, Spool
from service.errors import NotFound, UpgradeRefused
from service.http import asgi, auth, bodies
from service.http.relay import compression, passing
from service.http.relay.outbound import Outbound
from service.proxy import formats
from service.proxy.formats import Route, messages
from service.proxy.pipeline import Outcome
from service.runtime import Runtime
from storage.tables.upstreams import Upstream

log = logging.getLogger("picledger")

_PATH = re.compile(rb"/llm/([^/]+)/([^/]+)(?:/.*)?", re.DOTALL)


class Relay:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._outbound = runtime, Outbound()
        self._memory = bodies.BodyMemory()  # its own, so that it never waits for an upload

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._outbound.running()

    def route(self) -> ASGIRouteHandler:
        @asgi_route("/llm", is_mount=True, copy_scope=False, opt={auth.SKIP: True})
        async def llm(scope: Scope, receive: Receive, send: Send) -> None:
            await self._relay(*cast(asgi.Call, (scope, receive, send)))

        return llm

    async def _relay(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if not (path := _PATH.fullmatch(scope["raw_path"])):
            raise NotFound("a base URL is /llm/NAME/KEY; `picledger upstreams` lists them")
        upstream = await self._runtime.upstreams.open(path[1].decode(), path[2].decode())
        url, given = passing.target(upstream, scope), dict(scope["headers"])
        if given.get(b"upgrade", b"").lower() == b"websocket":
            raise UpgradeRefused("the proxy speaks HTTP, not WebSocket")
        headers = passing.request_headers(scope["headers"])
        route = formats.route_for(url.path) if scope["method"] == "POST" else None
        if route is None or int(given.get(b"content-length", 0)) > limits.REQUEST_BYTES:
            has_body = b"content-length" in given or b"transfer-encoding" in given
            unread = _Unread(receive, has_body)
            pieces = unread.pieces() if has_body else None
            exchange = self._exchange(scope, url, headers, pieces, None, send)
            return await asgi.while_connected(unread.afterwards, exchange)

        with ExitStack() as spools:
            body = spools.enter_context(self._runtime.spooler.new())
            await bodies.receive_into(body, scope, receive, limits.REQUEST_BYTES)

            async def rewrite_and_send() -> None:
                rewritten = spools.enter_context(self._runtime.spooler.new())
                outcome = await self._prepare(upstream, route, scope, body, rewritten)
                changes: dict[bytes, bytes | None] = {}
                if rewritten.size:
                    body.close()
                    changes |= dict.fromkeys(
                        (b"content-encoding", b"content-digest", b"content-md5")
                    )
                if outcome.receipt:
                    changes[b"accept-encoding"] = b"identity"  # we must be able to read the answer
                sent = rewritten if rewritten.size else body
                changes[b"content-length"] = b"%d" % sent.size
                changed = [(name, value) for name, value in headers if name not in changes]
                changed += [(name, value) for name, value in changes.items() if value]
                await self._exchange(scope, url, changed, _and_close(sent), outcome, send)

            return await asgi.while_connected(receive, rewrite_and_send())

    async def _prepare(
        self, upstream: Upstream, route: Route, scope: asgi.Scope, body: Spool, rewritten: Spool
    ) -> Outcome:
        coding = dict(scope["headers"]).get(b"content-encoding", b"").strip().lower()
        with self._runtime.spooler.new() as plain:
            if coding in compression.CODINGS:
                async with self._memory.reserve(body):
                    if not await compression.decompress(await body.read(), coding, plain):
                        return Outcome()
                body = plain
            elif coding not in (b"", b"identity"):
                return Outcome()
            async with self._memory.reserve(body):
                outcome, new = await self._runtime.proxy.prepare(
                    upstream, passing.credential(scope), route, await body.read()
                )
                await rewritten.append(new or b"")
        return outcome

    async def _exchange(
        self,
        scope: asgi.Scope,
        url: URL,
        headers: asgi.Headers,
        body: AsyncIterator[Bytes] | None,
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
    """A body that is relayed as it arrives. Only after it can a disconnect be awaited."""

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


async def _and_close(body: Spool) -> AsyncIterator[Bytes]:
    """Send a body, then free it: the answer may take minutes."""
    async for piece in body.pieces():
        yield piece
    body.close()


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
