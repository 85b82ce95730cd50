"""Options that several commands share, and the settings that follow from them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from service import links
from service.cli.output import printable
from service.config import units

if TYPE_CHECKING:
    from service.config.settings import Settings

T = TypeVar("T")

_HOME = "picledger.home"


class Parsed(click.ParamType[T]):
    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> T:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(printable(str(error)), param, ctx)


DURATION = Parsed("duration", units.parse_duration)
LIFETIME = Parsed("duration", units.parse_lifetime)
SIZE = Parsed("size", units.parse_size)
LINK = Parsed("link", links.parse_pasted)
TEXT = Parsed("text", lambda text: os.fsencode(text).decode(errors="replace"))


def _remember_home(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta[_HOME] = value


home = click.option(
    "--home",
    metavar="DIR",
    expose_value=False,
    callback=_remember_home,
    help="The folder that holds the store, the token and config.toml.",
)
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def settings(**flags: object) -> "Settings":
    from service.config.settings import load

    return load(home=click.get_current_context().meta.get(_HOME), **flags)


def home_folder() -> Path:
    """For commands that must work while another setting is broken."""
    from service.config.settings import locate_home

    return locate_home(home=click.get_current_context().meta.get(_HOME))
