"""The commands `ls` and `stats`."""

from collections.abc import Sequence

import click
from msgspec.structs import fields

from picledger.admin.lists import list_picks, list_shows
from picledger.admin.pruning import describe
from picledger.admin.reports import get_stats
from picledger.cli import admin, options, terminal
from picledger.cli.output import print_json
from picledger.config import units
from picledger.schemas.admin import Share, Stats
from picledger.schemas.finding import ListedPick, ListedShow, PickSearch, ShowSearch

_BAR_CELLS = 30


@click.command()
@click.argument("text", type=options.TEXT, required=False)
@click.option("--query", "-q", type=options.TEXT, metavar="TEXT", help="The same as TEXT.")
@click.option("--session", type=options.TEXT, metavar="ID", help="Only this session's.")
@click.option("--since", type=options.MOMENT, help="Made since this date, time or age, such as 7d.")
@click.option("--until", type=options.MOMENT, help="Made before this date, time or age.")
@options.owner
@click.option("--pinned", is_flag=True, help="Only pinned shows.")
@options.limit
@options.as_json
@options.home
def ls(
    text: str | None,
    query: str | None,
    session: str | None,
    since: str | None,
    until: str | None,
    owner: str | None,
    pinned: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List shows and picks, newest first.

    TEXT has words from captions, questions, file names or the session, in any order.
    Dates are in your own time zone.
    """
    if text and query:
        raise click.UsageError("Give the text once: as TEXT, or with --query.")
    limit = limit or (None if as_json else options.ROWS)
    search = (text or query, session, since, until)
    with admin.connect() as backend:
        own_name = None if as_json else backend.own_name()
        # Each page is cut down to its rows as it arrives, since its texts may be long.
        shows, more_shows = admin.collect(
            lambda size, cursor: backend.call(
                list_shows, ShowSearch(*search, size, cursor, owner, pinned or None, expired=True)
            ),
            limit,
            _show_json if as_json else _show_row,
        )
        picks: list[dict[str, object]] = []
        more_picks = False
        if not pinned:
            picks, more_picks = admin.collect(
                lambda size, cursor: backend.call(
                    list_picks, PickSearch(*search, size, cursor, owner)
                ),
                limit,
                _pick_json if as_json else _pick_row,
            )
        if as_json:
            print_json(backend.place() | {"shows": shows, "picks": picks})
            return
    if all(row["Owner"] == own_name for row in shows + picks):
        for row in shows + picks:
            del row["Owner"]
    backend.announce()
    for title, rows in (("Show", shows), ("Pick", picks)):
        if rows:
            terminal.linked_table(title, [str(row.pop("url")) for row in rows], rows)
    if not shows and not picks:
        terminal.say("No shows or picks.")
    if more_shows or more_picks:
        terminal.say(f"These are the newest {limit}; --limit lists more.")


def _show_row(show: ListedShow) -> dict[str, object]:
    label = next((image.caption or image.name or "" for image in show.images), "")
    return {
        "url": show.url,
        "Images>": len(show.images),
        "Size>": units.format_size(sum(image.bytes for image in show.images)),
        "Made>": terminal.relative(show.created_at),
        "Viewed>": terminal.relative(show.viewed_at),
        "Expires>": "pinned" if show.pinned else terminal.relative(show.expires_at),
        "Owner": show.owner,
        "Session": _session_name(show),
        "Caption": terminal.brief(label),
        **_why(show),
    }


def _pick_row(pick: ListedPick) -> dict[str, object]:
    return {
        "url": pick.url,
        "Status": pick.status,
        "Made>": terminal.relative(pick.created_at),
        "Owner": pick.owner,
        "Session": _session_name(pick),
        "Question": terminal.brief(pick.questions[0].question),
        **_why(pick),
    }


def _session_name(row: ListedShow | ListedPick) -> str:
    return " · ".join(filter(None, (row.client, row.session_id)))


def _why(row: ListedShow | ListedPick) -> dict[str, object]:
    """Return the column that says why a search found a row, or none without a search."""
    reasons = "; ".join(f"{match.field}: {match.text}" for match in row.matched)
    return {"Matched": reasons} if reasons else {}


def _show_json(show: ListedShow) -> dict[str, object]:
    return _row_json(show) | {
        "viewedAt": show.viewed_at,
        "pinned": show.pinned,
        "images": len(show.images),
        "bytes": sum(image.bytes for image in show.images),
        "caption": next((image.caption for image in show.images), ""),
        "imageUrls": [image.url for image in show.images],
    }


def _pick_json(pick: ListedPick) -> dict[str, object]:
    return _row_json(pick) | {
        "status": pick.status,
        "images": pick.held_images,
        "questions": [one.question for one in pick.questions],
    }


def _row_json(row: ListedShow | ListedPick) -> dict[str, object]:
    return {
        "id": row.id,
        "url": row.url,
        "owner": row.owner,
        "sessionId": row.session_id,
        "createdAt": row.created_at,
        "expiresAt": row.expires_at,
        **({"matched": row.matched} if row.matched else {}),
    }


@click.command()
@options.owner
@options.as_json
@options.home
def stats(owner: str | None, as_json: bool) -> None:
    """Report what is stored, and what fills the disk."""
    with admin.connect() as backend:
        found = backend.call(get_stats, owner)
        if as_json:
            values = {field.encode_name: getattr(found, field.name) for field in fields(found)}
            print_json(backend.place() | values)
            return
        own_name = backend.own_name()
    backend.announce()
    _summarize(found)
    _chart("Kind", [kind for kind in found.kinds if kind.bytes])
    if found.owners and any(share.name != own_name for share in found.owners):
        _chart("Owner (shared images count for each)", found.owners)
    _chart("Largest sessions", found.sessions)
    _chart("Age", found.ages)


def _summarize(found: Stats) -> None:
    cap = "" if found.max_bytes is None else f", of at most {units.format_size(found.max_bytes)}"
    if found.text_bytes:
        cap = f" and {units.format_size(found.text_bytes)} of text{cap}"
    terminal.say(f"{f'Held by {found.owner}' if found.owner else 'Stored'}: {describe(found)}{cap}")
    if found.saved_bytes is not None:
        terminal.say(f"Saved by storing each image once: {units.format_size(found.saved_bytes)}")
    if found.prunable:
        terminal.say(f"`picledger prune` would remove: {describe(found.prunable)}")
    if found.free_bytes is not None:
        terminal.say(f"Free on the disk: {units.format_size(found.free_bytes)}")
    if not found.owner:
        terminal.say(f"Last backup: {terminal.relative(found.last_backup_at)}")
    if failure := found.backup_failure:
        terminal.say(f"A backup failed {terminal.relative(failure.at)}: {failure.reason}")


def _chart(title: str, shares: Sequence[Share]) -> None:
    if not (largest := max((share.bytes for share in shares), default=0)):
        return
    rows = (
        [s.name, s.images, units.format_size(s.bytes), "█" * -(-s.bytes * _BAR_CELLS // largest)]
        for s in shares
    )
    terminal.table([title, "Images>", "Size>", ""], rows)
