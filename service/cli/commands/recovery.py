"""The commands `verify`, `backup` and `restore`."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from picledger.admin import backups
from picledger.cli import admin, options, terminal
from picledger.cli.commands import users
from picledger.cli.output import print_json
from picledger.config import units, values
from picledger.errors import Failure
from picledger.storage.admin.verify import Damage

_FOLDER = options.Parsed("folder", values.path)
_REMEDY = "To repair an image, upload it again or run `picledger restore --repair BACKUP`."


@click.command()
@options.as_json
@options.home
def verify(as_json: bool) -> None:
    """Rehash every image and recount the stored bytes. Exits with 1 if anything was wrong."""
    with admin.local() as backend:
        findings = backups.check(backend.context)
    checked = units.count(findings.checked, "image")
    summary = f"Checked {checked}: {len(findings.damage) or 'none'} damaged."
    counts = {"images": findings.checked, "usageDrift": findings.usage_drift}
    if findings.usage_drift:
        summary += f" The total of stored bytes was off by {findings.usage_drift:,}; it is fixed."
    _report(backend.settings.home, summary, counts, findings.damage, as_json)
    sys.exit(1 if findings.usage_drift else 0)


@click.command()
@click.argument("dest", type=_FOLDER)
@options.as_json
@options.home
def backup(dest: Path, as_json: bool) -> None:
    """Copy the store to a folder, or bring an earlier backup up to date."""
    settings = options.settings()
    result = backups.back_up(admin.owner(settings), settings, dest, terminal.progress)
    if as_json:
        counts = {"images": result.images, "copied": result.copied, "bytes": result.copied_bytes}
        print_json({"home": str(settings.home), **counts, "damaged": result.damaged})
    else:
        terminal.name_home(settings.home)
        terminal.say(
            f"Backed up {units.count(result.images, 'image')} to {dest}; "
            f"copied {result.copied:,} ({units.format_size(result.copied_bytes)})."
        )
    if result.damaged:
        lacking = units.count(len(result.damaged), "damaged image")
        raise Failure(f"the backup lacks {lacking}; `picledger verify` names them")


@click.command()
@click.argument("src", type=_FOLDER)
@click.option("--repair", is_flag=True, help="Only replace this store's missing or corrupt files.")
@click.option("--despite-damage", is_flag=True, help="Go on if the backup lacks some images.")
@options.as_json
@options.home
def restore(src: Path, repair: bool, despite_damage: bool, as_json: bool) -> None:
    """Check a backup, and fill a store that has no rows yet from it."""
    settings = options.settings()
    suspended: list[str] = []
    left_out: dict[str, object] = {}
    if repair:
        images, damage = backups.repair(admin.owner(settings), settings, src, terminal.progress)
    else:
        images, damage, left_out = backups.restore_home(
            admin.owner(settings),
            settings,
            src,
            terminal.progress,
            despite_damage=despite_damage,
        )
        with admin.local() as backend:
            suspended = users.suspended(backend)
    summary = f"{'Repaired' if repair else 'Restored'} {units.count(images, 'image')} from {src}."
    counts: dict[str, object] = {"images": images}
    if not repair:
        summary += " If admin's token was replaced since, run `picledger users rotate admin`."
    if suspended:
        counts["suspended"] = suspended
        summary += (
            f" {units.count(len(suspended), 'user')} came back suspended, since a backup cannot "
            "know of later revocations; `picledger users resume NAME` or `--all` lets them in."
        )
    if left_out:
        counts["leftOut"] = left_out
        named = " and ".join(f"{name} ({value})" for name, value in left_out.items())
        summary += f" The config came back without {named}; use `picledger config set` if wanted."
    if as_json and (suspended or left_out):
        terminal.say(summary, aside=True)
    _report(settings.home, summary, counts, damage, as_json)


def _report(
    home: Path, summary: str, counts: Mapping[str, object], damage: Sequence[Damage], as_json: bool
) -> None:
    if as_json:
        damaged = [{"id": d.image.id, "problem": d.problem, **d.breaks} for d in damage]
        print_json({"home": str(home), **counts, "damaged": damaged})
    else:
        terminal.name_home(home)
        terminal.say(summary)
        for one in damage:
            terminal.say(f"{one.problem}: {one.image.key}")
            for kind, ids in one.breaks.items():
                if ids:
                    terminal.say(f"  breaks {kind}: {', '.join(ids)}")
        if damage:
            terminal.say(_REMEDY)
    if damage:
        sys.exit(1)
