"""`pin`, `unpin` and `rm`: commands about particular shows and images."""

from collections.abc import Sequence
from dataclasses import asdict

import click

from service.admin.sweeper import describe
from service.cli import options, terminal
from service.cli.output import print_json
from service.cli.prune import DEFERRED
from service.config import stores
from service.errors import Failure
from service.links import IMAGE_ID, Target
from storage.admin import prune, purge
from storage.admin.prune import Counts, Filters
from storage.ledger import Transaction
from storage.lifecycle import leases
from storage.store import Store
from storage.tables import references, shows

_targets = click.argument(
    "targets", metavar="ID_OR_LINK...", nargs=-1, required=True, type=options.LINK
)


@click.command()
@_targets
@options.as_json
@options.home
def pin(targets: tuple[Target, ...], as_json: bool) -> None:
    """Keep shows from every prune, and suspend their TTL."""
    _set_pinned(targets, True, as_json)


@click.command()
@_targets
@options.as_json
@options.home
def unpin(targets: tuple[Target, ...], as_json: bool) -> None:
    """Let shows be pruned, and expire, again."""
    _set_pinned(targets, False, as_json)


def _set_pinned(targets: Sequence[Target], pinned: bool, as_json: bool) -> None:
    def change(tx: Transaction) -> None:
        for target in targets:
            if not shows.set_pinned(tx, target.id, pinned):
                raise Failure(f"the home {settings.home} has no live show {target.id}")

    settings = options.settings()
    with stores.existing(settings) as store:
        store.ledger.write(change)
    terminal.name_home(settings.home, aside=as_json)
    ids = [target.id for target in targets]
    if as_json:
        print_json({"shows": ids, "pinned": pinned})
    else:
        terminal.say(f"{'Pinned' if pinned else 'Unpinned'} {', '.join(ids)}.")


@click.command()
@click.argument("arguments", metavar="ID_OR_LINK...", nargs=-1, required=True)
@click.option(
    "--everywhere",
    is_flag=True,
    help="Take one image, by link or image id, out of all that holds it, pinned or not.",
)
@options.yes
@options.as_json
@options.home
def rm(arguments: tuple[str, ...], everywhere: bool, yes: bool, as_json: bool) -> None:
    """Remove whole shows or picks, and the images that only they hold."""
    if everywhere and len(arguments) > 1:
        raise click.UsageError("--everywhere takes one image.")
    settings = options.settings()
    with stores.existing(settings) as store:
        terminal.name_home(settings.home, aside=as_json)
        counts = _purge(store, arguments[0], yes) if everywhere else _remove(store, arguments)
        deferred = store.ledger.read(leases.any_active)
    if as_json:
        print_json(asdict(counts))
    else:
        terminal.say(
            f"{'Gone everywhere; it touched' if everywhere else 'Removed'} {describe(counts)}."
        )
    if everywhere:
        reach = "Out of reach: backups made earlier, and browser caches for up to a day."
        terminal.say(reach, aside=as_json)
    if deferred:
        terminal.say(DEFERRED, aside=True)


def _remove(store: Store, arguments: Sequence[str]) -> Counts:
    if any(IMAGE_ID.fullmatch(argument) for argument in arguments):
        raise click.UsageError("An image id needs --everywhere.")
    ids = []
    for target in map(options.LINK, arguments):
        if (owner := store.ledger.read(references.owner_of, target.id)) is None:
            raise Failure(f"there is no show or pick {target.id}; nothing was removed")
        ids.append(owner)
    return prune.execute(store, prune.plan(store, Filters(ids=ids)))


def _purge(store: Store, argument: str, yes: bool) -> Counts:
    image_ids = [argument.strip().lower()]
    if not IMAGE_ID.fullmatch(image_ids[0]):
        target = options.LINK(argument)
        image_ids = [*store.ledger.read(references.images_at_link, *target)]
    if len(image_ids) > 1:
        raise click.UsageError("That holds several images; give the link of one.")
    if image_ids and terminal.can_ask() and not yes:
        terminal.confirm(f"Remove the image {image_ids[0][:12]} from all that holds it?")
    if not image_ids or (counts := purge.purge(store, image_ids[0])) is None:
        raise Failure("there is no such image; nothing was removed")
    return counts
