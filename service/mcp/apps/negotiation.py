"""Telling the clients that declared MCP Apps from the others, which must see nothing of it.

In revision 2026-07-28 every request carries the client's capabilities. In 2025-11-25 only
`initialize` does, so over `/mcp` the session's id records the declaration.
"""

from typing import Any

from mcp import MCPError, types
from mcp.server.apps import APP_MIME_TYPE, EXTENSION_ID, client_supports_apps
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

from picledger.mcp import sessions, tasks


def server_extensions() -> dict[str, dict[str, Any]]:
    return {EXTENSION_ID: {}}


def is_declared_by(capabilities: object) -> bool:
    """Return whether the capabilities in an `initialize`, not yet validated, declare MCP Apps."""
    match capabilities:
        case {"extensions": dict(extensions)}:
            match extensions.get(EXTENSION_ID):
                case {"mimeTypes": list(mime_types)}:
                    return APP_MIME_TYPE in mime_types
    return False


def is_declared(context: ServerRequestContext[Any, Any]) -> bool:
    if context.method == "initialize":
        return is_declared_by((context.params or {}).get("capabilities"))
    if context.session.client_capabilities is None and context.request is not None:
        return sessions.has_apps(context)
    return client_supports_apps(context)


async def hide_from_other_clients(
    ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    """Keep resources from the clients that did not declare MCP Apps. This is middleware.

    A client that hears of resources gives its model more tools, to read them.
    """
    if is_declared(ctx):
        return await call_next(ctx)
    if ctx.method.startswith("resources/"):
        raise MCPError(code=types.METHOD_NOT_FOUND, message="Method not found", data=ctx.method)
    result = await call_next(ctx)
    if isinstance(result, dict) and ctx.method in ("initialize", "server/discover"):
        capabilities = result["capabilities"]
        capabilities.pop("resources", None)
        capabilities.pop("extensions", None)
        if tasks.is_declared(ctx):
            capabilities["extensions"] = {tasks.EXTENSION_ID: {}}
    return result
