"""Which tools a client is offered, and the path of a call from its arguments to its result."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext

from picledger.client.api import Client
from picledger.errors import Failure, InvalidRequest, NotFound, explain, quoted
from picledger.mcp import saving, sessions, tasks
from picledger.mcp.apps import negotiation
from picledger.mcp.apps import tools as view_tools
from picledger.mcp.apps.view import View
from picledger.mcp.browser import Browser
from picledger.mcp.inbox import InboxReader
from picledger.mcp.open_picks import OpenPicks
from picledger.mcp.service import Service
from picledger.mcp.tools import Say, Tools
from picledger.schemas import arguments, tools
from picledger.storage.errors import StoreError

Context = ServerRequestContext[Any, Any]

_START_SECONDS = 20
_REPEAT_SECONDS = 5

_READ_ONLY = (tools.WAIT_FOR_CHOICE, tools.READ_IMAGE, tools.FIND_IMAGES, tools.READ_INBOX)
_WITH_VIEW = (tools.SHOW_IMAGES_IN_CHAT, tools.ASK_USER_CHOICE)


@dataclass(frozen=True)
class Local:
    """The things that the tools have only when they run on the person's own machine."""

    session_name: Callable[[Context], str]
    browser: Browser
    client: Client
    starting: asyncio.Task[None]
    """This task ends when the service has started, or has failed to."""
    long_wait: float | None = None
    """How many seconds `wait_for_choice` may wait, if the client was set up to allow more."""


class Handlers:
    """Lists and calls the tools, for either transport."""

    def __init__(
        self,
        service_for: Callable[[Context], Service],
        whole_arguments: Callable[[Context, object], object] = lambda _, given: given,
        local: Local | None = None,
    ) -> None:
        """Set up the handlers. `whole_arguments` restores what the transport cut out of a call."""
        self._service_for, self._whole_arguments, self._local = service_for, whole_arguments, local
        self._open_picks = OpenPicks()
        self.view = View()

    async def list_tools(self, context: Context) -> types.ListToolsResult:
        if self._local:
            # A client's first request to its model follows this answer, and may go to our proxy.
            await asyncio.wait([self._local.starting], timeout=_START_SECONDS)
        in_chat = negotiation.is_declared(context)
        offered = self._offered(in_chat).values()
        return types.ListToolsResult(tools=[self._describe(tool, in_chat) for tool in offered])

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult | tasks.Task:
        in_chat = negotiation.is_declared(context)
        tool = self._offered(in_chat).get(call.name)
        try:
            if tool is None:
                names = ", ".join(self._offered(in_chat=False))
                raise InvalidRequest(f"there is no tool {quoted(call.name)}; use {names}")
            async with _reporting(context.session.report_progress) as say:
                if self._local and tool is tools.SAVE_IMAGES:
                    roots = await saving.ask_for_roots(context.session, call)
                    if isinstance(roots, types.InputRequiredResult):
                        return roots
                    run: Any = partial(saving.save_images, self._local.client, roots)
                else:
                    run = getattr(self._implementer(tool, context, say), tool.name)
                given = await asyncio.to_thread(self._read, context, call.arguments, tool)
                if isinstance(blocks := await run(given), dict):
                    return blocks
                result = types.CallToolResult(content=blocks)
        except (Failure, StoreError) as error:
            text = view_tools.explain(error) if tool in view_tools.ALL else explain(error)
            result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        if tool not in view_tools.ALL:
            result.content += await self._inbox(context).notice()
        return result

    async def get_task(self, context: Context, task_id: str) -> tasks.Task:
        try:
            async with _reporting(context.session.report_progress) as say:
                return await self._tools(context, say).get_task(task_id)
        except NotFound:
            raise MCPError(code=types.INVALID_PARAMS, message="There is no such task") from None
        except (Failure, StoreError) as error:
            raise MCPError(code=types.INTERNAL_ERROR, message=explain(error)) from None

    def _offered(self, in_chat: bool) -> dict[str, tools.Tool]:
        every = [
            *(_WITH_VIEW if in_chat else (tools.SHOW_IMAGES, tools.ASK_USER_CHOICE)),
            *_READ_ONLY,
            *([tools.SAVE_IMAGES] if self._local else []),
            *(view_tools.ALL if in_chat else []),
        ]
        return {tool.name: tool for tool in every}

    def _read(self, context: Context, given: object, tool: tools.Tool) -> object:
        whole = self._whole_arguments(context, given or {})
        return arguments.read(whole, tool.arguments)

    def _implementer(self, tool: tools.Tool, context: Context, say: Say) -> object:
        """Return the object that has a method of the tool's name."""
        if tool in view_tools.ALL:
            return view_tools.ViewTools(self._service_for(context), self._open_picks)
        return self._inbox(context) if tool is tools.READ_INBOX else self._tools(context, say)

    def _inbox(self, context: Context) -> InboxReader:
        return InboxReader(self._service_for(context), self._session_name(context))

    def _session_name(self, context: Context) -> str | None:
        return (self._local.session_name if self._local else sessions.name_over_http)(context)

    def _tools(self, context: Context, say: Say) -> Tools:
        local = self._local
        return Tools(
            self._service_for(context),
            say,
            self._open_picks,
            session_id=self._session_name(context),
            browser=local.browser if local else None,
            in_chat=negotiation.is_declared(context),
            began=asyncio.get_running_loop().time(),
            long_wait=local.long_wait if local else None,
            takes_tasks=tasks.is_declared(context),
        )

    def _describe(self, tool: tools.Tool, in_chat: bool) -> types.Tool:
        meta: dict[str, Any] | None = None
        if in_chat and tool in _WITH_VIEW:
            meta = {"ui": {"resourceUri": self.view.uri, "visibility": ["model"]}}
        elif tool in view_tools.ALL:
            meta = {"ui": {"visibility": ["app"]}}
        is_read_only = tool in (*_READ_ONLY, view_tools.READ)
        return types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.schema,
            annotations=types.ToolAnnotations(read_only_hint=is_read_only, destructive_hint=False),
            _meta=meta,
        )


@asynccontextmanager
async def _reporting(send: Callable[[float, None, str], Awaitable[None]]) -> AsyncIterator[Say]:
    """Yield a function that sends a progress message, which may be all that the person sees.

    The latest message is repeated until the block ends, which keeps a client from giving up.
    """
    steps, latest = count(1), "Working"

    async def say(message: str) -> None:
        nonlocal latest
        latest = message
        await send(next(steps), None, message)

    async def repeat() -> None:
        while True:
            await asyncio.sleep(_REPEAT_SECONDS)
            await say(latest)

    repeating = asyncio.create_task(repeat())
    try:
        yield say
    finally:
        repeating.cancel()
