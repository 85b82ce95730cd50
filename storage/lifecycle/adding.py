"""Adding images and thumbnails, by the protocol in `docs/storage.md`."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from picledger.storage.errors import ImageVanished, NotStarted, StorageFull, StoreError
from picledger.storage.files import Staged, digest, image_name, thumbnail_name
from picledger.storage.ledger import Transaction, lock
from picledger.storage.ledger.base import Turn
from picledger.storage.lifecycle import removal
from picledger.storage.lifecycle.removal import File
from picledger.storage.store import Store
from picledger.storage.tables import holdings, identity, images, quotas, usage
from picledger.storage.tables.holdings import Claim
from picledger.storage.tables.images import Deadlines, Image, Thumbnail

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class PendingImage:
    """An image that is about to be added. Without `staged` it relies on a stored file."""

    image: Image
    staged: Staged | None = None
    original: str | None = None
    """This is the digest of the bytes as uploaded, or None if the request only named an id."""


@dataclass(frozen=True, slots=True)
class UploadPolicy:
    """The deadlines that uploads get (see `schema.images`), and the cap that they must fit."""

    grace_until: int
    promised_until: int = 0
    max_bytes: int | None = None
    claim: Claim | None = None
    """The claim is None only for a repair, which changes nobody's holdings."""


def stage(store: Store, image: Image, data: bytes | bytearray) -> PendingImage:
    """Write the bytes whose digest is `image.id`. Pass the result to `add` or to `abandon`."""
    staged = store.files.stage(image_name(image.id, image.media_type), bytes(data))
    return PendingImage(replace(image, key=staged.key), staged)


async def stage_in_thread(store: Store, image: Image, data: bytes | bytearray) -> PendingImage:
    """Run `stage` in a thread. If the caller is cancelled, no file is left."""
    staging = asyncio.create_task(asyncio.to_thread(stage, store, image, data))

    async def undo() -> None:
        with suppress(StoreError):
            await asyncio.to_thread(abandon, store, [await staging])

    try:
        return await asyncio.shield(staging)
    except asyncio.CancelledError:
        await asyncio.shield(undo())
        raise


def abandon(store: Store, pending: Iterable[PendingImage]) -> None:
    for one in pending:
        if one.staged:
            store.files.discard(one.staged)


async def add(
    store: Store,
    pending: Sequence[PendingImage],
    policy: UploadPolicy,
    refer: Callable[[Transaction], T],
    turn: Turn = None,
) -> T:
    """Store images and, through `refer`, the rows that refer to them: all of it or nothing.

    The write is queued once `turn` has been entered.
    Raises `ImageVanished` if an image without a staged file was pruned, and `StorageFull`.
    """
    job = partial(add_sync, store, pending, policy, refer)
    return await _write_or_else(store, job, partial(abandon, store, pending), turn)


def add_sync(
    store: Store,
    pending: Sequence[PendingImage],
    policy: UploadPolicy,
    refer: Callable[[Transaction], T],
) -> T:
    ids = [one.image.id for one in pending]
    with _placing(store, ids, {p.staged: p.image.id for p in pending if p.staged}) as tx:
        known = images.find_all(tx, ids)
        new = [one for one in pending if one.image.id not in known]
        if any(one.staged is None for one in new):
            raise ImageVanished("an image was removed while it was being used")
        spares: list[File] = []
        for one in pending:
            if one.original:
                spares += _record(tx, store, one, policy)
                images.remember_original(tx, one.original, one.image.id)
        removal.queue_unlink(tx, spares)
        with _within_limits(tx, policy):
            if policy.claim:
                holdings.hold(tx, policy.claim, (one.image for one in pending))
            result = refer(tx)
        _charge(tx, sum({p.image.id: p.image.bytes for p in new}.values()), policy.max_bytes)
    with suppress(StoreError):  # the next prune removes them
        removal.unlink_queued(store, spares)
    return result


async def add_thumbnail(store: Store, image_id: str, data: bytes, max_bytes: int | None) -> None:
    """Store a thumbnail, in place of any earlier one. Raises `ImageVanished` or `StorageFull`."""
    staged = await asyncio.to_thread(store.files.stage, thumbnail_name(image_id), data)

    def record() -> None:
        with _placing(store, [image_id], {staged: image_id}) as tx:
            if images.find(tx, image_id) is None:
                raise ImageVanished("an image was removed while its thumbnail was being made")
            old = images.swap_thumbnail(
                tx, image_id, Thumbnail(staged.key, digest(data), len(data))
            )
            _charge(tx, len(data) - (old.bytes if old else 0), max_bytes)
            if old and old.key != staged.key:
                removal.queue_unlink(tx, [File(old.key, image_id, old.bytes)])

    await _write_or_else(store, record, partial(store.files.discard, staged))


async def _write_or_else(
    store: Store, job: Callable[[], T], clean_up: Callable[[], None], turn: Turn = None
) -> T:
    """Run `job` on the writer, or `clean_up` if it times out or is cancelled in the queue."""
    claim = threading.Lock()

    def run_unless_cancelled() -> T:
        if not claim.acquire(blocking=False):
            raise NotStarted("the write was cancelled")
        return job()

    try:
        return await store.ledger.run_in_writer(run_unless_cancelled, turn)
    finally:
        if claim.acquire(blocking=False):
            await asyncio.shield(asyncio.to_thread(clean_up))


@contextmanager
def _placing(
    store: Store, image_ids: Sequence[str], staged: Mapping[Staged, str]
) -> Iterator[Transaction]:
    """Open a transaction that holds the images' locks and has their files in place.

    If it fails, the files that it added are removed again.
    """
    added = {file.key: owner for file, owner in staged.items() if file.temporary == file.key}
    try:
        with store.ledger.writing() as tx:
            lock(tx, image_ids)
            if len(added) < len(staged):  # a folder, which may have been unmounted meanwhile
                store.require_own_files(identity.read(tx))
            for file, owner in staged.items():
                if file.key not in added and store.files.size(file.key) is None:
                    added[file.key] = owner
            store.files.place(list(staged))
            removal.cancel_unlink(tx, [file.key for file in staged])
            yield tx
    except Exception:
        for file in staged:
            if file.temporary != file.key:
                store.files.discard(file)
        # Files are removed only under the lock, and only if they have no row: a commit whose answer
        # was lost may have taken effect after all.
        if added:
            with suppress(StoreError), store.ledger.writing() as tx:
                lock(tx, added.values())
                store.files.unlink(sorted(added.keys() - images.live_keys(tx, added.values())))
        raise


@contextmanager
def _within_limits(tx: Transaction, policy: UploadPolicy) -> Iterator[None]:
    """Refuse what the block adds for a user, if it passes their quota or its texts pass the cap."""
    if policy.claim is None or policy.claim.quota_share is None:
        yield
        return
    before = quotas.read(tx, policy.claim.owner, to_change=True)
    yield
    after = quotas.read(tx, policy.claim.owner)
    quotas.require_within(before, after, policy.claim.quota_share, policy.max_bytes)
    if after.text_bytes > before.text_bytes:
        _require_under_cap(tx, policy.max_bytes)


def _charge(tx: Transaction, size: int, max_bytes: int | None) -> None:
    if size:
        usage.add(tx, size)
    if size > 0:
        _require_under_cap(tx, max_bytes)


def _require_under_cap(tx: Transaction, max_bytes: int | None) -> None:
    if max_bytes is not None and usage.counted_bytes(tx) > max_bytes:
        raise StorageFull(f"the store has reached max_storage ({max_bytes:,} bytes)")


def _record(tx: Transaction, store: Store, one: PendingImage, policy: UploadPolicy) -> list[File]:
    """Write an upload's row, and return the file that this makes redundant, if there is one."""
    image, known = one.image, images.find(tx, one.image.id)
    deadlines = Deadlines(policy.grace_until, policy.promised_until)
    if known is None:
        images.create(tx, image, deadlines)
        return []
    images.extend_deadlines(tx, image.id, deadlines)
    if one.staged and known.key != image.key:
        # A bucket now has two files for it. Readers may be at the old one, so that stays if it can.
        kept, spare = (known, image) if store.is_intact(known) else (image, known)
        images.set_key(tx, image.id, kept.key)
        return [File(spare.key, image.id, image.bytes)]
    return []
