"""Finding and adding images. Adding follows the protocol in `docs/storage.md`."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from sqlalchemy import bindparam, case, delete, func, select

from storage import clock
from storage.errors import FileMissing, ImageVanished, StorageFull, StoreError
from storage.files import Files, Staged, image_name, thumbnail_name
from storage.ledger import Transaction, batches, lock, upsert
from storage.schema import doomed, images, originals, thumbnails
from storage.store import Store

T = TypeVar("T")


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


@dataclass(frozen=True, slots=True)
class Arrival:
    """An image on its way in. Without `staged` it counts on a file that is already stored."""

    image: Image
    staged: Staged | None = None
    original: str | None = None
    """The digest of the bytes as given. None if only an id was given, which is no upload."""


@dataclass(frozen=True, slots=True)
class Terms:
    """The deadlines that uploads get (see `schema.images`) and the cap that they must fit."""

    grace_until: int
    promised_until: int = 0
    max_bytes: int | None = None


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


def sound_copy(files: Files, key: str, image_id: str) -> bytes | None:
    """The file at `key`, if it is there and is the image."""
    with suppress(FileMissing):
        if digest(data := files.read(key)) == image_id:
            return data
    return None


def is_intact(store: Store, image: Image) -> bool:
    return sound_copy(store.files, image.key, image.id) is not None


def stored_bytes(tx: Transaction) -> int:
    """The size of all images and thumbnails."""
    return sum(int(tx.scalar(select(func.sum(t.c.bytes))) or 0) for t in (images, thumbnails))


def stage(
    store: Store, data: bytes, media_type: str, size: tuple[int, int], frames: int
) -> Arrival:
    """Write a normalised image, unlocked. Pass the result to `add`, or else to `abandon`."""
    image_id = digest(data)
    staged = store.files.stage(image_name(image_id, media_type), data)
    return Arrival(Image(image_id, staged.key, media_type, len(data), *size, frames), staged)


def abandon(store: Store, arrivals: Iterable[Arrival]) -> None:
    for arrival in arrivals:
        if arrival.staged:
            store.files.discard(arrival.staged)


def add(
    store: Store, arrivals: Sequence[Arrival], terms: Terms, refer: Callable[[Transaction], T]
) -> T:
    """Store images and, through `refer`, the rows that refer to them: all of it or nothing.

    Raises `ImageVanished` if an arrival without a file has lost its row, and `StorageFull`.
    """
    fresh: dict[str, str] = {}
    try:
        with store.ledger.writing() as tx:
            lock(tx, (arrival.image.id for arrival in arrivals))
            _admit(tx, arrivals, terms.max_bytes)
            staged = {a.staged.key: a.image.id for a in arrivals if a.staged}
            fresh = {key: owner for key, owner in staged.items() if store.files.size(key) is None}
            store.files.place([arrival.staged for arrival in arrivals if arrival.staged])
            for arrival in arrivals:
                if arrival.original:
                    _record(tx, arrival, terms)
            return refer(tx)
    except Exception:
        abandon(store, arrivals)
        _withdraw(store, fresh)
        raise


def _admit(tx: Transaction, arrivals: Sequence[Arrival], max_bytes: int | None) -> None:
    ids = [arrival.image.id for arrival in arrivals]
    known = set(tx.scalars(select(images.c.id).where(images.c.id.in_(ids))))
    new = [arrival for arrival in arrivals if arrival.image.id not in known]
    if any(arrival.staged is None for arrival in new):
        raise ImageVanished("an image was removed while it was being used")
    _require_room(tx, sum({a.image.id: a.image.bytes for a in new}.values()), max_bytes)


def _require_room(tx: Transaction, wanted: int, max_bytes: int | None) -> None:
    if wanted and max_bytes is not None:
        lock(tx, ["room"])
        if stored_bytes(tx) + wanted > max_bytes:
            raise StorageFull(f"the store has reached max_storage ({max_bytes:,} bytes)")


def _record(tx: Transaction, arrival: Arrival, terms: Terms) -> None:
    image = arrival.image
    deadlines = {"grace_until": terms.grace_until, "promised_until": terms.promised_until}
    changes: dict[str, Any] = {
        name: case((images.c[name] < moment, moment), else_=images.c[name])
        for name, moment in deadlines.items()
    }
    if arrival.staged:
        changes["key"] = image.key
        _supersede(tx, image.id, find(tx, image.id), image.key)
    row = asdict(image) | deadlines | {"created_at": clock.now()}
    tx.execute(upsert(tx, images).on_conflict_do_update(index_elements=["id"], set_=changes), row)
    if arrival.original != image.id:
        alias = {"image_id": image.id}
        statement = upsert(tx, originals).on_conflict_do_update(
            index_elements=["digest"], set_=alias
        )
        tx.execute(statement, {"digest": arrival.original, **alias})


def _supersede(tx: Transaction, image_id: str, old: Image | Thumbnail | None, key: str) -> None:
    """Let the file at `key` live, and doom the one that it replaces."""
    tx.execute(delete(doomed).where(doomed.c.key == key))
    if old and old.key != key:
        row = {"key": old.key, "image_id": image_id, "bytes": old.bytes}
        tx.execute(upsert(tx, doomed).on_conflict_do_nothing(), row)


def _withdraw(store: Store, placed: dict[str, str]) -> None:
    """Unlink files whose transaction failed, unless another has claimed them since."""
    if placed:
        with suppress(StoreError), store.ledger.writing() as tx:
            lock(tx, placed.values())
            store.files.unlink(sorted(placed.keys() - live_keys(tx, placed.values())))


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
    row = await store.ledger.glance(_THUMBNAIL, id=image_id)
    return Thumbnail(*row) if row else None


def add_thumbnail(store: Store, image_id: str, data: bytes, max_bytes: int | None) -> None:
    """Keep a thumbnail, in place of any earlier one. Raises as `add` does."""
    staged = store.files.stage(thumbnail_name(image_id), data)
    values = asdict(Thumbnail(staged.key, digest(data), len(data)))
    try:
        with store.ledger.writing() as tx:
            lock(tx, [image_id])
            if find(tx, image_id) is None:
                raise ImageVanished("an image was removed while its thumbnail was being made")
            _require_room(tx, len(data), max_bytes)
            store.files.place([staged])
            old = tx.execute(_THUMBNAIL, {"id": image_id}).first()
            _supersede(tx, image_id, Thumbnail(*old) if old else None, staged.key)
            statement = upsert(tx, thumbnails).on_conflict_do_update(
                index_elements=["image_id"], set_=values
            )
            tx.execute(statement, {"image_id": image_id, **values})
    except Exception:
        store.files.discard(staged)
        _withdraw(store, {staged.key: image_id})
        raise
