"""Backing up beside a live server. A backup is a SQLite ledger and a folder of images."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import insert

import migrations
from storage import durable, schema
from storage.admin import snapshots
from storage.admin.progress import Progress, unreported
from storage.admin.verify import all_images
from storage.errors import StoreError, disk_errors
from storage.files import image_name
from storage.files.folder import Folder
from storage.ledger import Transaction
from storage.ledger.sqlite import LEDGER_FILE, SqliteLedger
from storage.lifecycle import leases
from storage.store import Store, read_identity
from storage.tables import images
from storage.tables.images import Image, read_verified

IMAGES_FOLDER = "images"

# Says whose backup a folder is. It follows the secret, so a restored store may go on using it.
_LABEL = "backup-of"
_LOCK = "backup.lock"


@dataclass(slots=True)
class Outcome:
    images: int = 0
    copied: int = 0
    copied_bytes: int = 0
    damaged: list[str] = field(default_factory=list)
    """Images of which neither side has a sound file."""


def back_up(
    store: Store, folder: Path, extras: Mapping[str, bytes], progress: Progress = unreported
) -> Outcome:
    """Bring `folder` up to date, with `extras` as further files in it.

    Until the last step it holds the earlier backup, whole.
    """
    identity = store.ledger.read(read_identity)
    copies = Folder(folder / IMAGES_FOLDER)
    draft = folder / f"{LEDGER_FILE}.part"
    with _claimed(folder, label=images.digest(identity.secret.encode())):
        with leases.held(store.ledger) as confirm_lease:
            wanted = store.ledger.read(_snapshot, draft)
            copies.mark(identity.id)
            outcome = Outcome(images=len(wanted))
            for image in progress(wanted, "Copying images"):
                _copy(image, store, copies, outcome)
            store.ledger.write(confirm_lease)
        for name, content in extras.items():
            durable.replace(folder / name, content)
        draft.replace(folder / LEDGER_FILE)
        durable.sync_folder(folder)
        needed = {image_name(image.id, image.media_type) for image in wanted}
        copies.unlink([*set(copies.keys()) - needed, *copies.stale_temporaries()])
    return outcome


@contextmanager
def _claimed(folder: Path, label: str) -> Iterator[None]:
    """Have to ourselves a folder that is empty, or an earlier backup of the same data."""
    with disk_errors(f"back up to {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()} - {_LOCK, "lost+found", ".DS_Store"}
        if names and _LABEL not in names:
            raise StoreError(f"{folder} is neither empty nor a backup")
        if names and (folder / _LABEL).read_text().strip() != label:
            raise StoreError(f"{folder} is the backup of another store")
        folder.chmod(0o700)
        try:
            with FileLock(folder / _LOCK, blocking=False, mode=0o600):
                if not names:
                    durable.write_new(folder / _LABEL, f"{label}\n".encode())
                yield
        except Timeout:
            raise StoreError(f"another backup to {folder} is running") from None


def _snapshot(source: Transaction, path: Path) -> list[Image]:
    for stale in (path, path.with_name(f"{path.name}-journal")):
        stale.unlink(missing_ok=True)
    path.touch(mode=0o600)
    with closing(SqliteLedger(path)) as ledger, ledger.writing() as target:
        migrations.upgrade(target)
        target.execute(insert(schema.identity), read_identity(source)._asdict())
        snapshots.copy_rows(source, target, lambda row: image_name(row["id"], row["media_type"]))
    return all_images(source)


def _copy(image: Image, store: Store, copies: Folder, outcome: Outcome) -> None:
    name = image_name(image.id, image.media_type)
    if read_verified(copies, name, image.id):
        return
    if data := read_verified(store.files, image.key, image.id):
        copies.place([copies.stage(name, data)])
        outcome.copied += 1
        outcome.copied_bytes += len(data)
    else:
        outcome.damaged.append(image.id)
