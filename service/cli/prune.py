"""The command `prune`."""

from dataclasses import asdict
from datetime import timedelta

import click

from service.admin import pruning
from service.admin.pruning import describe
from service.cli import admin, options, terminal
from service.cli.output import print_json
from service.config import units
from service.errors import Failure
from storage.admin.prune import Counts, Filters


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
@click.option(
    "--untracked", is_flag=True, help="Also remove image files that the ledger does not know."
)
@click.option("--dry-run", is_flag=True, help="Report what would be removed, and change nothing.")
@options.yes
@options.as_json
@options.home
def prune(
    older_than: timedelta | None,
    max_size: int | None,
    session: str | None,
    untracked: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Free space. Without a filter, only what has expired is removed.

    Filters break links that work today. They combine with AND, and never remove pinned shows and
    pending picks.
    """
    filters = Filters(older_than, max_size, session)
    with admin.local() as (caller, store, settings):
        terminal.name_home(settings.home, aside=as_json)
        plan = pruning.plan(caller, store, filters, untracked=untracked)
        files = f", with {units.count(len(plan.untracked), 'untracked file')}" if untracked else ""
        if (filters or untracked) and not (yes or dry_run):
            terminal.say(f"This removes {describe(plan.counts)}{files}.", aside=as_json)
            if not terminal.can_ask():
                raise click.UsageError("Without a terminal, confirm with --yes.")
            if plan.counts != Counts() or plan.untracked:
                terminal.confirm("This cannot be undone. Go on?")
        if dry_run:
            result = pruning.preview(caller, store, plan)
        else:
            result = pruning.execute(caller, store, plan, terminal.progress)
    counts, left = result.counts, result.remaining_bytes
    if as_json:
        print_json(asdict(counts) | ({"untracked": len(plan.untracked)} if untracked else {}))
    else:
        terminal.say(f"{'Would remove' if dry_run else 'Removed'} {describe(counts)}{files}.")
    if plan.deferred:
        terminal.say(admin.DEFERRED, aside=True)
    if max_size is not None and left > max_size:
        raise Failure(
            f"{units.format_size(left)} {'would remain' if dry_run else 'remain'}, over "
            f"{units.format_size(max_size)}: it is pinned, pending, newly uploaded "
            "or outside the filters"
        )
