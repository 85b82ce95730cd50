"""Verifying, backing up and restoring a home's store, token and config. These functions block."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from picledger.admin.endpoints import Context
from picledger.caller import Caller
from picledger.config import config_file, home, instance, stores, tokens, units
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.storage import durable
from picledger.storage.admin import backup, restore
from picledger.storage.admin.backup import BackupResult
from picledger.storage.admin.progress import Progress
from picledger.storage.admin.verify import Damage, Findings, verify
from picledger.storage.errors import disk_errors
from picledger.storage.tables import usage

# These settings say where the backed-up store was. The restored one is somewhere else.
_STORE_LOCATION_SETTINGS = ("database_url", "images_url")
# With these, a restored store would delete its old shows at once, and back up beside the original.
_STANDING_JOB_SETTINGS = ("prune_older_than", "backup_dir")


class Restored(NamedTuple):
    images: int
    damage: list[Damage]
    left_out: dict[str, object]
    """The backup's settings for standing jobs that the restored home does not have."""


def check(context: Context) -> Findings:
    context.caller.require_admin()
    return verify(context.store, context.progress)


def back_up(caller: Caller, settings: Settings, folder: Path, progress: Progress) -> BackupResult:
    caller.require_admin()
    with stores.existing(settings) as store:
        if instance.last_port(folder):
            raise Failure(f"{folder} has been served as a home; a backup would overwrite it")
        require_no_overlap(settings, folder)
        result = backup.back_up(store, folder, home_files(settings), progress)
        if not result.damaged:
            store.ledger.write_sync(usage.record_backup)
        return result


def home_files(settings: Settings) -> dict[str, bytes]:
    """Return the token and the config as a backup holds them, by file name."""
    folder = settings.home
    return {
        tokens.path(folder).name: f"{tokens.load(settings)}\n".encode(),
        config_file.path(folder).name: config_file.parse(folder).as_string().encode(),
    }


def require_no_overlap(settings: Settings, folder: Path) -> None:
    """Refuse a folder whose backup would lie among the store's images, or overwrite them."""
    images = stores.image_folder(settings)
    if images and (_is_inside(folder, images) or _is_inside(images, folder / backup.IMAGES_FOLDER)):
        raise Failure(f"{folder} overlaps the store's own image folder")


def concern_about(settings: Settings, folder: Path) -> str | None:
    """Return why a folder is a poor `backup_dir`, if it is one."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)), folder)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):  # noqa: PTH112
        return f"{nearest} is not a folder that you can write to"
    if _is_inside(folder, settings.home):
        return f"{folder} is inside the home, so the backups would be lost with it"
    return None


def restore_home(
    caller: Caller, settings: Settings, folder: Path, progress: Progress, *, despite_damage: bool
) -> Restored:
    """Check a backup, and then fill a store that has no rows from it."""
    caller.require_admin()
    home.require_own(settings.home)
    with restore.opened(folder) as source:
        damage = verify(source, progress).damage
        if damage and not despite_damage:
            raise Failure(
                f"the backup has {units.count(len(damage), 'missing or corrupt image')}, such as "
                f"{damage[0].image.id}; --despite-damage restores all the rest"
            )
        home.create(settings.home)
        with stores.locate(settings) as store:
            restore.prepare_empty(store)
            _restore_settings(folder, settings.home)  # first, since rows forbid a second try
            lost = {one.image.id for one in damage}
            images = restore.restore(source, store, lost, progress)
    saved, own = config_file.read(folder), config_file.read(settings.home)
    left_out = [name for name in _STANDING_JOB_SETTINGS if name in saved and name not in own]
    return Restored(images, damage, {name: saved[name] for name in left_out})


def repair(
    caller: Caller, settings: Settings, folder: Path, progress: Progress
) -> tuple[int, list[Damage]]:
    caller.require_admin()
    home.require_own(settings.home)
    with stores.locate(settings) as store:
        return restore.repair(store, folder, progress)


def _is_inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _restore_settings(folder: Path, own_home: Path) -> None:
    """Bring back the backup's token, and its config unless the home has one of its own."""
    if not config_file.path(own_home).exists():
        config = config_file.parse(folder)
        for name in (*_STORE_LOCATION_SETTINGS, *_STANDING_JOB_SETTINGS):
            config.pop(name, None)
        config_file.write(own_home, config)
    with disk_errors("restore the token"), suppress(FileNotFoundError):  # a backup may lack it
        durable.replace(tokens.path(own_home), tokens.path(folder).read_bytes())
