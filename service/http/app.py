"""The ASGI application: a thin front for the hot routes, and Litestar behind it."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from urllib.parse import unquote, urlsplit

from litestar import Litestar, Router
from litestar.datastructures import State

from service.config import logs
from service.http import asgi, openapi, problems, relay
from service.http.bodies import Bodies
from service.http.relay.outbound import Outbound
from service.http.request import AppRequest, token_guard
from service.http.routes import health, images, metrics, once, pages, picks, shows
from service.http.routes.mcp import McpRoute
from service.runtime import Runtime

log = logging.getLogger("picledger")

_TOP_ROUTES = {"api", "show", "pick", "ask", "mcp", "llm", "static", "schema", "healthz", "metrics"}
# The server leaves the body out of an answer to HEAD. OPTIONS gets the 405 of a method that no
# route has, since Litestar's own answer to it lists only some of a path's methods.
_ROUTED_AS = {"HEAD": "GET", "OPTIONS": "TRACE"}
_QUIET_WHEN_WELL = ("/healthz", "/metrics", "/static/")


class App:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._prefix = urlsplit(runtime.settings.public_url or "").path
        bodies = Bodies()
        self._mcp = McpRoute(runtime, bodies)
        outbound = Outbound()
        self._relay = relay.Relay(runtime, outbound)
        parts = [runtime.running, self._mcp.running, outbound.running]
        self._litestar: asgi.App = _litestar(runtime, bodies, parts)  # type: ignore[assignment]

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] != "http":
            return await self._litestar(scope, receive, send)
        if self._prefix:
            scope = self._without_prefix(scope)
        began, path, status = time.perf_counter(), scope["path"], 0

        async def watched(message: asgi.Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        quiet = False
        try:
            if route := images.PUBLIC.fullmatch(path):
                quiet = True
                await images.public_image(self._runtime, route, scope, receive, watched)
            elif route := images.PRIVATE.fullmatch(path):
                await images.private_image(self._runtime, route, scope, receive, watched)
            elif route := relay.ROUTE.fullmatch(path):
                await self._relay(route, scope, receive, watched)
            elif path.rstrip("/") == "/mcp":
                await self._mcp(scope, receive, watched)
            else:
                quiet = path.startswith(_QUIET_WHEN_WELL)
                method = _ROUTED_AS.get(scope["method"], scope["method"])
                await self._litestar({**scope, "method": method}, receive, watched)
        except Exception as error:
            if not status:
                await problems.send(watched, error)
            elif not isinstance(error, asgi.ClientDisconnected):
                raise  # too late for an answer; the server drops the connection
        seconds = time.perf_counter() - began
        metrics.observe(top if (top := _top_of(path)) in _TOP_ROUTES else "other", status, seconds)
        if status >= 400 or not quiet:
            took = seconds * 1000
            log.info(
                "%s %s %d %.0f ms", scope["method"], logs.redact(scope["raw_path"]), status, took
            )
        return None

    def _without_prefix(self, scope: asgi.Scope) -> asgi.Scope:
        """A proxy may pass the path of `public_url` on, or strip it. Both must work."""
        rest = scope["path"].removeprefix(unquote(self._prefix))
        if (
            rest == scope["path"]
            or not rest.startswith("/")
            or _top_of(rest) not in {*_TOP_ROUTES, ""}
        ):
            return scope
        raw = b"/" + scope["raw_path"].split(b"/", self._prefix.count("/") + 1)[-1]
        return {**scope, "path": rest, "raw_path": raw}


def _top_of(path: str) -> str:
    return path[1:].partition("/")[0]


def _litestar(
    runtime: Runtime,
    bodies: Bodies,
    parts: Sequence[Callable[[], AbstractAsyncContextManager[None]]],
) -> Litestar:
    guarded = Router(
        "/api",
        route_handlers=[*shows.ROUTES, *picks.ROUTES, *once.ROUTES],
        guards=[token_guard],
        security=openapi.SECURITY,
    )
    return Litestar(
        [guarded, health.health, metrics.metrics, *picks.PUBLIC_ROUTES, *pages.ROUTES],
        request_class=AppRequest,
        state=State({"runtime": runtime, "bodies": bodies}),
        lifespan=[part() for part in parts],
        exception_handlers={Exception: problems.handle},
        openapi_config=openapi.config(),
        logging_config=None,
    )
