"""What `config set` does before it saves `prune_older_than` or `backup_dir`."""

from contextlib import suppress
from pathlib import Path

import click

from picledger.admin import backups, pruning
from picledger.cli import admin, options, terminal
from picledger.cli.commands import prune
from picledger.cli.output import printable
from picledger.config import stores, units
from picledger.config.settings import BadSetting
from picledger.errors import Failure
from picledger.schemas.admin import Pruned
from picledger.storage.errors import StoreError


def confirm_retention(age: str, *, yes: bool) -> None:
    """Show what the first sweep would remove from this home's store, and ask as `prune` does."""
    terminal.name_home(options.home_folder())
    _warn_of_other_server(prune_older_than=age)
    terminal.say(
        f"Each sweep will remove what was unused for {age}, but not pins and unread inbox items."
    )
    preview = None
    try:
        preview = _preview(age)
    except (Failure, StoreError) as error:
        if not yes:
            raise Failure(f"cannot show what would go ({error}); --yes saves it anyway") from error
        terminal.say(f"Cannot show what would go: {error}", aside=True)
    if preview:
        terminal.say(f"Of what is stored now, this removes {pruning.describe(preview)}.")
        prune.print_items(preview)
    if not yes:
        prune.ask_to_go_on(preview)


def _preview(age: str) -> Pruned | None:
    """Return None if there is no store yet. The flag overrides a bad value that is saved."""
    if stores.is_new(options.settings(prune_older_than=age)):
        terminal.say("This home has no store yet, so there is nothing to show.")
        return None
    with admin.local(prune_older_than=age) as backend:
        limit = prune.PREVIEWED_ITEMS
        return pruning.preview_standing(backend.context, units.parse_age(age), limit)


def check_backup_dir(folder: Path) -> None:
    """Refuse a folder that can never do, and warn of a poor one. Its disk may be mounted later."""
    _warn_of_other_server(backup_dir=folder)
    try:
        settings = options.settings(backup_dir=folder)
    except BadSetting:  # `config set` works while another setting is broken
        return
    try:
        backups.require_no_overlap(settings, folder)
    except Failure as error:
        raise click.UsageError(printable(str(error))) from error
    if concern := backups.concern_about(settings, folder):
        terminal.say(f"Warning: {concern}.", aside=True)


def _warn_of_other_server(**flags: object) -> None:
    """Say that the setting stays in this home, though `prune` and `stats` work on `url`."""
    with suppress(BadSetting):
        if url := options.settings(**flags).url:
            terminal.say(
                f"Warning: this is saved for the server of this home. If {url} is another, "
                "run the command there instead.",
                aside=True,
            )
