"""The interface of a place that holds image files, and the names that they have there."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from picledger.storage.errors import FileMissing, StoreError

MARKER = "store-id"

_EXTENSIONS = {"image/png": "png", "image/jpeg": "jpg", "image/webp": "webp", "image/gif": "gif"}
_OUR_KEY = re.compile(
    r"(?:thumbnails/)?([0-9a-f]{2})/(?P<id>\1[0-9a-f]{62})(?:-[0-9a-f]{16})?\.(?:png|jpg|webp|gif)"
)


def digest(data: bytes | bytearray) -> str:
    """Return the SHA-256 of `data` in hex. An image's id is the digest of its stored bytes."""
    return hashlib.sha256(data).hexdigest()


def image_name(image_id: str, media_type: str) -> str:
    return f"{image_id[:2]}/{image_id}.{_EXTENSIONS[media_type]}"


def thumbnail_name(image_id: str) -> str:
    return f"thumbnails/{image_name(image_id, 'image/webp')}"


def image_id_in(key: str) -> str | None:
    """Return the id of the image that a file belongs to, or None if the name is not ours."""
    match = _OUR_KEY.fullmatch(key)
    return match["id"] if match else None


@dataclass(frozen=True, slots=True)
class Staged:
    """A file that is on disk but not in the ledger yet. Once placed it is found at `key`."""

    key: str
    temporary: str


class Part(NamedTuple):
    data: bytes
    version: Hashable
    """This identifies the whole file after the read. It differs once the file is changed."""


class Files(ABC):
    """A place that holds image files.

    Every failure is a `StoreError`. Reading an absent key raises `FileMissing`.
    """

    name: str
    """This says where the files are, and is safe to print."""

    @abstractmethod
    def stage(self, name: str, data: bytes) -> Staged:
        """Write `data` durably, without any lock. Follow with `place` or `discard`."""

    @abstractmethod
    def place(self, staged: Sequence[Staged]) -> None:
        """Make staged files durable under their keys. Call it inside the transaction."""

    def discard(self, staged: Staged) -> None:
        """Remove a file that was staged and never placed. It does not fail."""
        with suppress(StoreError):
            self.unlink([staged.temporary])

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    def read_verified(self, key: str, expected_digest: str) -> bytes | None:
        """Return the file's bytes, or None if it is absent or has another digest."""
        with suppress(FileMissing):
            if digest(data := self.read(key)) == expected_digest:
                return data
        return None

    @abstractmethod
    async def read_part(self, key: str, start: int, stop: int) -> Part:
        """Read from `start` up to `stop` or the file's end, without blocking the event loop."""

    def read_part_now(self, key: str, start: int, stop: int) -> Part | None:
        """Read as `read_part` does, or return None if that might wait or fail.

        Serving from the system's cache would otherwise spend most of its time on changing threads.
        """
        return None

    @abstractmethod
    def size(self, key: str) -> int | None:
        """Return the size of a file, or None if it is absent."""

    def size_of(self, key: str, recorded: int) -> int:
        """Return the size of a file, or 0 if it is absent.

        Where asking is costly, return `recorded`.
        """
        return self.size(key) or 0

    @abstractmethod
    def unlink(self, keys: Sequence[str]) -> set[str]:
        """Remove files, ignoring absent ones. Return the keys of those that are open, and stay."""

    @abstractmethod
    def keys(self) -> Iterator[str]:
        """Yield the key of every image and thumbnail, but none that an upload may still need."""

    @abstractmethod
    def stale_temporaries(self) -> list[str]:
        """Return the keys of staged files that were abandoned long ago."""

    @abstractmethod
    def is_empty(self) -> bool: ...

    def free_bytes(self) -> int | None:
        """Return the free space on the disk, or None where there is no disk to ask."""
        return None

    def is_nearly_full(self) -> bool:
        """Return whether the remaining space should be kept for images that people ask to store."""
        return False

    def check_writable(self) -> None:
        """Write a file and remove it again."""
        self.discard(self.stage("tmp/check.part", b"\n"))

    @abstractmethod
    def mark(self, store_id: str) -> None:
        """Set the place up, as belonging to the store with this id."""

    def marker(self) -> str | None:
        """Return the store id that was given to `mark`, or None if there is none."""
        with suppress(FileMissing):
            return self.read(MARKER).decode(errors="replace").strip()
        return None

    @abstractmethod
    def close(self) -> None: ...
