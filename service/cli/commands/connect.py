"""The commands `connect` and `disconnect`."""

import json

import click

from picledger.cli import options, terminal
from picledger.cli.output import print_json
from picledger.cli.proxy_upstreams import ReadOnlyUpstreams
from picledger.connect import operations, report, state
from picledger.connect.clients import CLIENTS, AgentClient
from picledger.connect.report import Report
from picledger.connect.state import State
from picledger.connect.upstreams import ServerUpstreams

_CLIENT = click.Choice(list(CLIENTS), case_sensitive=False)
_dry_run = click.option("--dry-run", is_flag=True, help="Say what would change; change nothing.")
_DONE = {"create": "Created", "change": "Changed", "delete": "Deleted"}


@click.command()
@click.argument("client", type=_CLIENT, required=False)
@click.option(
    "--proxy/--no-proxy",
    default=None,
    help="Send its model requests through the LLM proxy, to its present provider.",
)
@click.option(
    "--approve/--no-approve",
    default=None,
    help="Let the tools run unasked, except the one that writes files.",
)
@_dry_run
@options.as_json
@options.home
def connect(
    client: str | None, proxy: bool | None, approve: bool | None, dry_run: bool, as_json: bool
) -> None:
    """Give an agent our tools, or list the agents that are found.

    This edits the client's own configuration file. Run again, it keeps the earlier options.
    Quit Claude Desktop first, since it rewrites its file while it runs.
    """
    if client is None:
        if (proxy, approve) != (None, None):
            raise click.UsageError(f"name the client: {', '.join(CLIENTS)}")
        return _list(as_json)
    settings, kind = options.settings(), CLIENTS[client]
    can_add = not settings.url  # a team's upstreams are its admin's to add
    upstreams = (
        ReadOnlyUpstreams(settings) if dry_run else ServerUpstreams(settings, can_add=can_add)
    )
    plan = operations.plan_connect(kind, settings, upstreams, proxy, approve)
    if plan.is_stale():  # a client that is running wrote to it while the server started
        plan = operations.plan_connect(kind, settings, upstreams, proxy, approve)
    for note in upstreams.notes:
        terminal.say(note, aside=True)
    result = report.of_connect(plan, dry_run)
    if not dry_run:
        operations.connect(plan, settings.home)
    if as_json:
        return print_json(result)
    place = f"the server {settings.url}" if settings.url else f"the home {settings.home}"
    verb = "Would connect" if dry_run else "Connected"
    done = f"{verb} {kind.title} to" if result.files else f"{kind.title} is already connected to"
    return _print(result, kind, f"{done} {place}.")


@click.command()
@click.argument("client", type=_CLIENT)
@_dry_run
@options.as_json
@options.home
def disconnect(client: str, dry_run: bool, as_json: bool) -> None:
    """Put back what `connect` changed. Your own edits since then stay."""
    kind = CLIENTS[client]
    plan = operations.plan_disconnect(kind, options.home_folder())
    result = report.of_disconnect(plan, dry_run)
    if not dry_run:
        operations.disconnect(plan)
    if as_json:
        return print_json(result)
    done = f"{'Would disconnect' if dry_run else 'Disconnected'} {kind.title}."
    return _print(result, kind, done if result.files else f"Nothing to undo for {kind.title}.")


def _print(result: Report, kind: type[AgentClient], heading: str) -> None:
    terminal.say(heading)
    for file in result.files:
        verb = f"Would {file.action}" if result.dry_run else _DONE[file.action]
        terminal.say(f"{verb} {file.path}")
        for edit in file.edits if result.dry_run else ():
            value = "" if edit.value is None else f": {json.dumps(edit.value, ensure_ascii=False)}"
            terminal.say(f"  {edit.action} {edit.key}{value}")
    for note in result.notes:
        terminal.say(note)
    if result.files and not result.dry_run and not kind.rewrites_config:
        terminal.say(f"Restart {kind.title} if it is running.")


def _list(as_json: bool) -> None:
    home = options.home_folder()
    found = [one for kind in CLIENTS.values() if (one := state.read(kind(), home)).found]
    if as_json:
        return print_json(found)
    if found:
        terminal.table(["Client", "State", "File"], [(s.client, _words(s), s.file) for s in found])
    else:
        terminal.say("No client was found.")
    return terminal.say(f"`picledger connect CLIENT` connects one of {', '.join(CLIENTS)}.")


def _words(one: State) -> str:
    if not one.connected:
        return one.error or "not connected"
    extras = [one.upstream and f"proxy to {one.upstream}", one.approve and "tools approved"]
    return ", ".join(["connected", *(extra for extra in extras if extra)])
