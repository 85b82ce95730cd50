"""The command `prune`."""

import sys
from contextlib import redirect_stdout
from datetime import timedelta

import click

from picledger.admin.pruning import describe
from picledger.cli import admin, options, terminal
from picledger.cli.output import print_json
from picledger.config import units
from picledger.errors import Failure
from picledger.schemas.admin import Pruned, PruneRequest

_EVERY_ITEM = 2**31
PREVIEWED_ITEMS = 20


@click.command()
@click.option(
    "--older-than",
    type=options.DURATION,
    metavar="AGE",
    help="Remove what was last viewed, or else made, longer ago than this.",
)
@click.option(
    "--max-size", type=options.SIZE, help="Remove the least recently viewed until this fits."
)
@click.option("--session", type=options.TEXT, metavar="ID", help="Remove what this session holds.")
@click.option("--owner", type=options.TEXT, metavar="NAME", help="Remove what this user holds.")
@click.option(
    "--untracked", is_flag=True, help="Also remove image files that the ledger does not know."
)
@click.option("--dry-run", is_flag=True, help="Report what would be removed, and change nothing.")
@click.option("--list", "listed", is_flag=True, help="With --dry-run: name all that would go.")
@options.yes
@options.as_json
@options.home
def prune(
    older_than: timedelta | None,
    max_size: int | None,
    session: str | None,
    owner: str | None,
    untracked: bool,
    dry_run: bool,
    listed: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Free space. Without a filter, only what has expired is removed.

    Filters break links that work today. They combine with AND, and never remove pinned shows and
    pending picks.
    """
    if listed and not dry_run:
        raise click.UsageError("--list needs --dry-run.")
    age = None if older_than is None else older_than.total_seconds()
    request = PruneRequest(
        age,
        max_size,
        session,
        owner,
        untracked,
        dry_run,
        _EVERY_ITEM if listed else PREVIEWED_ITEMS,
    )
    is_filtered = untracked or any(one is not None for one in (age, max_size, session, owner))

    def summary(result: Pruned) -> str:
        files = f", with {units.count(result.untracked, 'untracked file')}" if untracked else ""
        return describe(result) + files

    def confirm(preview: Pruned) -> None:
        terminal.say(f"This removes {summary(preview)}.", aside=as_json)
        print_items(preview, aside=as_json)
        ask_to_go_on(preview)

    with admin.connect() as backend:
        backend.announce(aside=as_json)
        result = backend.prune(request, confirm if is_filtered and not yes else None)
    if dry_run and not as_json:
        print_items(result)
        if listed and result.image_ids:
            terminal.table(["Image"], ([image_id] for image_id in result.image_ids))
    if as_json:
        report = admin.totals_of(result)
        report |= {"untracked": result.untracked} if untracked else {}
        report |= {"items": result.items, "imageIds": result.image_ids} if listed else {}
        report |= {"skipped": result.skipped} if result.skipped else {}
        print_json(report)
    else:
        terminal.say(f"{'Would remove' if dry_run else 'Removed'} {summary(result)}.")
    if result.skipped:
        less = f"That is less than the preview counted, by {describe(result.skipped)}"
        terminal.say(f"{less}: the store has changed since.", aside=as_json)
    if result.deferred:
        terminal.say(admin.DEFERRED, aside=True)
    left = result.remaining_bytes
    if max_size is not None and left > max_size:
        raise Failure(
            f"{units.format_size(left)} {'would remain' if dry_run else 'remain'}, over "
            f"{units.format_size(max_size)}: it is pinned, pending, newly uploaded, "
            "outside the filters, or was not in the preview"
        )


def ask_to_go_on(preview: Pruned | None) -> None:
    """End the command unless a person confirms it, which they need not if nothing would go."""
    if not terminal.can_ask():
        raise click.UsageError("Without a terminal, confirm with --yes.")
    if preview and (any(admin.totals_of(preview).values()) or preview.untracked):
        terminal.confirm("This cannot be undone. Go on?")


def print_items(preview: Pruned, *, aside: bool = False) -> None:
    """List the shows and picks whose links will stop working."""
    with redirect_stdout(sys.stderr if aside else sys.stdout):
        admin.print_items(preview.items)
        if (more := preview.shows + preview.picks - len(preview.items)) > 0:
            terminal.say(f"And {more:,} more; `--dry-run --list` names them all.")
