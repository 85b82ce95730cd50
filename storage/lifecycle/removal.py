"""Removing images, in the two transactions that `docs/storage.md` describes."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select

from picledger.storage import clock
from picledger.storage.errors import StoreError
from picledger.storage.ledger import Transaction, batches, lock, upsert
from picledger.storage.lifecycle import leases
from picledger.storage.schema import ADMIN, images, thumbnails, unlink_queue
from picledger.storage.store import Store
from picledger.storage.tables import holdings, references, usage
from picledger.storage.tables.images import live_keys


class File(NamedTuple):
    key: str
    image_id: str
    bytes: int


def files_of(tx: Transaction, image_ids: Collection[str]) -> list[File]:
    """Return the files of these images and of their thumbnails."""
    own = select(images.c.key, images.c.id, images.c.bytes).where(images.c.id.in_(image_ids))
    small = select(thumbnails.c.key, thumbnails.c.image_id, thumbnails.c.bytes)
    return [
        File(*row)
        for row in tx.execute(own.union_all(small.where(thumbnails.c.image_id.in_(image_ids))))
    ]


def delete_unreferenced(
    tx: Transaction, image_ids: Collection[str], *conditions: ColumnElement[bool]
) -> list[File]:
    """Delete those images that nothing refers to, and return their files, which are now queued.

    This is the first step of a removal, and `unlink_queued` is the second.
    """
    lock(tx, image_ids)
    unused = select(images.c.id).where(
        images.c.id.in_(image_ids), ~references.is_referenced(), *conditions
    )
    ids = tx.scalars(unused).all()
    files = files_of(tx, ids)
    queue_unlink(tx, files)
    holdings.release_all(tx, ids)
    tx.execute(delete(thumbnails).where(thumbnails.c.image_id.in_(ids)))
    tx.execute(delete(images).where(images.c.id.in_(ids)))
    if files:
        usage.add(tx, -sum(file.bytes for file in files))
    return files


def delete_unheld(tx: Transaction, owner: str, image_ids: Collection[str]) -> list[File]:
    """Delete the images that `owner` has released and that nobody holds, and queue their files.

    Left to the sweep, they would fill the disk outside any quota. The home's owner is trusted with
    the disk, and their files go only by a prune or a sweep, which reports them.
    """
    if owner == ADMIN:
        return []
    return delete_unreferenced(
        tx, image_ids, ~holdings.is_held(), images.c.grace_until <= clock.now()
    )


async def unlink_soon(store: Store, files: Sequence[File]) -> None:
    """Run `unlink_queued` on the ledger's writer. If that fails, the next prune does it."""
    if files:
        with suppress(StoreError):
            await store.ledger.run_in_writer(partial(unlink_queued, store, files))


def queue_unlink(tx: Transaction, files: Sequence[File]) -> None:
    if files:
        tx.execute(
            upsert(tx, unlink_queue).on_conflict_do_nothing(), [file._asdict() for file in files]
        )


def cancel_unlink(tx: Transaction, keys: Sequence[str]) -> None:
    if keys:
        tx.execute(delete(unlink_queue).where(unlink_queue.c.key.in_(keys)))


def queued_files(tx: Transaction) -> list[File]:
    return [File(*row) for row in tx.execute(select(unlink_queue))]


def unlink_queued(store: Store, files: Sequence[File]) -> int:
    """Unlink those queued files that still have no row, and return the bytes freed.

    They stay queued, for a later prune, while a lease is active, and on Windows while open.
    """
    return sum(store.ledger.write_batch(_unlink, store, batch) for batch in batches(files))


def _unlink(tx: Transaction, store: Store, files: Sequence[File]) -> int:
    image_ids = {file.image_id for file in files}
    lock(tx, image_ids)
    if leases.any_active(tx):
        return 0
    taken = delete(unlink_queue).where(unlink_queue.c.key.in_([file.key for file in files]))
    keys = set(tx.scalars(taken.returning(unlink_queue.c.key))) - live_keys(tx, image_ids)
    sizes = {file: store.files.size_of(file.key, file.bytes) for file in files if file.key in keys}
    in_use = store.files.unlink(sorted(keys))
    queue_unlink(tx, [file for file in sizes if file.key in in_use])
    return sum(size for file, size in sizes.items() if file.key not in in_use)
