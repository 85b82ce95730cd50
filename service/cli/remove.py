"""The commands `pin`, `unpin` and `rm`."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict

import click

from service.admin import pins, removal
from service.admin.pruning import describe
from service.cli import admin, options, terminal
from service.cli.output import print_json
from service.links import IMAGE_ID, Target

_targets = click.argument(
    "targets", metavar="ID_OR_LINK...", nargs=-1, required=True, type=options.LINK
)


@click.command()
@_targets
@options.as_json
@options.home
def pin(targets: tuple[Target, ...], as_json: bool) -> None:
    """Protect shows from every prune, and suspend their TTL."""
    _set_pinned(targets, True, as_json)


@click.command()
@_targets
@options.as_json
@options.home
def unpin(targets: tuple[Target, ...], as_json: bool) -> None:
    """Let shows be pruned, and expire, again."""
    _set_pinned(targets, False, as_json)


def _set_pinned(targets: Sequence[Target], pinned: bool, as_json: bool) -> None:
    ids = [target.id for target in targets]
    with admin.local() as (caller, store, settings):
        terminal.name_home(settings.home, aside=as_json)
        asyncio.run(pins.set_pinned(caller, store, ids, pinned))
    if as_json:
        print_json({"shows": ids, "pinned": pinned})
    else:
        terminal.say(f"{'Pinned' if pinned else 'Unpinned'} {', '.join(ids)}.")


@click.command()
@click.argument("arguments", metavar="ID_OR_LINK...", nargs=-1, required=True)
@click.option(
    "--everywhere",
    is_flag=True,
    help="Remove one image, by link or image id, from every show, pick and occurrence.",
)
@options.yes
@options.as_json
@options.home
def rm(arguments: tuple[str, ...], everywhere: bool, yes: bool, as_json: bool) -> None:
    """Remove whole shows or picks, and the images that only they use."""
    if everywhere and len(arguments) > 1:
        raise click.UsageError("--everywhere takes one image.")
    if not everywhere and any(map(IMAGE_ID.fullmatch, arguments)):
        raise click.UsageError("An image id needs --everywhere.")
    with admin.local() as (caller, store, settings):
        terminal.name_home(settings.home, aside=as_json)
        if everywhere:
            image_id = arguments[0].strip().lower()
            if not IMAGE_ID.fullmatch(image_id):
                image_id = removal.image_at(caller, store, options.LINK(arguments[0]))
            if terminal.can_ask() and not yes:
                terminal.confirm(f"Remove the image {image_id[:12]} everywhere?")
            counts, is_deferred = removal.remove_everywhere(caller, store, image_id)
        else:
            counts, is_deferred = removal.remove(caller, store, [*map(options.LINK, arguments)])
    if as_json:
        print_json(asdict(counts))
    else:
        verb = "Removed everywhere; this affected" if everywhere else "Removed"
        terminal.say(f"{verb} {describe(counts)}.")
    if everywhere:
        copies = "Copies remain in earlier backups, and in browser caches for up to a day."
        terminal.say(copies, aside=as_json)
    if is_deferred:
        terminal.say(admin.DEFERRED, aside=True)
