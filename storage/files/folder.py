"""Image files in a folder."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import aiofiles

from picledger.storage import durable, platform
from picledger.storage.errors import FileMissing, StorageFull, StoreUnavailable, disk_errors
from picledger.storage.files.base import MARKER, Files, Part, Staged, image_id_in

_TEMPORARY = "tmp"
_STALE_SECONDS = 3600
_UNLINK_SHARE = 50
# Images never fill a disk: the ledger needs room to record even their removal.
_HEADROOM_BYTES = 64 * 1024 * 1024
NEARLY_FULL_BYTES = 1024 * 1024 * 1024
"""With less free disk than this, the proxy stops storing images."""
_BAD_FILE = (errno.EIO, errno.EACCES, errno.ELOOP)

SYSTEM_NAMES = (
    "lost+found",
    ".DS_Store",
    "desktop.ini",
    "Thumbs.db",
    "$RECYCLE.BIN",
    "System Volume Information",
)
"""A fresh volume or a file manager leaves these in a folder that is otherwise empty."""


class Folder(Files):
    def __init__(self, root: Path) -> None:
        self.name = str(root)
        self._root = root
        # Serving has threads of its own, so that it never queues behind uploads.
        self._serving = ThreadPoolExecutor(4, "serving")
        self._can_read_now = True

    def stage(self, name: str, data: bytes) -> Staged:
        temporary = f"{_TEMPORARY}/{secrets.token_hex(16)}.part"
        with disk_errors(f"write to {self.name}"):
            disk = shutil.disk_usage(self._root)
            if disk.free - len(data) < min(_HEADROOM_BYTES, disk.total // 8):
                raise StorageFull(f"the disk that holds {self.name} is full")
            (self._root / _TEMPORARY).mkdir(mode=platform.SUBFOLDER_MODE, exist_ok=True)
            durable.write_new(self._root / temporary, data)
        return Staged(name, temporary)

    def place(self, staged: Sequence[Staged]) -> None:
        changed: set[Path] = set()
        with disk_errors(f"write to {self.name}"):
            for file in staged:
                target = self._root / file.key
                for part in reversed(Path(file.key).parents[:-1]):
                    with suppress(FileExistsError):
                        (self._root / part).mkdir(mode=platform.SUBFOLDER_MODE)
                        changed.add((self._root / part).parent)
                _move(self._root / file.temporary, target)
                changed.add(target.parent)
            for folder in changed:
                platform.sync_path(folder)

    def read(self, key: str) -> bytes:
        with self._reading(key):
            return durable.read(self._root / key)

    async def read_part(self, key: str, start: int, stop: int) -> Part:
        with self._reading(key):
            # Not `async with`, which would close the file on the default executor.
            file = await aiofiles.open(
                self._root / key, "rb", opener=_open_when_free, executor=self._serving
            )
            try:
                await file.seek(start)
                return Part(await file.read(stop - start), _version(file.fileno()))
            finally:
                await file.close()

    def read_part_now(self, key: str, start: int, stop: int) -> Part | None:
        if not self._can_read_now:
            return None
        try:
            descriptor = os.open(f"{self.name}/{key}", os.O_RDONLY | platform.READ_FLAGS)
            try:
                return Part(platform.read_cached(descriptor, start, stop), _version(descriptor))
            finally:
                os.close(descriptor)
        except OSError as error:
            # On a network file system even opening a file may wait, so it is not tried again.
            self._can_read_now = error.errno != errno.EOPNOTSUPP
            return None

    def size(self, key: str) -> int | None:
        try:
            return os.stat(f"{self.name}/{key}").st_size  # noqa: PTH116
        except OSError:
            # A prune asks about every file twice, and these or a `Path` cost more than the call.
            with suppress(FileMissing), self._reading(key):
                raise
        return None

    def unlink(self, keys: Sequence[str]) -> set[str]:
        def unlink_each(share: Sequence[str]) -> set[str]:
            in_use = set()
            for key in share:
                try:
                    (self._root / key).unlink(missing_ok=True)
                except platform.IN_USE:
                    in_use.add(key)
            return in_use

        with disk_errors(f"remove files from {self.name}"):
            if len(keys) <= _UNLINK_SHARE:
                return unlink_each(keys)
            # Every write waits while a prune unlinks a batch, and threads do that in half the time.
            shares = [keys[at : at + _UNLINK_SHARE] for at in range(0, len(keys), _UNLINK_SHARE)]
            with ThreadPoolExecutor(4) as threads:
                return set[str]().union(*threads.map(unlink_each, shares))

    def keys(self) -> Iterator[str]:
        for folder, _, names in os.walk(self._root):
            prefix = Path(folder).relative_to(self._root).as_posix()
            yield from filter(image_id_in, (f"{prefix}/{name}" for name in names))

    def stale_temporaries(self) -> list[str]:
        stale = []
        for path in (self._root / _TEMPORARY).glob("*.part"):
            with suppress(FileNotFoundError):  # placed this very moment
                if path.stat().st_mtime < time.time() - _STALE_SECONDS:
                    stale.append(f"{_TEMPORARY}/{path.name}")
        return stale

    def is_empty(self) -> bool:
        with disk_errors(f"read {self.name}"):
            return not self._root.exists() or all(
                path.name in (*SYSTEM_NAMES, _TEMPORARY) for path in self._root.iterdir()
            )

    def free_bytes(self) -> int:
        with disk_errors(f"read {self.name}"):
            return shutil.disk_usage(self._root).free

    def is_nearly_full(self) -> bool:
        with disk_errors(f"read {self.name}"):
            disk = shutil.disk_usage(self._root)
        return disk.free < min(NEARLY_FULL_BYTES, disk.total // 4)

    def check_writable(self) -> None:
        super().check_writable()
        if not os.access(self._root, os.W_OK):
            raise StoreUnavailable(f"cannot write to {self.name}: it is read-only")

    def close(self) -> None:
        self._serving.shutdown()

    def mark(self, store_id: str) -> None:
        with disk_errors(f"create {self.name}"):
            durable.create_folder(self._root)
            platform.sync_path(self._root.parent)
        self.place([self.stage(MARKER, f"{store_id}\n".encode())])

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        with disk_errors(f"read {self._root / key}"):
            try:
                yield
            except OSError as error:
                # One file on a bad sector is repairable damage, not an outage.
                if error.errno == errno.ENOENT or (error.errno in _BAD_FILE and key != MARKER):
                    raise FileMissing(f"{self._root / key}: {error.strerror}") from error
                raise


def _open_when_free(path: str, flags: int) -> int:
    return platform.retry_while_in_use(lambda: os.open(path, flags))


def _move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except platform.IN_USE:
        # Mostly a reader has the target open, and then it is the same image and can stay.
        with suppress(OSError):
            if target.read_bytes() == source.read_bytes():
                source.unlink()
                return
        durable.rename(source, target)


def _version(descriptor: int) -> Hashable:
    facts = os.fstat(descriptor)
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
