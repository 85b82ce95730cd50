"""The command `mcp`."""

import asyncio

import click

from service.cli import options


@click.command()
@options.home
def mcp() -> None:
    """Serve the tools over MCP on standard input and output."""
    from service.mcp import stdio

    asyncio.run(stdio.serve(options.settings()))
