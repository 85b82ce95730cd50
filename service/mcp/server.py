"""The tools as an MCP server.

This is the SDK's low-level server: the high-level one derives schemas from function signatures,
and ours come from the types that HTTP and dsh use.
"""

from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from service import __version__
from service.errors import Failure, InvalidRequest, explain, quoted
from service.mcp.tools import Service, Tools
from service.schemas import parsing, tools
from storage.errors import StoreError

Context = ServerRequestContext[Any, Any]

_TOOLS = {
    tool.name: tool
    for tool in (
        tools.SHOW_IMAGES,
        tools.ASK_USER_CHOICE,
        tools.WAIT_FOR_CHOICE,
        tools.READ_IMAGE,
        tools.FIND_IMAGES,
    )
}
_READ_ONLY = (tools.WAIT_FOR_CHOICE, tools.READ_IMAGE, tools.FIND_IMAGES)


def build(
    service_for: Callable[[Context], Service],
    whole_arguments: Callable[[Context, object], object] = lambda _, arguments: arguments,
    session_id: str | None = None,
) -> Server[Any]:
    """`whole_arguments` puts back anything that the transport left out of a call's arguments."""

    async def list_tools(_: Context, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*map(_describe, _TOOLS.values())])

    async def call_tool(
        context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async def report_progress(seconds: float) -> None:
            await context.session.report_progress(seconds, message="Waiting for the person")

        try:
            if call.name not in _TOOLS:
                raise InvalidRequest(
                    f"there is no tool {quoted(call.name)}; use {', '.join(_TOOLS)}"
                )
            schema = _TOOLS[call.name].arguments
            arguments = parsing.convert(whole_arguments(context, call.arguments or {}), schema)
            run = getattr(Tools(service_for(context), report_progress, session_id), call.name)
            return types.CallToolResult(content=await run(arguments))
        except (Failure, StoreError) as error:
            return types.CallToolResult(
                content=[types.TextContent(text=explain(error))], is_error=True
            )

    return Server(
        "picledger",
        version=__version__,
        instructions="Shows the person images, asks them to choose among images, and lets you "
        "look again at an image that a placeholder stands for.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _describe(tool: tools.Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool in _READ_ONLY, destructive_hint=False
        ),
    )
