"""`/llm/{name}/{key}/...`: relaying requests to an upstream, and its responses back."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, cast
from urllib.parse import unquote

from litestar import asgi as asgi_route
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send

from picledger import limits
from picledger.concurrency.spool import Spool
from picledger.errors import NotFound, UpgradeRefused
from picledger.http import asgi, auth, bodies, upgrade
from picledger.http.relay import passing, responding, threads
from picledger.http.relay.opening import ClientResponse
from picledger.http.relay.outbound import Outbound, UpstreamResponse, UpstreamTarget
from picledger.http.relay.responding import AnswerFollower
from picledger.http.relay.transport import HttpTransport
from picledger.once.verdicts import Verdict
from picledger.proxy import formats, summary
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.proxy.request.reading import ImageScanner
from picledger.runtime import Runtime

if TYPE_CHECKING:
    from picledger.http.relay.sockets.relaying import SocketRelay

_PATH = re.compile(rb"/llm/([^/]+)/([^/]+)(?:/.*)?", re.DOTALL)


class Relay:
    """The route of the LLM proxy, with the connections that its requests share."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._outbound = runtime, Outbound(runtime.settings)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._outbound.running()

    @cached_property
    def _sockets(self) -> "SocketRelay":
        """The relay for sockets. It is imported on first use, so that the server starts sooner."""
        from picledger.http.relay.sockets.relaying import SocketRelay

        return SocketRelay(self._runtime, self._outbound)

    def route(self) -> ASGIRouteHandler:
        @asgi_route("/llm", is_mount=True, copy_scope=False, opt={auth.SKIP: True})
        async def llm(scope: Scope, receive: Receive, send: Send) -> None:
            await self._relay(*cast(asgi.Call, (scope, receive, send)))

        return llm

    async def _relay(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if not (path := _PATH.fullmatch(scope["raw_path"])):
            raise NotFound("a base URL is /llm/NAME/KEY; `picledger upstreams` lists them")
        upstream, who = await self._runtime.upstreams.open(*map(unquote, path.groups()))
        scope["user"] = self._runtime.access.note_use(who)
        url, given = passing.target(upstream, scope), dict(scope["headers"])
        target = UpstreamTarget(
            scope["method"], url, passing.request_headers(upstream, scope["headers"])
        )
        account = UpstreamAccount(upstream, who.name, passing.credential(scope))
        if b"sec-websocket-key" in given or given.get(b"upgrade", b"").lower() == b"websocket":
            if upgrade.TAKE_OVER not in scope:
                raise UpgradeRefused("a reverse proxy dropped the Upgrade or Connection header")
            key = unquote(path[2])
            return await self._sockets.relay(account, key, target, (scope, receive, send))
        route = formats.route_for(url.path) if scope["method"] == "POST" else None
        if route is None or int(given.get(b"content-length", 0)) > limits.REQUEST_BYTES:
            has_body = b"content-length" in given or b"transfer-encoding" in given
            unread = _UnreadBody(receive, has_body)
            reason = Verdict.UNPARSED if route else Verdict.UNKNOWN_API
            relaying = self._pass_through(account, target, unread, reason, send)
            return await asgi.while_connected(unread.afterwards, relaying)

        with self._runtime.spooler.new() as body:
            await bodies.receive_into(body, scope, receive, limits.REQUEST_BYTES)
            relaying = self._exchange(account, route, target, body, send)
            return await asgi.while_connected(receive, relaying)

    async def _exchange(
        self,
        account: UpstreamAccount,
        route: formats.ApiRoute,
        target: UpstreamTarget,
        body: Spool,
        send: asgi.Send,
    ) -> None:
        """Relay a request in a known format. Cancelling this closes the request to the upstream."""
        proxy, client, follower = self._runtime.proxy, ClientResponse(target, send), None
        with ExitStack() as held:
            http = HttpTransport(
                self._outbound, proxy.spooler, proxy.memory, target, body, client, held
            )
            threaded = threads.transport_for(http, account, route, proxy.threads)
            continues = threaded.continues if threaded else None
            async with proxy.exchange(account, route, threaded or http, continues) as result:
                body.close()  # the reply may take minutes
                response, record = result.response, result.record_answer
                if record and isinstance(response, UpstreamResponse):
                    follower = AnswerFollower(route.format, response, result.is_streamed, record)
                await client.finish(response, result.summary, follower)

    async def _pass_through(
        self,
        account: UpstreamAccount,
        target: UpstreamTarget,
        body: "_UnreadBody",
        reason: Verdict,
        send: asgi.Send,
    ) -> None:
        """Relay a request that is not read. Any images in it are still counted."""
        pieces = body.pieces() if body.exists else None
        with await self._outbound.send(target, pieces) as response:
            counts = [count] if (count := body.scanner.count(reason)).images else []
            self._runtime.proxy.usage.count(account.owner, account.upstream.name, counts)
            await responding.relay(target, response, summary.header(counts) if counts else "", send)


class _UnreadBody:
    """A body that is relayed as it arrives. Only after it can a disconnect be awaited."""

    def __init__(self, receive: asgi.Receive, exists: bool) -> None:
        self._receive, self._read = receive, asyncio.Event()
        self.exists, self.scanner = exists, ImageScanner()
        if not exists:
            self._read.set()

    async def pieces(self) -> AsyncIterator[bytes]:
        while (message := await self._receive())["type"] == "http.request":
            self.scanner.feed(message["body"])
            yield message["body"]
            if not message["more_body"]:
                self._read.set()
                return
        self._read.set()
        raise ConnectionAbortedError  # a body that is cut short must not look whole

    async def afterwards(self) -> asgi.Message:
        await self._read.wait()
        return await self._receive()
