"""One store's dated backups, in a folder that may hold anything else as well.

A backup is made in a hidden folder, and gets its dated name only once it is whole. An old one is
hidden again before it is deleted. So every dated folder can be restored, whenever a server is
killed, and the next backup carries on with what an interrupted one has copied.
"""

import re
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from picledger.storage import durable, platform
from picledger.storage.admin import backup
from picledger.storage.admin.progress import Progress
from picledger.storage.errors import StorageFull, StoreError, disk_errors
from picledger.storage.files import digest
from picledger.storage.files.folder import SYSTEM_NAMES
from picledger.storage.ledger import LEDGER_FILE
from picledger.storage.store import Store

_NAME_FORMAT = "%Y-%m-%dT%H-%M-%SZ"  # Windows allows no colon
_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ")
# This file has the id of a backup's series, and its number in it. The numbers give the order,
# since names that were made by a wrong clock do not.
_SERIES_FILE = "series"


class BackupSeries:
    """The backups that one store has made of itself in `folder`."""

    def __init__(self, store: Store, folder: Path, owner: str) -> None:
        """`owner` is any text that tells this store from all others, and from its own copies."""
        self._store, self._folder = store, folder
        self._id = digest(owner.encode(errors="replace"))[:16]
        self._unfinished = folder / f".unfinished-{self._id}"
        self._discarded = folder / f".discarded-{self._id}"

    def add(self, extras: Mapping[str, bytes], progress: Progress) -> Path:
        """Make a whole backup and return its folder, or raise `StoreError`."""
        began = datetime.now(UTC)
        with disk_errors(f"back up to {self._folder}"):
            durable.create_folder(self._folder)
            shutil.rmtree(self._discarded, ignore_errors=True)  # `rotate` reports a failure
            earlier = self._numbers()
            number = max(earlier.values(), default=0) + 1
            extras = {**extras, _SERIES_FILE: f"{self._id} {number}\n".encode()}
            try:
                result = backup.back_up(self._store, self._unfinished, extras, progress, [*earlier])
            except StorageFull:  # the store may be on the same disk, and need the room
                if not (self._unfinished / LEDGER_FILE).exists():
                    self._discard(self._unfinished)
                raise
            if result.damaged:
                raise StoreError(
                    f"{len(result.damaged):,} of the store's images cannot be read, which "
                    "`picledger verify` names; upload them again or remove them. "
                    f"Everything else is backed up in {self._unfinished}"
                )
            while (dated := self._folder / began.strftime(_NAME_FORMAT)).exists():
                began += timedelta(seconds=1)
            durable.rename(self._unfinished, dated)
            platform.sync_path(self._folder)
        return dated

    def rotate(self, keep: int, extras: Collection[str]) -> None:
        """Delete all but the newest `keep` backups. One that was put to another use stays."""
        expected = {*backup.OWN_NAMES, *extras, _SERIES_FILE, *SYSTEM_NAMES}
        live_images = Path(self._store.files.name).resolve()
        with disk_errors(f"remove an old backup from {self._folder}"):
            for old in [*self._numbers()][keep:]:
                is_untouched = {path.name for path in old.glob("[!.]*")} <= expected
                if is_untouched and not live_images.is_relative_to(old.resolve()):
                    self._discard(old)

    def _numbers(self) -> dict[Path, int]:
        """Return the number of each backup in this series, the newest first."""
        found = []
        for path in self._folder.iterdir():
            if _NAME.fullmatch(path.name) and not path.is_symlink():
                with suppress(OSError, ValueError):
                    series, number = (path / _SERIES_FILE).read_text("ascii").split()
                    if series == self._id and (path / LEDGER_FILE).is_file():
                        found.append((int(number), path))
        return {path: number for number, path in sorted(found, reverse=True)}

    def _discard(self, folder: Path) -> None:
        if self._discarded.exists():
            shutil.rmtree(self._discarded)
        durable.rename(folder, self._discarded)
        platform.sync_path(self._folder)
        shutil.rmtree(self._discarded)
