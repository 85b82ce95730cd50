"""Backing up beside a live server. A backup is a SQLite ledger and a folder of images."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from picledger.storage import durable, platform
from picledger.storage.admin import snapshots
from picledger.storage.admin.progress import Progress, map_files, unreported
from picledger.storage.errors import StorageFull, StoreError, disk_errors
from picledger.storage.files import digest, image_name
from picledger.storage.files.folder import SYSTEM_NAMES, Folder
from picledger.storage.ledger import LEDGER_FILE
from picledger.storage.ledger.sqlite import SqliteLedger
from picledger.storage.lifecycle import leases
from picledger.storage.store import Store
from picledger.storage.tables import identity
from picledger.storage.tables.images import Image

IMAGES_FOLDER = "images"

# This file names the store by a hash of its secret, so a restored store may go on using a backup.
_LABEL = "backup-of"
_LOCK = "backup.lock"

OWN_NAMES = (LEDGER_FILE, IMAGES_FOLDER, _LABEL, _LOCK)
"""What a finished backup holds, besides its extras."""


@dataclass(frozen=True, slots=True)
class BackupResult:
    images: int
    copied: int
    copied_bytes: int
    damaged: list[str]
    """The ids of the images that are intact neither in the store nor in a backup."""


def back_up(
    store: Store,
    folder: Path,
    extras: Mapping[str, bytes],
    progress: Progress = unreported,
    earlier: Sequence[Path] = (),
) -> BackupResult:
    """Bring the backup in `folder` up to date, with `extras` as further files in it.

    Until the last step, the folder holds its previous backup whole. An image that is intact in one
    of the `earlier` backups, newest first, is shared with it by a hard link where that is possible.
    """
    own = store.ledger.read_sync(identity.read)
    draft = folder / f"{LEDGER_FILE}.part"
    with _locked_folder(folder, label=digest(own.secret.encode())):
        copier = _Copier(store, folder, earlier)
        copier.target.mark(own.id)
        with leases.held(store.ledger) as confirm_lease:
            wanted = _snapshot(store, draft)
            result = copier.copy_all(wanted, progress)
            if result.damaged:  # without the lease, a prune may have removed them meanwhile
                store.ledger.write_sync(confirm_lease)
        for name, content in extras.items():
            durable.replace(folder / name, content)
        durable.rename(draft, folder / LEDGER_FILE)
        platform.sync_path(folder)
        unneeded = set(copier.target.keys()) - set(map(_name_of, wanted))
        copier.target.unlink([*unneeded, *copier.target.stale_temporaries()])
    return result


@contextmanager
def _locked_folder(folder: Path, label: str) -> Iterator[None]:
    """Lock a folder, which must be empty or an earlier backup of the same data."""
    with disk_errors(f"back up to {folder}"):
        durable.create_folder(folder)
        names, found = {path.name for path in folder.iterdir()}, ""
        if _LABEL in names:  # it is empty if the first backup was killed while writing it
            found = (folder / _LABEL).read_text("utf-8", "replace").strip()
        if not found and names - {_LABEL, _LOCK, *SYSTEM_NAMES}:
            raise StoreError(f"{folder} is neither empty nor a backup")
        if found and found != label:
            raise StoreError(f"{folder} is the backup of another store")
        with suppress(PermissionError):  # a memory card or a network share decides that itself
            platform.make_private(folder)
        try:
            with FileLock(folder / _LOCK, blocking=False, mode=0o600):
                if not found:
                    (folder / _LABEL).unlink(missing_ok=True)
                    durable.write_new(folder / _LABEL, f"{label}\n".encode())
                yield
        except Timeout:
            raise StoreError(f"another backup to {folder} is running") from None


def _snapshot(store: Store, path: Path) -> list[Image]:
    """Copy the ledger to `path`, check the copy as a restore will, and return its images."""
    store.ledger.copy_to(path)
    with closing(SqliteLedger(path)) as copy:
        copy.check_integrity()
        return copy.write_sync(snapshots.make_portable)


class _Copier:
    """Fills one backup's image folder, from earlier backups and from the store."""

    def __init__(self, store: Store, folder: Path, earlier: Sequence[Path]) -> None:
        self._store, self._root = store, folder / IMAGES_FOLDER
        self.target = Folder(self._root)
        self._earlier = [Folder(backup / IMAGES_FOLDER) for backup in earlier]

    def copy_all(self, images: Sequence[Image], progress: Progress) -> BackupResult:
        self._require_room(images)
        sizes = map_files(self._copy, progress(images, "Copying images"))
        for folder in (*self._root.glob("??"), self._root):  # this makes the hard links durable
            platform.sync_path(folder)
        copied = [size for size in sizes if size]
        damaged = [image.id for image, size in zip(images, sizes, strict=True) if size is None]
        return BackupResult(len(images), len(copied), sum(copied), damaged)

    def _require_room(self, images: Sequence[Image]) -> None:
        """Refuse a backup that cannot fit, before it fills a disk that the store may share."""
        present = {key for folder in (self.target, *self._earlier[:1]) for key in folder.keys()}  # noqa: SIM118
        needed = sum(image.bytes for image in images if _name_of(image) not in present)
        if needed > self.target.free_bytes():
            raise StorageFull(
                f"the disk that holds {self._root.parent} is too full for "
                f"{needed // 10**6 + 1:,} MB of new images"
            )

    def _copy(self, image: Image) -> int | None:
        """Put an image in the backup. Return the bytes written, or None if no copy is intact."""
        name, data = _name_of(image), None
        if self.target.read_verified(name, image.id):
            return 0
        for backup in self._earlier:
            if data := backup.read_verified(name, image.id):
                with suppress(OSError):  # some file systems have no hard links
                    self._link(Path(backup.name, name), self._root / name)
                    return 0
                break
        if data := data or self._store.files.read_verified(image.key, image.id):
            self.target.place([self.target.stage(name, data)])
            return len(data)
        return None

    @staticmethod
    def _link(source: Path, path: Path) -> None:
        path.parent.mkdir(mode=platform.SUBFOLDER_MODE, exist_ok=True)
        path.unlink(missing_ok=True)
        path.hardlink_to(source)


def _name_of(image: Image) -> str:
    return image_name(image.id, image.media_type)
