"""Stored images and their thumbnails: finding them, and checking their files."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from storage.errors import FileMissing
from storage.files import Files
from storage.ledger import Transaction, batches
from storage.schema import images, originals, thumbnails
from storage.store import Store


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    key: str
    media_type: str
    bytes: int
    width: int
    height: int
    frames: int


COLUMNS = [images.c[name] for name in Image.__dataclass_fields__]


@dataclass(frozen=True, slots=True)
class Thumbnail:
    key: str
    digest: str
    bytes: int


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def find(tx: Transaction, image_id: str) -> Image | None:
    row = tx.execute(select(*COLUMNS).where(images.c.id == image_id)).first()
    return Image(*row) if row else None


def find_all(tx: Transaction, image_ids: Sequence[str]) -> dict[str, Image]:
    """Those of the images that are stored."""
    queries = (select(*COLUMNS).where(images.c.id.in_(batch)) for batch in batches(image_ids))
    return {row.id: Image(*row) for query in queries for row in tx.execute(query)}


def find_by_original(tx: Transaction, original: str) -> Image | None:
    """The image that bytes with this digest became when they were last uploaded."""
    became = tx.scalar(select(originals.c.image_id).where(originals.c.digest == original))
    return find(tx, became or original)


def read_verified(files: Files, key: str, image_id: str) -> bytes | None:
    """The file at `key`, if it is there and is the image."""
    with suppress(FileMissing):
        if digest(data := files.read(key)) == image_id:
            return data
    return None


def is_intact(store: Store, image: Image) -> bool:
    return read_verified(store.files, image.key, image.id) is not None


def stored_bytes(tx: Transaction) -> int:
    """The size of all images and thumbnails."""
    return sum(int(tx.scalar(select(func.sum(t.c.bytes))) or 0) for t in (images, thumbnails))


def live_keys(tx: Transaction, image_ids: Iterable[str]) -> set[str]:
    """The keys of the files that these images have rows for."""
    ids = list(image_ids)
    own = select(images.c.key).where(images.c.id.in_(ids))
    small = select(thumbnails.c.key).where(thumbnails.c.image_id.in_(ids))
    return set(tx.scalars(own.union_all(small)))


_THUMBNAIL = select(thumbnails.c.key, thumbnails.c.digest, thumbnails.c.bytes).where(
    thumbnails.c.image_id == bindparam("id")
)


async def find_thumbnail(store: Store, image_id: str) -> Thumbnail | None:
    row = await store.ledger.fetch_one(_THUMBNAIL, id=image_id)
    return Thumbnail(*row) if row else None
