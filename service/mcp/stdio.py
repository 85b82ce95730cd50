"""MCP over standard input and output."""

import asyncio
import importlib
import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, cast

import anyio
from mcp.server.stdio import stdio_server

from picledger.config.settings import Settings
from picledger.mcp import server
from picledger.schemas import parsing

if TYPE_CHECKING:
    from picledger.mcp.handlers import Handlers


async def serve(settings: Settings, open_all: bool, long_wait: float | None) -> None:
    """Serve until the input ends.

    A client waits for the handshake at every launch, so the tools are imported meanwhile.
    """

    async def load() -> tuple["Handlers", asyncio.Task[None]]:
        await asyncio.to_thread(importlib.import_module, "picledger.mcp.local")
        from picledger.mcp import local

        return local.start(settings, open_all, long_wait)

    async def handlers() -> "Handlers":
        return (await asyncio.shield(loading))[0]

    loading, tools = asyncio.create_task(load()), server.build(handlers)
    async with stdio_server(cast(Any, _fixed_lines())) as (requests, answers):
        await tools.run(requests, answers, tools.create_initialization_options())
    _, starting = await loading
    await starting


async def _fixed_lines() -> AsyncIterator[str]:
    """Yield the input's lines, with any half of a surrogate pair replaced so that they parse."""
    async for line in anyio.wrap_file(sys.stdin.buffer):
        yield str(parsing.fix_surrogates(line), errors="replace")
