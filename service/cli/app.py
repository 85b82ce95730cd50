"""The `picledger` command."""

import importlib
import sys

import click

from service import __version__
from service.cli import options
from service.cli.loading import importing
from service.cli.output import printable, use_utf8
from service.errors import Failure
from storage.errors import StoreError

# The module under `service.cli` that defines each command.
COMMANDS = {
    "serve": "server",
    "stop": "server",
    "show": "show",
    "ask": "ask",
    "get": "get",
    "open": "library",
    "connect": "connect",
    "disconnect": "connect",
    "doctor": "doctor",
    "ls": "inspect",
    "stats": "inspect",
    "pin": "remove",
    "unpin": "remove",
    "rm": "remove",
    "prune": "prune",
    "verify": "recovery",
    "backup": "recovery",
    "restore": "recovery",
    "users": "users",
    "audit": "users",
    "once": "once",
    "upstreams": "upstreams",
    "config": "config",
    "token": "config",
    "mcp": "mcp",
    "dsh": "dsh",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with importing():
            module = importlib.import_module(f"service.cli.{COMMANDS[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="picledger")
@options.home
def picledger() -> None:
    """The image service for AI agents."""


def main() -> None:
    use_utf8()
    try:
        # On Windows, click would expand wildcards and variables in captions and questions too.
        picledger(prog_name="picledger", windows_expand_args=False)
    except (Failure, StoreError) as error:
        click.echo(f"picledger: {printable(str(error))}", err=True)
        sys.exit(1)
