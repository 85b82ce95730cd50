"""Options and arguments that several commands share, and the settings that follow from them."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
from msgspec import UNSET, UnsetType

from picledger import limits, links
from picledger.cli.output import printable
from picledger.config import units
from picledger.errors import quoted
from picledger.platform import desktop, paths

if TYPE_CHECKING:
    from picledger.config.settings import Settings

T = TypeVar("T")

ROWS = 50
"""The number of rows that a list has if the person gives no --limit."""

_HOME = "picledger.home"
_STANDARD_INPUT = "-"


class Parsed(click.ParamType[T]):
    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> T:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(printable(str(error)), param, ctx)


def _moment(text: str) -> str:
    """Return an age as it is, or a time in ISO form, in the user's zone unless it names one."""
    with suppress(ValueError):
        units.parse_duration(text)
        return text
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(text.strip()).astimezone().isoformat()
    raise ValueError(f"{quoted(text)} is neither a date such as 2027-01-31, nor an age such as 7d")


def setting(text: str | None, kind: Parsed[T], flag: str) -> T | UnsetType | None:
    """Parse a flag that changes a setting. Return UNSET if it is absent, and None for `none`."""
    if text is None:
        return UNSET
    try:
        return None if text.strip().lower() == "none" else kind.convert(text, None, None)
    except click.BadParameter as error:
        error.param_hint = f"'{flag}'"
        raise


MOMENT = Parsed("when", _moment)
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
owner = click.option("--owner", type=TEXT, metavar="NAME", help="Only this user's.")
session = click.option(
    "--session", type=TEXT, metavar="ID", help="The conversation that this belongs to."
)
ttl = click.option("--ttl", type=LIFETIME, help="How long it lives, such as 30m.")
limit = click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help=f"The newest N.  [default: {ROWS}; all with --json]",
)


def files_named(arguments: Sequence[str]) -> tuple[tuple[str, ...], list[object]]:
    """Return the names with wildcards expanded, and the same with standard input's bytes for -."""
    names = tuple(one for argument in arguments for one in paths.expand_wildcards(argument))
    piped = _read_standard_input() if _STANDARD_INPUT in names else None
    return names, [piped if name == _STANDARD_INPUT else name for name in names]


def _read_standard_input() -> bytes:
    if desktop.is_terminal(0):
        raise click.UsageError("Pipe an image into the command, or name a file in place of -.")
    return sys.stdin.buffer.read(limits.IMAGE_BYTES + 1)


def settings(**flags: object) -> "Settings":
    from picledger.config.settings import load

    return load(home=click.get_current_context().meta.get(_HOME), **flags)


def home_folder() -> Path:
    """Return the home alone, for commands that must work while another setting is broken."""
    from picledger.config.settings import locate_home

    return locate_home(home=click.get_current_context().meta.get(_HOME))
