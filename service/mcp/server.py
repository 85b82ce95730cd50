"""The tools as an MCP server.

This is the SDK's low-level server: the high-level one derives schemas from function signatures,
and ours come from the types that HTTP and dsh use.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server

from picledger import __version__
from picledger.mcp import tasks
from picledger.mcp.apps import negotiation
from picledger.schemas import arguments

if TYPE_CHECKING:
    from picledger.mcp.handlers import Handlers

Context = ServerRequestContext[Any, Any]

_PROMPT = types.Prompt(name="inbox", description="Read the images, marks and notes that I sent.")


def build(handlers: Callable[[], Awaitable["Handlers"]]) -> Server[Any]:
    """Return the server. The handshake does not call `handlers`, so they may still be loading."""

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return await (await handlers()).list_tools(context)

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> HandlerResult:
        return await (await handlers()).call_tool(context, call)

    async def get_task(context: Context, request: tasks.TaskParams) -> tasks.Task:
        return await (await handlers()).get_task(context, request.task_id)

    async def list_resources(*_: object) -> types.ListResourcesResult:
        return (await handlers()).view.list_resources()

    async def read_resource(
        _: Context, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return (await handlers()).view.read_resource(request.uri)

    server = Server(
        "picledger",
        version=__version__,
        instructions="Shows the person images, asks them to choose, and reads what they send.",
        on_list_tools=list_tools,
        on_list_prompts=_list_prompts,
        on_get_prompt=_get_prompt,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
    )
    # The SDK's type for `on_call_tool` has no room for a task.
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    server.add_request_handler("tasks/get", tasks.TaskParams, get_task)
    for method in ("tasks/cancel", "tasks/update"):
        server.add_request_handler(method, tasks.TaskParams, tasks.acknowledge)
    server.extensions = negotiation.server_extensions() | {tasks.EXTENSION_ID: {}}
    server.middleware += [negotiation.hide_from_other_clients, _unpack_arguments]
    return server


async def _list_prompts(*_: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[_PROMPT])


async def _get_prompt(_: Context, request: types.GetPromptRequestParams) -> types.GetPromptResult:
    """Return the prompt. It reads nothing, so a client that fetches it unasked takes no item."""
    if request.name != _PROMPT.name:
        raise MCPError(code=types.INVALID_PARAMS, message="There is no such prompt")
    text = "I have sent you something with picledger. Call its tool read_inbox, and act on it."
    message = types.PromptMessage(role="user", content=types.TextContent(text=text))
    return types.GetPromptResult(messages=[message])


async def _unpack_arguments(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Wrap arguments that came as one string in an object, since the SDK would refuse them."""
    params = ctx.params or {}
    if ctx.method == "tools/call" and isinstance(params.get("arguments"), str):
        packed = {arguments.PACKED: params["arguments"]}
        ctx = replace(ctx, params={**params, "arguments": packed})
    return await call_next(ctx)
