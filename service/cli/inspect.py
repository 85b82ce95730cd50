"""The commands `ls` and `stats`."""

import asyncio
import re
from dataclasses import asdict

import click

from service.admin import reports
from service.admin.pruning import describe
from service.cli import admin, options, terminal
from service.cli.output import print_json
from service.config import units
from storage import clock
from storage.admin.reports import ListedPick, ListedShow, Share

_ROWS = 50
_BAR_CELLS = 30
_CAPTION_CHARACTERS = 40


@click.command()
@click.option("--session", type=options.TEXT, metavar="ID", help="Only this session's.")
@click.option("--pinned", is_flag=True, help="Only pinned shows.")
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help=f"The newest N.  [default: {_ROWS}; all with --json]",
)
@options.as_json
@options.home
def ls(session: str | None, pinned: bool, limit: int | None, as_json: bool) -> None:
    """List shows and picks, newest first."""
    limit = limit or (None if as_json else _ROWS)
    with admin.local() as (caller, store, settings):
        found = asyncio.run(
            reports.listing(caller, store, session, only_pinned=pinned, limit=limit)
        )
    shows, picks = found.shows, found.picks
    if as_json:
        listed = {"shows": [*map(_as_json, shows)], "picks": [_pick_json(*p) for p in picks]}
        print_json({"home": str(settings.home), **listed})
        return
    terminal.name_home(settings.home)
    if shows:
        headers = ["Show", "Images>", "Size>", "Made>", "Viewed>", "Expires>", "Session", "Caption"]
        terminal.table(headers, map(_show_row, shows))
    if picks:
        terminal.table(
            ["Pick", "Status", "Made>", "Session", "Question"], (_pick_row(*p) for p in picks)
        )
    if not shows and not picks:
        terminal.say("No shows or picks.")
    if limit in (len(shows), len(picks)):
        terminal.say(f"These are the newest {limit}; --limit lists more.")


def _pick_row(pick: ListedPick, questions: list[str]) -> list[object]:
    question = questions[0][:_CAPTION_CHARACTERS]
    return [
        pick.id,
        pick.status,
        terminal.relative(pick.created_at),
        pick.session_id or "",
        question,
    ]


def _pick_json(pick: ListedPick, questions: list[str]) -> dict[str, object]:
    return _as_json(pick) | {"questions": questions}


def _show_row(show: ListedShow) -> list[object]:
    return [
        show.id,
        show.images,
        units.format_size(show.bytes),
        terminal.relative(show.created_at),
        terminal.relative(show.viewed_at),
        "pinned" if show.pinned else terminal.relative(show.expires_at),
        show.session_id or "",
        show.caption[:_CAPTION_CHARACTERS],
    ]


def _as_json(row: ListedShow | ListedPick) -> dict[str, object]:
    return {
        _camel_case(name): clock.as_datetime(value) if name.endswith("_at") and value else value
        for name, value in asdict(row).items()
    }


def _camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


@click.command()
@options.as_json
@options.home
def stats(as_json: bool) -> None:
    """Report what is stored, and what fills the disk."""
    with admin.local() as (caller, store, settings):
        totals, saved, prunable, sessions, ages = reports.stats(caller, store)
    if as_json:
        details = {"savedBytes": saved, "prunable": prunable, "sessions": sessions, "ages": ages}
        print_json({"home": str(settings.home), **asdict(totals), **details})
        return
    cap = (
        ""
        if settings.max_storage is None
        else f", of at most {units.format_size(settings.max_storage)}"
    )
    terminal.name_home(settings.home)
    terminal.say(f"Stored: {describe(totals)}{cap}")
    terminal.say(f"Saved by storing each image once: {units.format_size(saved)}")
    terminal.say(f"`picledger prune` would remove: {describe(prunable)}")
    if sessions:
        _chart("Largest sessions", sessions)
    if totals.images:
        _chart("Age", ages)


def _chart(title: str, shares: list[Share]) -> None:
    largest = max(share.bytes for share in shares)
    rows = (
        [s.name, s.images, units.format_size(s.bytes), "█" * -(-s.bytes * _BAR_CELLS // largest)]
        for s in shares
    )
    terminal.table([title, "Images>", "Size>", ""], rows)
