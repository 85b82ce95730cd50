"""The commands `config` and `token`."""

from contextlib import suppress
from pathlib import Path

import click

from picledger.cli import options
from picledger.cli.output import print_json, printable
from picledger.config import config_file, home, instance, network, settings, tokens
from picledger.config.settings import BadSetting
from picledger.config.values import path as parse_path


class _Name(click.Choice[str]):
    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice).lower().replace("-", "_")


@click.group()
@options.home
def config() -> None:
    """Read and edit config.toml."""


@config.command("get")
@click.argument("name", metavar="[NAME]", type=_Name(settings.NAMES), required=False)
@options.as_json
@options.home
def get_value(name: str | None, as_json: bool) -> None:
    """Print a setting as it is in force, or all of them without their secrets."""
    values = options.settings().spelled()
    if name is None:
        values |= {secret: "(hidden)" for secret in ("token", "database_url") if values[secret]}
        if proxy := values["outbound_proxy"]:
            values["outbound_proxy"] = network.without_password(proxy)
    if as_json:
        print_json(values[name] if name else values)
    elif name:
        click.echo(_spelled(values[name]))
    else:
        for key, value in values.items():
            click.echo(f"{key:<17} {_spelled(value)}".rstrip())


@config.command("set")
@click.argument(
    "name", metavar="NAME", type=_Name([name for name in settings.NAMES if name != "home"])
)
@click.argument("values", metavar="VALUE", nargs=-1, required=True, type=options.TEXT)
@options.yes
@options.home
def set_value(name: str, values: tuple[str, ...], yes: bool) -> None:
    """Check a value and save it. Lists take commas; an empty value restores the default."""
    if len(values) > 1 and name not in settings.LISTS:
        raise click.UsageError(f"{name} takes one value.")
    value = ",".join(values).strip()
    if name == "backup_dir" and value.lower() not in ("", "none"):
        with suppress(ValueError):  # the check below reports it
            value = str(parse_path(value))
    try:
        checked = settings.validate({name: (value, "the command line")}).spelled()[name]
    except BadSetting as error:
        raise click.UsageError(printable(str(error))) from error
    folder = options.home_folder()
    if checked and name in ("prune_older_than", "backup_dir"):
        from picledger.cli import standing_jobs  # it imports the store, which is slow

        if name == "backup_dir":
            standing_jobs.check_backup_dir(Path(checked))
        else:
            standing_jobs.confirm_retention(checked, yes=yes)
    config_file.update(folder, {name: checked if value else None})
    click.echo(printable(f"Saved in {config_file.path(folder)}."), err=True)
    if variable := settings.given_variables().get(name):
        click.echo(f"{variable} is set here, and overrides it.", err=True)
    if name == "port":  # a client would start it where the links in old messages lead
        click.echo("To move the server: picledger stop && picledger serve --detach", err=True)
    elif instance.running(folder) and name not in network.SETTINGS:
        click.echo("The running server reads it at its next start.", err=True)


@config.command("path")
@options.home
def print_path() -> None:
    """Print where config.toml is."""
    click.echo(config_file.path(options.home_folder()))


@click.command()
@options.home
def token() -> None:
    """Print the token that guards the API."""
    current = options.settings()
    home.require_own(current.home)
    click.echo(tokens.load(current))


def _spelled(value: object) -> str:
    """Spell a value as `config set` takes it."""
    if isinstance(value, list):
        return printable(",".join(value))
    return "" if value is None else printable(str(value))
