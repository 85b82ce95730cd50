"""`ls` and `stats`."""

from dataclasses import asdict

import click
from pydantic.alias_generators import to_camel

from service.admin.sweeper import describe
from service.cli import options, terminal
from service.cli.output import print_json
from service.config import stores, units
from service.picks.records import read_questions
from storage import clock
from storage.admin import prune, reports
from storage.admin.reports import ListedPick, ListedShow, Share

_ROWS = 50
_SESSIONS = 5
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
    settings = options.settings()
    limit = limit or (None if as_json else _ROWS)
    with stores.existing(settings) as store:
        shows = store.ledger.read(reports.list_shows, session, pinned, limit)
        picks = [] if pinned else store.ledger.read(reports.list_picks, session, limit)
    if as_json:
        listed = {"shows": [*map(_as_json, shows)], "picks": [*map(_pick_json, picks)]}
        print_json({"home": str(settings.home), **listed})
        return
    terminal.name_home(settings.home)
    if shows:
        headers = ["Show", "Images>", "Size>", "Made>", "Viewed>", "Expires>", "Session", "Caption"]
        terminal.table(headers, map(_show_row, shows))
    if picks:
        terminal.table(["Pick", "Status", "Made>", "Session", "Question"], map(_pick_row, picks))
    if not shows and not picks:
        terminal.say("No shows or picks.")
    if limit in (len(shows), len(picks)):
        terminal.say(f"These are the newest {limit}; --limit lists more.")


def _pick_row(pick: ListedPick) -> list[object]:
    question = read_questions(pick.questions)[0].question[:_CAPTION_CHARACTERS]
    return [
        pick.id,
        pick.status,
        terminal.relative(pick.created_at),
        pick.session_id or "",
        question,
    ]


def _pick_json(pick: ListedPick) -> dict[str, object]:
    return _as_json(pick) | {"questions": [q.question for q in read_questions(pick.questions)]}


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
        to_camel(name): clock.as_datetime(value) if name.endswith("_at") and value else value
        for name, value in asdict(row).items()
    }


@click.command()
@options.as_json
@options.home
def stats(as_json: bool) -> None:
    """Report what is stored, and what fills the disk."""
    settings = options.settings()
    with stores.existing(settings) as store:
        prunable = prune.plan(store, prune.Filters()).counts
        with store.ledger.reading() as tx:
            totals, saved = reports.totals(tx), reports.bytes_saved(tx)
            sessions, ages = reports.largest_sessions(tx, _SESSIONS), reports.by_age(tx)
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
    terminal.say(f"A bare prune would remove: {describe(prunable)}")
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
