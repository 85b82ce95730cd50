"""The command `open`."""

import asyncio

import click

from picledger.cli import options
from picledger.cli.output import print_json, printable
from picledger.client import browser
from picledger.client.api import Client


@click.command("open")
@options.as_json
@options.home
def open_library(as_json: bool) -> None:
    """Open your library of images in a browser, signed in with a one-time link."""
    client = Client(options.settings())
    link = asyncio.run(client.sign_in_link())
    is_opened = asyncio.run(client.present(link.url))
    browser.print_hint(link.url)
    if as_json:
        print_json({"url": link.url, "expiresAt": link.expires_at, "opened": is_opened})
        return
    lead = "Opened your library. If no page came up, use" if is_opened else "For your library, open"
    until = f"{link.expires_at.astimezone():%H:%M}"
    click.echo(f"{lead} this link. It works once, until {until}.", err=True)
    click.echo(printable(link.url))
