"""Tables, progress bars and questions, for the admin commands."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from picledger.cli.output import printable
from picledger.platform import desktop

T = TypeVar("T")

_AGES = {"y": 365 * 86_400, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_BRIEF_CHARACTERS = 40
_CELLS_BESIDE_A_LINK = 100


def say(text: str, *, aside: bool = False) -> None:
    """Print one line. With `aside` it goes to standard error, to keep JSON output clean."""
    click.echo(printable(text), err=aside)


def name_home(home: Path, *, aside: bool = False) -> None:
    say(f"Home: {home}", aside=aside)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. A header that ends in `>` is right-aligned. The first column is never cut."""
    grid = _grid(headers)
    for row in rows:
        grid.add_row(*map(_cell, row))
    console = _console()
    console.print()
    console.print(grid)


def linked_table(title: str, links: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Print rows, keyed by header, each with its whole link: beside it if it fits, or below."""
    console = _console()
    if console.width >= len(links[0]) + _CELLS_BESIDE_A_LINK:
        pairs = zip(links, rows, strict=True)
        table([title, *rows[0]], ([link, *row.values()] for link, row in pairs))
        return
    grid = _grid([*rows[0]])
    for column in grid.columns:
        column.no_wrap = column.justify == "right"
    for row in rows:
        cells = map(_cell, row.values())
        grid.add_row(*(Text(cell, no_wrap=True, overflow="ellipsis") for cell in cells))
    with console.capture() as captured:
        console.print(grid)
    lines = captured.get().splitlines()
    click.echo("\n".join(["", *lines[: -len(rows)]]))
    for line, link in zip(lines[-len(rows) :], links, strict=True):
        click.echo(f"{line}\n  {printable(link)}")


def brief(text: str) -> str:
    """Cut a caption or a question short enough for a table."""
    return text if len(text) <= _BRIEF_CHARACTERS else f"{text[: _BRIEF_CHARACTERS - 1]}…"


def _grid(headers: Sequence[str]) -> Table:
    columns = [
        Column(
            header.rstrip(">"),
            justify="right" if header.endswith(">") else "left",
            no_wrap=at == 0,
            overflow="fold",
        )
        for at, header in enumerate(headers)
    ]
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def _console() -> Console:
    width = None if desktop.is_terminal(1) else 500
    return Console(markup=False, emoji=False, highlight=False, width=width)


def progress(items: Sequence[T], description: str, /) -> Iterable[T]:
    if not items or not desktop.is_terminal(2):
        return items
    from rich.progress import track  # slow to import

    return track(items, description, console=Console(stderr=True), transient=True)


def can_ask() -> bool:
    return desktop.is_terminal(0)


def confirm(question: str) -> None:
    """End the command, with status 1, unless the answer is yes."""
    click.confirm(printable(question), abort=True, err=True)


def relative(moment: datetime | None) -> str:
    """Describe a time by its distance from now, such as `3h ago` or `in 2d`."""
    if moment is None:
        return "never"
    seconds = (moment - datetime.now(UTC)).total_seconds()
    unit = next((unit for unit, length in _AGES.items() if abs(seconds) >= length), "s")
    amount = f"{abs(seconds) / _AGES[unit]:.0f}{unit}"
    return f"in {amount}" if seconds > 0 else f"{amount} ago"
