"""Adding images and thumbnails, by the protocol in `docs/storage.md`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import TypeVar

from sqlalchemy import case, insert, select, update

from storage import clock
from storage.errors import ImageVanished, StorageFull, StoreError
from storage.files import Staged, image_name, thumbnail_name
from storage.ledger import Transaction, lock, lock_topic, upsert
from storage.lifecycle import removal
from storage.lifecycle.removal import File
from storage.schema import images, originals, thumbnails
from storage.store import Store, read_identity
from storage.tables.images import (
    Image,
    Thumbnail,
    digest,
    find,
    find_all,
    is_intact,
    live_keys,
    stored_bytes,
)

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class PendingImage:
    """An image on its way in. Without `staged` it counts on a file that is already stored."""

    image: Image
    staged: Staged | None = None
    original: str | None = None
    """The digest of the bytes as given. None if only an id was given, which is no upload."""


@dataclass(frozen=True, slots=True)
class UploadPolicy:
    """The deadlines that uploads get (see `schema.images`) and the cap that they must fit."""

    grace_until: int
    promised_until: int = 0
    max_bytes: int | None = None


def stage(
    store: Store, data: bytes, media_type: str, size: tuple[int, int], frames: int
) -> PendingImage:
    """Write a normalised image, unlocked. Pass the result to `add`, or else to `abandon`."""
    image_id = digest(data)
    staged = store.files.stage(image_name(image_id, media_type), data)
    return PendingImage(Image(image_id, staged.key, media_type, len(data), *size, frames), staged)


def abandon(store: Store, pending_images: Iterable[PendingImage]) -> None:
    for pending in pending_images:
        if pending.staged:
            store.files.discard(pending.staged)


def add(
    store: Store,
    pending_images: Sequence[PendingImage],
    policy: UploadPolicy,
    refer: Callable[[Transaction], T],
) -> T:
    """Store images and, through `refer`, the rows that refer to them: all of it or nothing.

    Raises `ImageVanished` if an arrival without a file has lost its row, and `StorageFull`.
    """
    ids = [pending.image.id for pending in pending_images]
    with _placing(store, ids, {a.staged: a.image.id for a in pending_images if a.staged}) as tx:
        known = find_all(tx, ids)
        new = [pending for pending in pending_images if pending.image.id not in known]
        if any(pending.staged is None for pending in new):
            raise ImageVanished("an image was removed while it was being used")
        _require_room(tx, sum({a.image.id: a.image.bytes for a in new}.values()), policy.max_bytes)
        spares: list[File] = []
        for pending in pending_images:
            if pending.original:
                spares += _record(tx, store, pending, policy)
                _remember_original(tx, pending.original, pending.image.id)
        removal.queue_unlink(tx, spares)
        result = refer(tx)
    with suppress(StoreError):  # or else the next prune takes them
        removal.unlink_queued(store, spares)
    return result


def add_thumbnail(store: Store, image_id: str, data: bytes, max_bytes: int | None) -> None:
    """Keep a thumbnail, in place of any earlier one. Raises as `add` does."""
    staged = store.files.stage(thumbnail_name(image_id), data)
    with _placing(store, [image_id], {staged: image_id}) as tx:
        if find(tx, image_id) is None:
            raise ImageVanished("an image was removed while its thumbnail was being made")
        _require_room(tx, len(data), max_bytes)
        replaced = select(thumbnails.c.key, thumbnails.c.image_id, thumbnails.c.bytes).where(
            thumbnails.c.image_id == image_id, thumbnails.c.key != staged.key
        )
        removal.queue_unlink(tx, [File(*row) for row in tx.execute(replaced)])
        values = asdict(Thumbnail(staged.key, digest(data), len(data)))
        statement = upsert(tx, thumbnails).on_conflict_do_update(
            index_elements=["image_id"], set_=values
        )
        tx.execute(statement, {"image_id": image_id, **values})


@contextmanager
def _placing(
    store: Store, image_ids: Sequence[str], staged: Mapping[Staged, str]
) -> Iterator[Transaction]:
    """A transaction that holds the images' locks and has their files in place.

    If it fails, the files that it brought are taken back.
    """
    brought = {file.key: owner for file, owner in staged.items() if file.temporary == file.key}
    try:
        with store.ledger.writing() as tx:
            lock(tx, image_ids)
            if len(brought) < len(staged):  # a folder, which may have been unmounted meanwhile
                store.require_own_files(read_identity(tx))
            for file, owner in staged.items():
                if file.key not in brought and store.files.size(file.key) is None:
                    brought[file.key] = owner
            store.files.place(list(staged))
            removal.cancel_unlink(tx, [file.key for file in staged])
            yield tx
    except Exception:
        for file in staged:
            if file.temporary != file.key:
                store.files.discard(file)
        # Only under the lock: a commit whose answer was lost may have taken effect after all.
        if brought:
            with suppress(StoreError), store.ledger.writing() as tx:
                lock(tx, brought.values())
                store.files.unlink(sorted(brought.keys() - live_keys(tx, brought.values())))
        raise


def _require_room(tx: Transaction, wanted: int, max_bytes: int | None) -> None:
    if wanted and max_bytes is not None:
        lock_topic(tx, "room")
        if stored_bytes(tx) + wanted > max_bytes:
            raise StorageFull(f"the store has reached max_storage ({max_bytes:,} bytes)")


def _record(
    tx: Transaction, store: Store, pending: PendingImage, policy: UploadPolicy
) -> list[File]:
    """Write an upload's row. Returns the file that this leaves over, if any."""
    image, known = pending.image, find(tx, pending.image.id)
    deadlines = {"grace_until": policy.grace_until, "promised_until": policy.promised_until}
    if known is None:
        tx.execute(insert(images), asdict(image) | deadlines | {"created_at": clock.now()})
        return []
    own_row = update(images).where(images.c.id == image.id)
    later = {
        name: case((images.c[name] < at, at), else_=images.c[name])
        for name, at in deadlines.items()
    }
    tx.execute(own_row.values(later))
    if pending.staged and known.key != image.key:
        # A bucket now has two files for it. Readers may be at the old one, so that stays if it can.
        kept, spare = (known, image) if is_intact(store, known) else (image, known)
        tx.execute(own_row.values(key=kept.key))
        return [File(spare.key, image.id, image.bytes)]
    return []


def _remember_original(tx: Transaction, original: str, image_id: str) -> None:
    if original != image_id:
        statement = upsert(tx, originals).on_conflict_do_update(
            index_elements=["digest"], set_={"image_id": image_id}
        )
        tx.execute(statement, {"digest": original, "image_id": image_id})
