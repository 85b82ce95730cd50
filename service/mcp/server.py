"""The tools as an MCP server.

This is the SDK's low-level server: the high-level one derives schemas from function signatures,
and ours come from the types that HTTP and dsh use.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from mcp import types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server

from service import __version__
from service.errors import Failure, InvalidRequest, explain, quoted
from service.mcp import arguments, progress
from service.mcp.apps import negotiation
from service.mcp.apps import tools as view_tools
from service.mcp.apps.view import View
from service.mcp.browser import Browser
from service.mcp.open_picks import OpenPicks
from service.mcp.service import Service
from service.mcp.tools import Tools
from service.schemas import tools
from storage.errors import StoreError

Context = ServerRequestContext[Any, Any]

_READ_ONLY = (tools.WAIT_FOR_CHOICE, tools.READ_IMAGE, tools.FIND_IMAGES, view_tools.READ)
_FOR_EVERY_CLIENT = (tools.WAIT_FOR_CHOICE, tools.READ_IMAGE, tools.FIND_IMAGES)
_DRAWN = (tools.SHOW_IMAGES_IN_CHAT, tools.ASK_USER_CHOICE)


@dataclass(frozen=True)
class Local:
    """What only a server on the person's own machine has."""

    session_id: str
    browser: Browser
    save_images: Callable[[tools.SaveArguments], Awaitable[list[types.ContentBlock]]]


def build(
    service_for: Callable[[Context], Service],
    whole_arguments: Callable[[Context, object], object] = lambda _, given: given,
    local: Local | None = None,
) -> Server[Any]:
    """`whole_arguments` puts back anything that the transport left out of a call's arguments."""
    view, open_picks = View(), OpenPicks()

    def offered(in_chat: bool) -> dict[str, tools.Tool]:
        every = [
            *(_DRAWN if in_chat else (tools.SHOW_IMAGES, tools.ASK_USER_CHOICE)),
            *_FOR_EVERY_CLIENT,
            *([tools.SAVE_IMAGES] if local else []),
            *(view_tools.ALL if in_chat else []),
        ]
        return {tool.name: tool for tool in every}

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        in_chat = negotiation.is_declared(context)
        described = [
            _describe(tool, view if in_chat else None) for tool in offered(in_chat).values()
        ]
        return types.ListToolsResult(tools=described)

    async def call_tool(
        context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        began, in_chat = asyncio.get_running_loop().time(), negotiation.is_declared(context)
        tool, service = offered(in_chat).get(call.name), service_for(context)
        try:
            if tool is None:
                names = ", ".join(offered(in_chat=False))
                raise InvalidRequest(f"there is no tool {quoted(call.name)}; use {names}")
            given = await asyncio.to_thread(
                lambda: arguments.read(
                    whole_arguments(context, call.arguments or {}), tool.arguments
                )
            )
            async with progress.reporting(context.session.report_progress) as say:
                session_id = local.session_id if local else None
                browser = local.browser if local and not in_chat else None
                owner: object = Tools(service, say, open_picks, session_id, browser, in_chat, began)
                if tool in view_tools.ALL:
                    owner = view_tools.ViewTools(service, open_picks)
                elif tool is tools.SAVE_IMAGES:
                    owner = local
                return types.CallToolResult(content=await getattr(owner, tool.name)(given))
        except (Failure, StoreError) as error:
            text = view_tools.explain(error) if tool in view_tools.ALL else explain(error)
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)

    server = Server(
        "picledger",
        version=__version__,
        instructions="Shows the person images, asks them to choose among images, and lets you "
        "look again at an image that a placeholder stands for.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=view.list_resources,
        on_read_resource=view.read_resource,
    )
    server.extensions = negotiation.server_extensions()
    server.middleware += [negotiation.hide_from_other_clients, _unpack_arguments]
    return server


async def _unpack_arguments(ctx: Context, call_next: CallNext) -> HandlerResult:
    """The SDK refuses a call whose arguments are all in one string, before a tool can read it."""
    params = ctx.params or {}
    if ctx.method == "tools/call" and isinstance(params.get("arguments"), str):
        packed = {arguments.PACKED: params["arguments"]}
        ctx = replace(ctx, params={**params, "arguments": packed})
    return await call_next(ctx)


def _describe(tool: tools.Tool, view: View | None) -> types.Tool:
    meta: dict[str, Any] | None = None
    if view and tool in _DRAWN:
        meta = {"ui": {"resourceUri": view.uri, "visibility": ["model"]}}
    elif tool in view_tools.ALL:
        meta = {"ui": {"visibility": ["app"]}}
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool in _READ_ONLY, destructive_hint=False
        ),
        _meta=meta,
    )
