"""`prune`."""

from dataclasses import asdict
from datetime import timedelta

import click

from service.admin.sweeper import describe
from service.cli import options, terminal
from service.cli.output import print_json
from service.config import stores, units
from service.errors import Failure
from storage.admin import prune as pruning
from storage.admin.prune import Filters
from storage.tables.images import stored_bytes

DEFERRED = "A backup is running, so the files stay on disk until the next prune after it."


@click.command()
@click.option(
    "--older-than",
    type=options.DURATION,
    metavar="AGE",
    help="Take what was last viewed, or else made, this long ago.",
)
@click.option(
    "--max-size", type=options.SIZE, help="Take the least recently viewed until this fits."
)
@click.option("--session", type=options.TEXT, metavar="ID", help="Take what this session holds.")
@click.option(
    "--untracked", is_flag=True, help="Also take image files that the ledger does not know."
)
@click.option("--dry-run", is_flag=True, help="Report what would go, and change nothing.")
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
    """Free space. Without a filter, only what is dead goes.

    Filters break links that work today. They combine with AND, and spare pinned shows and
    pending picks.
    """
    if session is not None and not session.strip():
        raise click.BadParameter("It is empty.", param_hint="--session")
    filters = Filters(older_than, max_size, session)
    must_ask = (filters or untracked) and not (yes or dry_run)
    settings = options.settings()
    with stores.existing(settings) as store:
        terminal.name_home(settings.home, aside=as_json)
        plan = pruning.plan(store, filters, untracked=untracked)
        untracked_files = (
            f", with {units.count(len(plan.untracked), 'untracked file')}" if untracked else ""
        )
        if must_ask:
            terminal.say(f"This removes {describe(plan.counts)}{untracked_files}.", aside=as_json)
            if not terminal.can_ask():
                raise click.UsageError("Without a terminal, confirm with --yes.")
            if plan.counts != pruning.Counts() or plan.untracked:
                terminal.confirm("What goes cannot be brought back. Go on?")
        counts = plan.counts if dry_run else pruning.execute(store, plan, terminal.progress)
        left = store.ledger.read(stored_bytes) - (plan.stored_bytes if dry_run else 0)
    if as_json:
        print_json(asdict(counts) | ({"untracked": len(plan.untracked)} if untracked else {}))
    else:
        terminal.say(
            f"{'Would remove' if dry_run else 'Removed'} {describe(counts)}{untracked_files}."
        )
    if plan.deferred:
        terminal.say(DEFERRED, aside=True)
    if max_size is not None and left > max_size:
        raise Failure(
            f"{units.format_size(left)} {'would remain' if dry_run else 'remain'}, over "
            f"{units.format_size(max_size)}: it is pinned, pending, newly uploaded "
            "or outside the filters"
        )
