"""Backing up and restoring a whole home: its store, its token and its config."""

from pathlib import Path

from service import config_file, home, instance, stores, units
from service.errors import Failure
from service.settings import Settings
from storage import backup, durable, restore
from storage.backup import Outcome
from storage.errors import disk_errors
from storage.progress import Progress
from storage.verify import Damage, verify

# These say where the backed-up store was. The restored one is somewhere else.
_PLACES = ("database_url", "images_url")


def back_up(settings: Settings, folder: Path, progress: Progress) -> Outcome:
    with stores.existing(settings) as store:
        if folder.resolve().is_relative_to(Path(store.files.name).resolve()):
            raise Failure(f"{folder} is inside the image folder")
        if instance.last_port(folder):
            raise Failure(f"{folder} has been served as a home; a backup would overwrite it")
        outcome = backup.back_up(store, folder, progress)
    with disk_errors(f"back up to {folder}"):
        durable.replace(home.token_path(folder), f"{home.token(settings)}\n".encode())
    config_file.write(folder, config_file.parse(settings.home))
    return outcome


def bring_back(
    settings: Settings, folder: Path, progress: Progress, *, despite_damage: bool
) -> tuple[int, list[Damage]]:
    """Check a backup, then restore it. Returns the number of images, and the damaged ones."""
    home.require_own(settings.home)
    config = config_file.parse(folder)
    with restore.opened(folder) as source:
        damage = verify(source, progress).damage
        if damage and not despite_damage:
            raise Failure(
                f"the backup has {units.count(len(damage), 'missing or corrupt image')}, such as "
                f"{damage[0].image.id}; --despite-damage restores all the rest"
            )
        home.create(settings.home)
        with stores.locate(settings) as store:
            images = restore.restore(source, store, progress)
    if home.token_path(folder).exists():
        with disk_errors("restore the token"):
            durable.replace(home.token_path(settings.home), home.token_path(folder).read_bytes())
    if not config_file.path(settings.home).exists():
        for name in _PLACES:
            config.pop(name, None)
        config_file.write(settings.home, config)
    return images, damage


def repair(settings: Settings, folder: Path, progress: Progress) -> tuple[int, list[Damage]]:
    home.require_own(settings.home)
    with stores.locate(settings) as store:
        return restore.repair(store, folder, progress)
