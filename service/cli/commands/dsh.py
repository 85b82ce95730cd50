"""The command `dsh`."""

import asyncio
import shutil
import sys

import click
import msgspec

from picledger.cli import options
from picledger.cli.output import printable
from picledger.dsh import calls
from picledger.dsh.profile import Profile, create_profile, dsh_home, require_recent
from picledger.errors import Failure


def _profile_named(_: click.Context, __: click.Parameter, name: str) -> Profile:
    return Profile(dsh_home(), name)


_profile = click.option(
    "--profile",
    default="web",
    show_default=True,
    metavar="NAME",
    callback=_profile_named,
    help="The profile, under DSH_HOME.",
)


@click.group()
@options.home
def dsh() -> None:
    """Connect DeepSeek Harness."""


@dsh.command()
@_profile
@click.option("--dsh", "executable", metavar="PATH", help="The dsh program, if it is not on PATH.")
@options.home
def install(profile: Profile, executable: str | None) -> None:
    """Add the bridge plugin to a dsh profile, or bring it up to date."""
    home = options.settings().home
    profile.require_no_old_plugin()
    if executable := executable or shutil.which("dsh"):
        require_recent(executable, profile)
        if not profile.exists():
            create_profile(executable, profile)
    elif profile.exists():
        click.echo("dsh is not on PATH, so its version is unchecked; 0.2.1 is needed.", err=True)
    else:
        raise Failure(f"there is no {profile.folder}; start dsh once, set DSH_HOME, or give --dsh")
    profile.install(home)
    click.echo(printable(f"Installed in {profile.folder}, for the home {home}. Restart dsh."))


@dsh.command()
@_profile
def uninstall(profile: Profile) -> None:
    """Remove the bridge plugin. Stored images and your image-once settings stay."""
    done = "Removed from {}. Restart dsh." if profile.uninstall() else "It is not installed in {}."
    click.echo(printable(done.format(profile.folder)))


@dsh.command(hidden=True)
@click.argument("name", type=click.Choice(calls.NAMES))
def call(name: str) -> None:
    """Run one call of the bridge plugin, with JSON on standard input and output."""
    answer = asyncio.run(calls.call(options.settings(), name, sys.stdin.buffer.read()))
    click.echo(msgspec.json.encode(answer))
