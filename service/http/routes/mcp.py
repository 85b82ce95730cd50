"""`/mcp`: the SDK's transport, behind our token, our origin check and our body limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import msgspec
from litestar import asgi as asgi_route
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from service import limits
from service.caller import Caller
from service.concurrency.spool import UNCHARGED_BYTES, Bytes
from service.errors import MethodNotAllowed, OriginNotAllowed, TooLarge
from service.finding import operations as finding
from service.http import asgi, auth, bodies, cookies
from service.images.intake import Body
from service.mcp import server
from service.mcp.apps import negotiation
from service.mcp.service import FilePart
from service.runtime import Runtime
from service.schemas import large_json, parsing
from service.schemas.finding import ImagePage, Search
from service.schemas.images import ModelRendition, Region
from service.schemas.picks import AnswerRequest, PickRequest, PickView
from service.schemas.shows import ShowRequest, ShowView
from service.schemas.tools import WAIT_FOR_CHOICE

# Keys of the scope, by which a tool call gets at its request.
_SERVICE, _LONG_STRINGS = "picledger.service", "picledger.long_strings"


class McpTransport:
    """Stateless, so that any replica can answer any request."""

    def __init__(self, runtime: Runtime, memory: bodies.BodyMemory) -> None:
        self._runtime, self._memory = runtime, memory
        tools = server.build(_service_for, _whole_arguments)
        options: dict[str, Any] = {"stateless": True, "max_request_body_size": limits.REQUEST_BYTES}
        # Only an event stream can carry progress, but clients cap an event at less than an image.
        self._streaming = StreamableHTTPSessionManager(tools, **options)
        self._plain = StreamableHTTPSessionManager(tools, json_response=True, **options)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._streaming.run(), self._plain.run():
            yield

    def route(self) -> ASGIRouteHandler:
        @asgi_route("/mcp", guards=[_origin_guard, auth.user_guard], copy_scope=False)
        async def mcp(scope: Scope, receive: Receive, send: Send) -> None:
            caller = auth.caller_of(auth.Connection(scope))
            await self._handle(caller, *cast(asgi.Call, (scope, receive, send)))

        return mcp

    async def _handle(
        self, caller: Caller, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        if scope["method"] != "POST":  # there is nothing to stream unasked, and no session to end
            raise MethodNotAllowed("POST")
        with self._runtime.spooler.new() as spool:
            await bodies.receive_into(spool, scope, receive, limits.REQUEST_BYTES)
            async with AsyncExitStack() as reservation:
                await reservation.enter_async_context(self._memory.reserve(spool))
                body, strings = await asyncio.to_thread(_without_long_strings, await spool.read())
                spool.close()
                unread = [{"type": "http.request", "body": body}]

                async def replay() -> asgi.Message:
                    return unread.pop() if unread else await receive()

                method, params = _method_and_params(body)
                is_wait = params.name == WAIT_FOR_CHOICE.name
                transport = self._streaming if is_wait else self._plain
                if method == "initialize" and negotiation.is_declared_by(params.capabilities):
                    send = partial(_with_session_id, send)
                service = _InProcess(self._runtime, caller, Body(reservation.aclose))
                ours = {_SERVICE: service, _LONG_STRINGS: strings}
                await transport.handle_request({**scope, **ours}, replay, send)


def _service_for(context: server.Context) -> "_InProcess":
    return cast(_InProcess, cast(Any, context.request).scope[_SERVICE])


def _without_long_strings(body: Bytes) -> tuple[bytes, dict[str, str]]:
    """The SDK parses on the event loop and keeps what it parsed, so it does not get the images."""
    if len(body) <= UNCHARGED_BYTES:
        return parsing.fix_surrogates(body), {}
    with parsing.syntax_errors():
        outline, strings = large_json.split(body, parsing.parse, limits.MCP_JSON_BYTES)
    if sum(map(outline.count, b"[{,")) > limits.MCP_JSON_MARKS:
        raise TooLarge(f"the body has over {limits.MCP_JSON_MARKS:,} commas and opening brackets")
    return parsing.fix_surrogates(outline), strings


def _whole_arguments(context: server.Context, arguments: object) -> object:
    strings = cast(Any, context.request).scope[_LONG_STRINGS]
    whole = large_json.join(arguments, strings)
    strings.clear()  # so that spooling the images frees them
    return whole


class _Parameters(msgspec.Struct):
    name: str = ""
    capabilities: object = None


class _Message(msgspec.Struct):
    method: str
    params: _Parameters


def _method_and_params(body: bytes) -> tuple[str, _Parameters]:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        message = msgspec.json.decode(body, type=_Message)
        return message.method, message.params
    return "", _Parameters()


async def _with_session_id(send: asgi.Send, message: asgi.Message) -> None:
    if message["type"] == "http.response.start":
        header = negotiation.SESSION_HEADER.encode(), negotiation.new_session_id().encode()
        message["headers"] = [*message["headers"], header]
    await send(message)


async def _origin_guard(connection: auth.Connection, _: object) -> None:
    origin, links = connection.headers.get("origin"), auth.caller_of(connection).links
    if origin is not None and origin.lower() != cookies.origin_of(links):
        raise OriginNotAllowed("pages of another origin may not call this server")


@dataclass(frozen=True)
class _InProcess:
    """The tools' `Service`, for one request."""

    runtime: Runtime
    caller: Caller
    body: Body

    async def show(self, request: ShowRequest) -> ShowView:
        return await self.runtime.shows.create(self.caller, request, self.body)

    async def get_show(self, show_id: str) -> ShowView:
        return await self.runtime.shows.get(self.caller, show_id)

    async def ask(self, request: PickRequest) -> PickView:
        return await self.runtime.picks.create(self.caller, request, self.body)

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        return await self.runtime.picks.get(self.caller, pick_id, seconds)

    async def answer(self, pick_id: str, request: AnswerRequest) -> PickView:
        return await self.runtime.picks.answer(self.caller, pick_id, request, self.body)

    async def cancel(self, pick_id: str) -> PickView:
        return await self.runtime.picks.cancel(self.caller, pick_id)

    async def read_image(
        self, id_or_link: str, region: str | None, max_bytes: int | None = None
    ) -> ModelRendition:
        part = Region.parse(region) if region else None
        _, rendition = await self.runtime.images.for_model(self.caller, id_or_link, part, max_bytes)
        return rendition

    async def read_part(self, image_id: str, thumbnail: bool, start: int, stop: int) -> FilePart:
        delivery, renditions = self.runtime.delivery, self.runtime.renditions
        async with self.runtime.images.reading(self.caller, image_id) as image:
            file = await (renditions.thumbnail if thumbnail else delivery.original)(image)
            if file.data is not None:
                return FilePart(file.data[start:stop], file.media_type, file.size)
            pieces = [piece async for piece in delivery.stream(file, start, min(stop, file.size))]
            return FilePart(b"".join(pieces), file.media_type, file.size)

    async def list_images(self, search: Search) -> ImagePage:
        return await finding.list_images(self.caller, self.runtime.store.ledger, search)
