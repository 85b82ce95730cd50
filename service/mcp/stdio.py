"""MCP over standard input and output, as a client of the service."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from datetime import datetime
from pathlib import Path
from typing import Any, cast

import anyio
from mcp.server.stdio import stdio_server

from service.client.api import Client
from service.config.settings import Settings
from service.errors import Failure
from service.mcp import server
from service.schemas import parsing
from storage.errors import StoreError


async def serve(settings: Settings, open_all: bool) -> None:
    client = Client(settings)
    starting = asyncio.create_task(_start_server(client))
    tools = server.build(lambda _: client, session_id=_session_name())
    async with stdio_server(cast(Any, _fixed_lines())) as (requests, answers):
        await tools.run(requests, answers, tools.create_initialization_options())
    await starting


def _session_name() -> str:
    """MCP does not tell a server which conversation it is in, but each has a process of its own."""
    folder = os.fsencode(Path.cwd().name).decode(errors="replace")
    return f"{folder} {datetime.now().astimezone():%Y-%m-%d %H:%M:%S}".strip()


async def _fixed_lines() -> AsyncIterator[str]:
    async for line in anyio.wrap_file(sys.stdin.buffer):
        yield str(parsing.fix_surrogates(line), errors="replace")


async def _start_server(client: Client) -> None:
    """Start the service now, so that links in old messages work before any tool is called."""
    try:
        await client.address()
    except (Failure, StoreError) as error:  # each tool call tries again, and tells the model
        print(f"picledger: {error}", file=sys.stderr)
