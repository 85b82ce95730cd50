"""`upstreams`."""

from collections.abc import Sequence
from typing import Literal

import click

from service.cli import options, terminal
from service.cli.output import print_json, printable
from service.config import instance, stores
from service.config.settings import Settings
from service.errors import Failure, quoted
from service.links import Links, format_base, parse_base
from service.proxy.upstreams import NAME, view
from storage.tables import upstreams as ledger
from storage.tables.upstreams import Upstream


@click.group(invoke_without_command=True)
@options.as_json
@options.home
@click.pass_context
def upstreams(context: click.Context, as_json: bool) -> None:
    """List the LLM proxy's upstreams, with the base URL to give a client, or edit them."""
    if context.invoked_subcommand is None:
        settings = options.settings()
        with stores.existing(settings) as store:
            _print(settings, store.ledger.read(ledger.read_all), as_json)


@upstreams.command()
@click.argument("name")
@click.argument("url")
@click.option(
    "--read-image",
    type=click.Choice(["auto", "present", "absent"]),
    default="auto",
    show_default=True,
    help="auto: replace images only if a request shows our read_image. present: trust that it is "
    "there. absent: replace them although the model cannot look again.",
)
@options.as_json
@options.home
def add(
    name: str, url: str, read_image: Literal["auto", "present", "absent"], as_json: bool
) -> None:
    """Add or replace an upstream. URL is the base URL that the client uses today."""
    if not NAME.fullmatch(name):
        raise click.BadParameter(
            "Use up to 64 letters, digits, dots and dashes.", param_hint="NAME"
        )
    try:
        upstream = Upstream(name, parse_base(url.strip()), read_image)
    except ValueError as error:
        raise click.BadParameter(printable(str(error)), param_hint="URL") from error
    settings = options.settings()
    with stores.existing(settings) as store:
        store.ledger.write(ledger.put, upstream)
    _print(settings, [upstream], as_json)


@upstreams.command()
@click.argument("name", type=options.TEXT)
@options.home
def rm(name: str) -> None:
    """Remove an upstream. Its base URL stops working at once."""
    settings = options.settings()
    with stores.existing(settings) as store:
        if not store.ledger.write(ledger.remove, name):
            raise Failure(f"the home {settings.home} has no upstream {quoted(name)}")
    terminal.name_home(settings.home)
    terminal.say(f"Removed {name}.")


def _print(settings: Settings, listed: Sequence[Upstream], as_json: bool) -> None:
    record = instance.running(settings.home)
    own = format_base("http", settings.host, instance.last_port(settings.home) or settings.port)
    links = Links(settings.public_url or (record and record.url) or own)
    views = [view(upstream, settings, links) for upstream in listed]
    terminal.name_home(settings.home, aside=as_json)
    if as_json:
        print_json(views)
        return
    for one in views:
        terminal.say(f"{one.name}: {one.url} (read_image: {one.read_image})")
        terminal.say(f"  base URL for clients: {one.base_url}")
    if not views:
        terminal.say("No upstreams. `picledger upstreams add NAME URL` adds one.")
