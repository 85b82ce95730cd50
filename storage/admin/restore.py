"""Restoring a backup: whole, or only the files that a store has lost."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from picledger.storage.admin import snapshots
from picledger.storage.admin.backup import IMAGES_FOLDER
from picledger.storage.admin.progress import Progress, map_files, unreported
from picledger.storage.admin.verify import Damage, verify
from picledger.storage.errors import StoreError, disk_errors
from picledger.storage.files import image_name
from picledger.storage.files.folder import Folder
from picledger.storage.ledger import LEDGER_FILE, Transaction, lock_topic
from picledger.storage.ledger.sqlite import SqliteLedger
from picledger.storage.lifecycle import adding, leases
from picledger.storage.lifecycle.adding import UploadPolicy
from picledger.storage.store import Store
from picledger.storage.tables import identity, images
from picledger.storage.tables.images import Image


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """Open a backup as a store of today's schema, without changing its folder."""
    with tempfile.TemporaryDirectory() as scratch:
        with disk_errors(f"read the backup {folder}"):
            _require_backup(folder)
            copy = Path(shutil.copyfile(folder / LEDGER_FILE, Path(scratch, LEDGER_FILE)))
        ledger = SqliteLedger(copy)
        ledger.name = str(folder / LEDGER_FILE)
        with Store(ledger, Folder(folder / IMAGES_FOLDER)) as backup:
            backup.upgrade_copy()
            yield backup


def prepare_empty(store: Store) -> None:
    """Create the store if need be. Raises `StoreError` if it has rows."""
    store.prepare()
    store.ledger.read_sync(_require_blank, store)


def restore(
    backup: Store, store: Store, lost: Collection[str], progress: Progress = unreported
) -> int:
    """Fill an empty store, and return the number of images. Only those in `lost` may be damaged.

    Files come first and all rows in one transaction, so a run that was interrupted can be repeated.
    """

    def copy(image: Image) -> tuple[str, str]:
        """Return the image's id, and its key in the store."""
        if data := backup.files.read_verified(image.key, image.id):
            staged = store.files.stage(image.key, data)
            store.files.place([staged])
            return image.id, staged.key
        if image.id not in lost:
            raise StoreError("the backup changed while it was being read; restore it again")
        return image.id, image.key

    with leases.held(store.ledger) as confirm_lease:  # without rows, the files look untracked
        wanted = backup.ledger.read_sync(images.read_all)
        keys = dict(map_files(copy, progress(wanted, "Copying images")))
        with backup.ledger.reading() as source, store.ledger.writing() as target:
            lock_topic(target, "schema")
            confirm_lease(target)
            _require_blank(target, store)
            snapshots.copy_rows(source, target, keys)
            identity.set_secret(target, identity.read(source).secret)
    return len(keys)


def repair(store: Store, folder: Path, progress: Progress = unreported) -> tuple[int, list[Damage]]:
    """Replace missing and corrupt files. Return their number, and the damage that remains."""
    _require_backup(folder)
    own = store.check_ledger()
    if store.files.marker() is None:
        store.files.mark(own.id)
    store.check()
    copies = Folder(folder / IMAGES_FOLDER)
    found, remaining = verify(store, progress).damage, []
    for damage in progress(found, "Repairing images"):
        image = damage.image
        if data := copies.read_verified(image_name(image.id, image.media_type), image.id):
            pending = adding.stage(store, image, data)
            adding.add_sync(
                store, [replace(pending, original=image.id)], UploadPolicy(0), lambda _: None
            )
        else:
            remaining.append(damage)
    return len(found) - len(remaining), remaining


def _require_backup(folder: Path) -> None:
    if not (folder / LEDGER_FILE).is_file():
        raise StoreError(f"{folder} holds no finished backup")
    if (folder / f"{LEDGER_FILE}-wal").exists():
        raise StoreError(f"{folder} is a store in use, not a backup; run `picledger backup` on it")


def _require_blank(tx: Transaction, store: Store) -> None:
    if not snapshots.is_blank(tx):
        raise StoreError(
            f"the store at {store.ledger.name} already has rows; restore into a new home, "
            "or use --repair to replace damaged files"
        )
