"""What the store needs from the place that holds its image files, and how they are named."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from storage.errors import FileMissing, StoreError

EXTENSIONS = {"image/png": "png", "image/jpeg": "jpg", "image/webp": "webp", "image/gif": "gif"}

MARKER = "store-id"

_OUR_KEY = re.compile(
    r"(?:thumbnails/)?([0-9a-f]{2})/(?P<id>\1[0-9a-f]{62})(?:-[0-9a-f]{16})?\.(?:png|jpg|webp|gif)"
)


def image_name(image_id: str, media_type: str) -> str:
    return f"{image_id[:2]}/{image_id}.{EXTENSIONS[media_type]}"


def thumbnail_name(image_id: str) -> str:
    return f"thumbnails/{image_name(image_id, 'image/webp')}"


def image_id_in(key: str) -> str | None:
    """The image that a file belongs to, or None if the key is not our kind of name."""
    match = _OUR_KEY.fullmatch(key)
    return match["id"] if match else None


@dataclass(frozen=True, slots=True)
class Staged:
    """Bytes that are durable, but not yet the ledger's. Once placed they are found at `key`."""

    key: str
    temporary: str


class Files(ABC):
    """Failures leave as `StoreError`; reading an absent key is `FileMissing`."""

    name: str
    """Where the files are, fit to print."""

    @abstractmethod
    def stage(self, name: str, data: bytes) -> Staged:
        """Write `data` durably, without any lock. Follow with `place` or `discard`."""

    @abstractmethod
    def place(self, staged: Sequence[Staged]) -> None:
        """Make staged files durable under their keys. Call it inside the transaction."""

    def discard(self, staged: Staged) -> None:
        """Drop what was staged and never placed. It does not fail."""
        with suppress(StoreError):
            self.unlink([staged.temporary])

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def stream(self, key: str, start: int, stop: int) -> AsyncGenerator[bytes]:
        """The bytes from `start` up to `stop`, in pieces, without blocking the event loop."""

    @abstractmethod
    def size(self, key: str) -> int | None:
        """The size of a file, or None if it is absent."""

    def size_of(self, key: str, recorded: int) -> int:
        """What unlinking a file frees. Where asking is costly, the recorded size will do."""
        return self.size(key) or 0

    @abstractmethod
    def unlink(self, keys: Sequence[str]) -> None:
        """Remove files. Absent ones are fine."""

    @abstractmethod
    def keys(self) -> Iterator[str]:
        """Every file of our kind of name that no running upload can still claim unlocked."""

    @abstractmethod
    def stale_temporaries(self) -> list[str]:
        """Keys of staged files that were abandoned long ago."""

    @abstractmethod
    def is_empty(self) -> bool: ...

    def is_nearly_full(self) -> bool:
        """Whether what room is left should be kept for images that people asked to store."""
        return False

    @abstractmethod
    def mark(self, store_id: str) -> None:
        """Set the place up, as belonging to the store with this id."""

    def marker(self) -> str | None:
        """The id given to `mark`, or None."""
        with suppress(FileMissing):
            return self.read(MARKER).decode(errors="replace").strip()
        return None
