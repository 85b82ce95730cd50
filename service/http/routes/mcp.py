"""`/mcp`: the SDK's transport, behind our token, our origin check and our body limits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlsplit

import msgspec
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from service import limits
from service.errors import InvalidRequest, MethodNotAllowed, OriginNotAllowed
from service.http import asgi, forwarded
from service.http.bodies import Bodies
from service.http.request import require_token
from service.images.codecs.renditions import Region
from service.links import Links
from service.mcp import server
from service.runtime import Runtime
from service.schemas import parsing
from service.schemas.images import ModelRendition
from service.schemas.picks import PickRequest, PickView
from service.schemas.shows import ShowRequest, ShowView
from service.schemas.tools import WAIT_FOR_CHOICE

_LINKS = "picledger.links"


class McpRoute:
    """Stateless, so that any replica can answer any request."""

    def __init__(self, runtime: Runtime, bodies: Bodies) -> None:
        self._runtime, self._bodies = runtime, bodies
        tools = server.build(self._service_for)
        options: dict[str, Any] = {"stateless": True, "max_request_body_size": limits.REQUEST_BYTES}
        # Only an event stream can carry progress, but clients cap an event at less than an image.
        self._streaming = StreamableHTTPSessionManager(tools, **options)
        self._plain = StreamableHTTPSessionManager(tools, json_response=True, **options)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._streaming.run(), self._plain.run():
            yield

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        links = forwarded.links_for(scope, self._runtime.settings)
        _require_own_origin(scope, links)
        require_token(scope, self._runtime.settings)
        if scope["method"] != "POST":  # there is nothing to stream unasked, and no session to end
            raise MethodNotAllowed("POST")
        async with self._bodies.read(scope, receive, limits.REQUEST_BYTES) as body:
            unread = [{"type": "http.request", "body": bytes(parsing.fix_surrogates(body))}]
            transport = self._streaming if _waits(body) else self._plain
            body.clear()

            async def replay() -> asgi.Message:
                return unread.pop() if unread else await receive()

            await transport.handle_request({**scope, _LINKS: links}, replay, send)

    def _service_for(self, context: server.Context) -> "_InProcess":
        return _InProcess(self._runtime, cast(Any, context.request).scope[_LINKS])


class _Parameters(msgspec.Struct):
    name: str = ""


class _Message(msgspec.Struct):
    params: _Parameters


def _waits(body: bytearray) -> bool:
    with suppress(InvalidRequest):
        return parsing.decode(body, _Message).params.name == WAIT_FOR_CHOICE.name
    return False


def _require_own_origin(scope: asgi.Scope, links: Links) -> None:
    origin, base = dict(scope["headers"]).get(b"origin"), urlsplit(links.base)
    if origin is not None and origin.lower() != f"{base.scheme}://{base.netloc}".encode():
        raise OriginNotAllowed("pages of another origin may not call this server")


@dataclass(frozen=True)
class _InProcess:
    """The tools' `Service`, for one request."""

    runtime: Runtime
    links: Links

    async def show(self, request: ShowRequest) -> ShowView:
        return await self.runtime.shows.create(request, self.links)

    async def ask(self, request: PickRequest) -> PickView:
        return await self.runtime.picks.create(request, self.links)

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        return await self.runtime.picks.get(pick_id, self.links, seconds)

    async def read_image(self, image_id: str, region: str | None) -> ModelRendition:
        image = await self.runtime.intake.find(image_id)
        return await self.runtime.delivery.for_model(
            image, Region.parse(region) if region else None
        )

    async def present(self, url: str) -> bool:
        return False
