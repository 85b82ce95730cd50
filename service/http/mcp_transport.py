"""The MCP SDK's HTTP transport, within our body limits."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, cast

import msgspec
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import CLIENT_INFO_META_KEY

from picledger import limits
from picledger.caller import Caller
from picledger.concurrency.memory import BodyMemory
from picledger.concurrency.spool import UNCHARGED_BYTES, Bytes
from picledger.errors import TooLarge
from picledger.http import asgi, bodies
from picledger.http.mcp_service import InProcess
from picledger.images.inputs import Body
from picledger.mcp import server, sessions
from picledger.mcp.apps import negotiation
from picledger.mcp.handlers import Handlers
from picledger.runtime import Runtime
from picledger.schemas import large_json, parsing
from picledger.schemas.tools import WAIT_FOR_CHOICE

# A tool call gets at its request through these keys of the ASGI scope.
_SERVICE, _LONG_STRINGS = "picledger.service", "picledger.long_strings"


class SdkTransport:
    """Passes requests to the SDK, and keeps no session, so that any replica can answer any."""

    def __init__(self, runtime: Runtime, memory: BodyMemory) -> None:
        self._runtime, self._memory = runtime, memory
        self._waits: dict[tuple[str, bytes, str], _Call] = {}
        """The calls that wait are keyed by their user, their session and their request's id."""
        handlers = Handlers(_service_for, _whole_arguments)

        async def ready() -> Handlers:
            return handlers

        tools = server.build(ready)
        options: dict[str, Any] = {"stateless": True, "max_request_body_size": limits.REQUEST_BYTES}
        # Only an event stream can carry progress, but clients cap an event at less than an image.
        self._streaming = StreamableHTTPSessionManager(tools, **options)
        self._plain = StreamableHTTPSessionManager(tools, json_response=True, **options)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._streaming.run(), self._plain.run():
            yield

    async def handle(
        self, caller: Caller, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        with self._runtime.spooler.new() as spool:
            await bodies.receive_into(spool, scope, receive, limits.REQUEST_BYTES)
            async with AsyncExitStack() as reservation:
                await reservation.enter_async_context(self._memory.reserve(spool))
                body, strings = await asyncio.to_thread(_without_long_strings, await spool.read())
                spool.close()
                message = _outline(body)
                method, params = message.method, message.params
                is_wait = params.name == WAIT_FOR_CHOICE.name
                transport = self._streaming if is_wait else self._plain
                if method == "initialize":
                    has_apps = negotiation.is_declared_by(params.capabilities)
                    session_id = sessions.new_id(params.client_info.name, has_apps)
                    send = partial(_with_session_id, send, session_id)
                elif params.meta:
                    caller = caller.through(params.meta.client.name)
                call = _Call(body, receive, send)
                service = InProcess(
                    self._runtime,
                    caller,
                    Body(reservation.aclose),
                    call.receive_hang_up,
                    call.stopped,
                )
                ours = {_SERVICE: service, _LONG_STRINGS: strings}
                with self._stoppable(caller, scope, message, call):
                    await transport.handle_request({**scope, **ours}, call.receive, call.send)

    @contextmanager
    def _stoppable(
        self, caller: Caller, scope: asgi.Scope, message: "_RpcMessage", call: "_Call"
    ) -> Iterator[None]:
        """Let `notifications/cancelled` stop a wait, which the stateless SDK does not do.

        Only a session's id tells one client's requests from another's.
        """
        session = dict(scope["headers"]).get(sessions.HEADER.encode(), b"")
        is_stop = message.method == "notifications/cancelled"
        key = caller.name, session, str(message.params.request_id if is_stop else message.id)
        if is_stop and key in self._waits:
            self._waits[key].stop()
        elif session and message.params.name == WAIT_FOR_CHOICE.name:
            self._waits[key] = call
        try:
            yield
        finally:
            call.stop()
            if self._waits.get(key) is call:
                del self._waits[key]


class _Call:
    """Tells a client's hang-up from the end of its request, which ASGI reports in the same way.

    A question whose images are still being stored must outlive the call that answered `pending`.
    """

    def __init__(self, body: bytes, receive: asgi.Receive, send: asgi.Send) -> None:
        self._receive, self._send, self._is_answered = receive, send, False
        self._unread = [{"type": "http.request", "body": body}]
        self.stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def stop(self) -> None:
        if not self.stopped.done():
            self.stopped.set_result(None)

    async def receive(self) -> asgi.Message:
        if self._unread:
            return self._unread.pop()
        message = await self._receive()
        self.stop()  # only a disconnection follows the body
        return message

    async def send(self, message: asgi.Message) -> None:
        self._is_answered = True
        await self._send(message)

    async def receive_hang_up(self) -> asgi.Message:
        message = await self._receive()
        if self._is_answered:
            await asyncio.Event().wait()
        return message


def _service_for(context: server.Context) -> InProcess:
    return cast(InProcess, cast(Any, context.request).scope[_SERVICE])


def _without_long_strings(body: Bytes) -> tuple[bytes, dict[str, str]]:
    """Return a body without its long strings, and those strings, keyed by their markers.

    The SDK parses on the event loop and keeps what it parsed, so it must not get the images.
    """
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


class _ClientInfo(msgspec.Struct, frozen=True):
    name: str = ""


class _Meta(msgspec.Struct, frozen=True):
    client: _ClientInfo = msgspec.field(default=_ClientInfo(), name=CLIENT_INFO_META_KEY)
    """Revision 2026-07-28 has no sessions, and names the client in each request."""


class _Parameters(msgspec.Struct, rename="camel"):
    name: str = ""
    request_id: object = None
    capabilities: object = None
    client_info: _ClientInfo = _ClientInfo()
    meta: _Meta | None = msgspec.field(default=None, name="_meta")


class _RpcMessage(msgspec.Struct):
    method: str
    params: _Parameters
    id: object = None


def _outline(body: bytes) -> _RpcMessage:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(body, type=_RpcMessage)
    return _RpcMessage("", _Parameters())


async def _with_session_id(send: asgi.Send, session_id: str, message: asgi.Message) -> None:
    if message["type"] == "http.response.start":
        header = sessions.HEADER.encode(), session_id.encode()
        message["headers"] = [*message["headers"], header]
    await send(message)
