"""The ASGI application: Litestar, behind a request log and a fast path for public images."""

import logging
import time
from contextlib import suppress
from typing import cast
from urllib.parse import unquote, urlsplit

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.exceptions import NotFoundException

from picledger import limits
from picledger.concurrency.memory import BodyMemory
from picledger.config import logs
from picledger.errors import NotFound
from picledger.http import asgi, auth, openapi, problems, templates
from picledger.http.forwarded import LinkBases
from picledger.http.public_images import LINK, PublicImages
from picledger.http.relay import Relay
from picledger.http.relay.draining import ModelCalls
from picledger.http.request import AppRequest, cleanup_middleware, refuse_unknown_query
from picledger.http.routes import (
    admin,
    images,
    inbox,
    mcp,
    monitoring,
    once,
    open_pages,
    pages,
    picks,
    shows,
    sign_in,
    static,
)
from picledger.runtime import Runtime

log = logging.getLogger("picledger")

_TOP_ROUTES = {
    "api",
    "show",
    "pick",
    "ask",
    "mcp",
    "llm",
    "static",
    "schema",
    "healthz",
    "metrics",
    "signin",
    "signout",
}
# The server leaves the body out of an answer to HEAD. OPTIONS gets the 405 of a method that no
# route has, since Litestar's own answer to it lists only some of a path's methods.
_ROUTED_AS = {"HEAD": "GET", "OPTIONS": "TRACE"}
_LOGGED_ONLY_ON_ERROR = {"healthz", "metrics", "static"}


class App:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._prefix = urlsplit(runtime.settings.public_url or "").path
        self._metrics = monitoring.RequestMetrics()
        self._public_images = PublicImages(runtime)
        self.model_calls = ModelCalls()
        self.litestar = _litestar(runtime, self._metrics)
        self._routed = cast(asgi.App, self.litestar)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] != "http":
            return await self._routed(scope, receive, send)
        if self._prefix:
            scope = self._without_prefix(scope)
        began, method, status = time.perf_counter(), scope["method"], 0
        top, link = _top_of(scope["path"]), LINK.fullmatch(scope["path"])

        async def watched(message: asgi.Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if link and method in ("GET", "HEAD"):
                with suppress(NotFound):  # Litestar answers that, with a page or a problem
                    await self._public_images.send(link, scope, receive, watched)
            if top == "llm":
                await self.model_calls.run(self._routed, scope, receive, watched)
            elif not status:
                scope = {**scope, "method": _ROUTED_AS.get(method, method)}
                await self._routed(scope, receive, watched)
        except Exception as error:
            if status:
                raise  # too late for an answer; the server drops the connection
            await problems.send(watched, error)
        seconds = time.perf_counter() - began
        self._metrics.observe(top if top in _TOP_ROUTES else "other", status, seconds)
        is_browsing = method == "GET" and scope.get("auth") == "cookie"
        if status >= 400 or not (link or is_browsing or top in _LOGGED_ONLY_ON_ERROR):
            path, user = logs.redact(scope["raw_path"]), scope.get("user")
            by = f" by {user.name}" if user else ""
            log.info("%s %s %d %.0f ms%s", method, path, status, seconds * 1e3, by)
        return None

    def _without_prefix(self, scope: asgi.Scope) -> asgi.Scope:
        """Remove the path of `public_url` from a request, unless a reverse proxy has done so."""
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


def _litestar(runtime: Runtime, request_metrics: monitoring.RequestMetrics) -> Litestar:
    body_memory = BodyMemory()
    mcp_route, relay = mcp.McpRoute(runtime, body_memory), Relay(runtime)
    api = Router(
        "/api",
        route_handlers=[
            *images.ROUTES,
            *shows.ROUTES,
            *picks.ROUTES,
            *inbox.ROUTES,
            *once.ROUTES,
            *admin.routes(),
            *sign_in.ROUTES,
            *open_pages.ROUTES,
        ],
        guards=[auth.user_guard],
        before_request=refuse_unknown_query,
        security=auth.SECURITY,
        response_headers={"cache-control": "no-store"},
    )
    state = {
        "runtime": runtime,
        "body_memory": body_memory,
        "link_bases": LinkBases(runtime.settings),
        "request_metrics": request_metrics,
    }
    return Litestar(
        [
            api,
            *images.PUBLIC_ROUTES,
            *picks.PUBLIC_ROUTES,
            *sign_in.PUBLIC_ROUTES,
            *pages.ROUTES,
            static.router(),
            monitoring.health,
            monitoring.metrics,
            mcp_route.route(),
            relay.route(),
        ],
        state=State(state),
        dependencies=auth.dependencies(),
        middleware=[auth.Authentication, cleanup_middleware],
        request_class=AppRequest,
        request_max_body_size=limits.REQUEST_BYTES,
        lifespan=[runtime.running(), mcp_route.running(), relay.running()],
        exception_handlers={
            Exception: problems.handle,
            NotFound: pages.handle_not_found,
            NotFoundException: pages.handle_not_found,
        },
        template_config=templates.config(),
        openapi_config=openapi.config(),
        logging_config=None,
    )
