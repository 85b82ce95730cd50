"""The official MCP client, driven from a synchronous test."""

import json
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.service import PICLEDGER

REVISIONS = {"2026-07-28": "auto", "2025-11-25": "legacy"}


class Agent:
    """An MCP client that runs on a thread of its own, so that a call can be left waiting."""

    def __init__(self, portal, client):
        self._portal, self.client = portal, client
        self.progress = []

    def run(self, method, *args):
        return self._portal.call(getattr(self.client, method), *args)

    def tools(self):
        return {tool.name: tool for tool in self.run("list_tools").tools}

    def start(self, tool, **arguments):
        """Start a call, and return a future of its result."""

        async def note(progress, total, message):
            self.progress.append(message)

        call = partial(self.client.call_tool, tool, arguments, progress_callback=note)
        return self._portal.start_task_soon(call)

    def result(self, tool, **arguments):
        return self.start(tool, **arguments).result()

    def call(self, tool, **arguments):
        return json_of(self.result(tool, **arguments))

    def refusal(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error
        return result.content[0].text


def json_of(result):
    assert not result.is_error, result.content
    assert result.structured_content is None
    return json.loads(result.content[0].text)


@contextmanager
def _agent(connection):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:
        yield Agent(portal, client)


def over_stdio(home, *flags, env=None, cwd=None, **options):
    launch = StdioServerParameters(
        command=PICLEDGER, args=["mcp", *flags], env=home.env() | (env or {}), cwd=cwd or home.work
    )
    return _agent(Client(launch, **options))


def over_http(url, headers, **options):
    @asynccontextmanager
    async def connection():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
        ):
            yield client

    return _agent(connection())


def connect(server, transport, revision, **options):
    if transport == "stdio":
        return over_stdio(server.home, mode=REVISIONS[revision], **options)
    return over_http(server.url, server.auth, mode=REVISIONS[revision], **options)
