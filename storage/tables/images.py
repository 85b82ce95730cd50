"""Stored images, the uploads that they came from, and their thumbnails."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select, update

from picledger.storage import clock
from picledger.storage.ledger import Ledger, Transaction, batches, later, upsert
from picledger.storage.schema import images, originals, thumbnails

# This leads each digest in `originals`. Raise it when a file that was converted before would now
# give another image or a note, so that such files are normalised anew at their next upload.
_CONVERSION = "2:"


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    key: str
    media_type: str
    bytes: int
    width: int
    height: int
    frames: int


@dataclass(frozen=True, slots=True)
class Thumbnail:
    key: str
    digest: str
    bytes: int


class Deadlines(NamedTuple):
    """The times until which an image is kept. `schema.images` explains each."""

    grace_until: int
    promised_until: int


COLUMNS = [images.c[name] for name in Image.__dataclass_fields__]

# Metadata can make endless files of one image. Forgetting one costs only another decode.
_ORIGINALS_PER_IMAGE = 20

_WITH_IDS = select(*COLUMNS).where(images.c.id.in_(bindparam("ids")))
_THUMBNAIL = select(thumbnails.c.key, thumbnails.c.digest, thumbnails.c.bytes).where(
    thumbnails.c.image_id == bindparam("id")
)


def find(tx: Transaction, image_id: str) -> Image | None:
    row = tx.execute(select(*COLUMNS).where(images.c.id == image_id)).first()
    return Image(*row) if row else None


def find_all(tx: Transaction, image_ids: Sequence[str]) -> dict[str, Image]:
    """Return those of the images that are stored, keyed by id."""
    found = (tx.execute(_WITH_IDS, {"ids": ids}) for ids in batches(image_ids))
    return {row.id: Image(*row) for rows in found for row in rows}


def find_by_original(tx: Transaction, original: str) -> Image | None:
    """Return the image that bytes with this digest became when last uploaded, or None."""
    key = _CONVERSION + original
    became = tx.scalar(select(originals.c.image_id).where(originals.c.digest == key))
    return find(tx, became or original)


def read_all(tx: Transaction) -> list[Image]:
    """Return every image in order of id. It reads in pages, so that no statement runs for long."""
    found: list[Image] = []
    query = select(*COLUMNS).order_by(images.c.id).limit(5000)
    while page := tx.execute(query.where(images.c.id > (found[-1].id if found else ""))).all():
        found += (Image(*row) for row in page)
    return found


def live_keys(tx: Transaction, image_ids: Iterable[str]) -> set[str]:
    """Return the file keys of those images that still have rows, and of their thumbnails."""
    ids = list(image_ids)
    own = select(images.c.key).where(images.c.id.in_(ids))
    small = select(thumbnails.c.key).where(thumbnails.c.image_id.in_(ids))
    return set(tx.scalars(own.union_all(small)))


def create(tx: Transaction, image: Image, deadlines: Deadlines) -> None:
    tx.execute(insert(images), asdict(image) | deadlines._asdict() | {"created_at": clock.now()})


def extend_deadlines(tx: Transaction, image_id: str, deadlines: Deadlines) -> None:
    """Move an image's deadlines forward. One that is already later stays."""
    extended = {name: later(images.c[name], at) for name, at in deadlines._asdict().items()}
    tx.execute(update(images).where(images.c.id == image_id).values(extended))


def set_key(tx: Transaction, image_id: str, key: str) -> None:
    tx.execute(update(images).where(images.c.id == image_id).values(key=key))


def remember_original(tx: Transaction, original: str, image_id: str) -> None:
    if original != image_id:
        statement = upsert(tx, originals).on_conflict_do_update(
            index_elements=["digest"], set_={"image_id": image_id}
        )
        own = originals.c.image_id == image_id
        if (tx.scalar(select(func.count()).where(own)) or 0) >= _ORIGINALS_PER_IMAGE:
            tx.execute(delete(originals).where(own))
        tx.execute(statement, {"digest": _CONVERSION + original, "image_id": image_id})


async def find_thumbnail(ledger: Ledger, image_id: str) -> Thumbnail | None:
    row = await ledger.fetch_one(_THUMBNAIL, id=image_id)
    return Thumbnail(*row) if row else None


def swap_thumbnail(tx: Transaction, image_id: str, new: Thumbnail) -> Thumbnail | None:
    """Record an image's thumbnail, and return the one that it replaces."""
    old, values = tx.execute(_THUMBNAIL, {"id": image_id}).first(), asdict(new)
    statement = upsert(tx, thumbnails).on_conflict_do_update(
        index_elements=["image_id"], set_=values
    )
    tx.execute(statement, {"image_id": image_id, **values})
    return Thumbnail(*old) if old else None
