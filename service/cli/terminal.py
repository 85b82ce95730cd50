"""Tables, progress bars and questions, for the admin commands."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import click
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

from service.cli.output import printable
from storage import clock

T = TypeVar("T")

_AGES = {"y": 365 * 86_400, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def say(text: str, *, aside: bool = False) -> None:
    """Print one line. With `aside` it goes to standard error, to keep JSON output clean."""
    click.echo(printable(text), err=aside)


def name_home(home: Path, *, aside: bool = False) -> None:
    say(f"Home: {home}", aside=aside)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that ends in `>` is right-aligned. The first column is never cut."""
    columns = [
        Column(
            header.rstrip(">"),
            justify="right" if header.endswith(">") else "left",
            no_wrap=at == 0,
            overflow="fold",
        )
        for at, header in enumerate(headers)
    ]
    grid = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        grid.add_row(
            *(f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row)
        )
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 500
    )
    console.print()
    console.print(grid)


def progress(items: Sequence[T], description: str, /) -> Iterable[T]:
    if not items or not sys.stderr.isatty():
        return items
    return track(items, description, console=Console(stderr=True), transient=True)


def can_ask() -> bool:
    return os.isatty(0)


def confirm(question: str) -> None:
    """End the command, with status 1, unless the answer is yes."""
    click.confirm(question, abort=True, err=True)


def relative(moment: int | None) -> str:
    """Such as `3h ago` or `in 2d`."""
    if moment is None:
        return "never"
    seconds = (moment - clock.now()) / 1000
    unit = next((unit for unit, length in _AGES.items() if abs(seconds) >= length), "s")
    amount = f"{abs(seconds) / _AGES[unit]:.0f}{unit}"
    return f"in {amount}" if seconds > 0 else f"{amount} ago"
