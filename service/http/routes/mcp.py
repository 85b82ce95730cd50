"""`/mcp`, behind our token and our origin check."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, cast

import anyio
from anyio.abc import TaskGroup, TaskStatus
from litestar import asgi as asgi_route
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send

from picledger.concurrency.memory import BodyMemory
from picledger.errors import MethodNotAllowed, OriginNotAllowed
from picledger.http import asgi, auth, cookies
from picledger.http.request import Connection
from picledger.runtime import Runtime

if TYPE_CHECKING:
    from picledger.http.mcp_transport import SdkTransport


class McpRoute:
    """Serves `/mcp`. The first request loads the SDK, which is slow to import and seldom needed."""

    _tasks: TaskGroup

    def __init__(self, runtime: Runtime, memory: BodyMemory) -> None:
        self._runtime, self._memory = runtime, memory
        self._transport: SdkTransport | None = None
        self._loading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as self._tasks:
            yield
            self._tasks.cancel_scope.cancel()

    def route(self) -> ASGIRouteHandler:
        @asgi_route("/mcp", guards=[_origin_guard, auth.user_guard], copy_scope=False)
        async def mcp(scope: Scope, receive: Receive, send: Send) -> None:
            call = cast(asgi.Call, (scope, receive, send))
            if call[0]["method"] != "POST":  # nothing is streamed unasked, and no session ends
                raise MethodNotAllowed("POST")
            transport = await self._load()
            await transport.handle(auth.caller_of(Connection(scope)), *call)

        return mcp

    async def _load(self) -> "SdkTransport":
        async with self._loading:
            if self._transport is None:
                name = "picledger.http.mcp_transport"
                module = await asyncio.to_thread(importlib.import_module, name)
                transport: SdkTransport = module.SdkTransport(self._runtime, self._memory)
                await self._tasks.start(_run, transport)
                self._transport = transport
            return self._transport


async def _run(transport: "SdkTransport", *, task_status: TaskStatus[None]) -> None:
    async with transport.running():
        task_status.started()
        await anyio.sleep_forever()


async def _origin_guard(connection: Connection, _: object) -> None:
    origin, links = connection.headers.get("origin"), auth.caller_of(connection).links
    if origin is not None and origin.lower() != cookies.origin_of(links):
        raise OriginNotAllowed("pages of another origin may not call this server")
