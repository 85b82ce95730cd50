"""Taking single images out of the shows, picks and occurrences that refer to them.

A show keeps its other images at their links, and one that has no other is removed. The work is
done in batches, so a job that was interrupted must be run again, which finishes it.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import delete, select

from picledger.storage.admin.progress import Progress, batches_by_work
from picledger.storage.admin.prune import Counts
from picledger.storage.ledger import Transaction, lock, lock_topic, unindexed
from picledger.storage.lifecycle import removal
from picledger.storage.lifecycle.removal import File
from picledger.storage.store import Store
from picledger.storage.tables import derivations, edits, holdings, images, references, shows
from picledger.storage.tables.references import ImageLink, ReferenceKind

_Batch = tuple[str, ReferenceKind, list[str]]
"""An image's id, and rows of one kind from which one transaction takes it."""


def remove_links(store: Store, links: Sequence[ImageLink], progress: Progress) -> Counts:
    """Take each image from its show or pick, and count the shows and images that go as a result."""
    counts = Counts()
    for kind in (references.SHOWS, references.PICKS):
        by_row = defaultdict(list)
        for link in links:
            if link.kind is kind:
                by_row[link.row_id].append(link)
        work = store.ledger.read_sync(batches_by_work, kind.table, sorted(by_row), kind.work)
        for batch in progress(work, "Removing links"):
            some = [link for row_id in batch for link in by_row[row_id]]
            emptied, files = store.ledger.write_batch(_delete_links, some)
            counts.shows += emptied
            counts.images += len({file.image_id for file in files})
            counts.bytes += removal.unlink_queued(store, files)
    return counts


def find_targets(tx: Transaction, image_id: str, owner: str | None, with_copies: bool) -> list[str]:
    """Return the image and then its copies, as far as `owner` holds them or they are stored."""
    ids = [image_id, *(derivations.copies_of(tx, image_id) if with_copies else [])]
    found = holdings.find_held(tx, owner, ids) if owner else images.find_all(tx, ids)
    return [one for one in dict.fromkeys(ids) if one in found]


def remove_image(
    store: Store,
    image_id: str,
    owner: str | None,
    kinds: Sequence[ReferenceKind],
    progress: Progress,
    *,
    with_copies: bool,
    last_row: str | None = None,
) -> Counts:
    """Take an image from one owner's rows, or from everybody's, and count the rows that lost one.

    The renditions that the proxy made of it go too. The image itself goes after its copies, and
    from the row `last_row` after all others, so that whatever named it does so until the end.
    """
    counts, ledger = Counts(), store.ledger
    done: set[str] = set()
    touched: dict[ReferenceKind, set[str]] = {kind: set() for kind in kinds}

    def work_left(tx: Transaction) -> list[_Batch]:
        work = []
        for target in reversed(find_targets(tx, image_id, owner, with_copies)):
            found = _batches_of(tx, target, owner, kinds, last_row)
            # An image that is only uploaded has no rows, but must be released all the same.
            work += found if found or target in done else [(target, kinds[0], [])]
        return work

    # The image may be shown again or marked while this runs, so it looks until nothing is left.
    while work := ledger.read_sync(work_left):
        for target, kind, ids in progress(work, "Removing"):
            files = ledger.write_batch(_detach, target, owner, kind, ids)
            counts.bytes += removal.unlink_queued(store, files)
            touched[kind].update(ids)
            done.add(target)
    counts.images = len(done)
    for kind, row_ids in touched.items():
        counts.count(kind, len(row_ids))
    return counts


def unlink_leftovers(store: Store) -> None:
    """Unlink the files whose rows a job deleted just before it was interrupted."""
    removal.unlink_queued(store, store.ledger.read_sync(removal.queued_files))


def _delete_links(tx: Transaction, links: Sequence[ImageLink]) -> tuple[int, list[File]]:
    """Return how many shows were left empty and removed, and the files to unlink."""
    image_ids = {link.image_id for link in links}
    _lock(tx, [*image_ids])
    for link in links:
        table = link.kind.link.table
        tx.execute(delete(table).where(link.column == link.id, table.c.position == link.position))
    show_ids = sorted({link.row_id for link in links if link.kind is references.SHOWS})
    emptied = sum(not show.images for show in shows.find_all(tx, show_ids))
    shows.tidy(tx, show_ids)
    holdings.release(tx, image_ids)
    return emptied, removal.delete_unreferenced(tx, image_ids, ~holdings.is_held())


def _batches_of(
    tx: Transaction,
    image_id: str,
    owner: str | None,
    kinds: Sequence[ReferenceKind],
    last_row: str | None,
) -> list[_Batch]:
    """Return the rows that refer to an image in batches, of which the last has `last_row`."""
    work = []
    for kind in kinds:
        referring = select(kind.link).where(kind.image_id == image_id, kind.link == kind.table.c.id)
        own = referring.where(unindexed(kind.table.c.owner) == owner) if owner else referring
        ids = sorted(set(tx.scalars(own)))
        work += [(image_id, kind, some) for some in batches_by_work(tx, kind.table, ids, kind.work)]
    return sorted(work, key=lambda batch: last_row in batch[2])


def _detach(
    tx: Transaction, image_id: str, owner: str | None, kind: ReferenceKind, ids: Sequence[str]
) -> list[File]:
    """Take an image from these rows, and return the files that nothing needs any more."""
    _lock(tx, [image_id])
    tx.execute(delete(kind.link.table).where(kind.image_id == image_id, kind.link.in_(ids)))
    freed = {image_id}
    if kind is references.SHOWS:
        shows.tidy(tx, ids)
    elif kind is references.OCCURRENCES:
        freed |= edits.delete_for(tx, ids)
        lock(tx, freed)
    if owner:
        holdings.stop_keeping(tx, owner, freed)
    holdings.release(tx, freed)
    return removal.delete_unreferenced(tx, freed, *([~holdings.is_held()] if owner else []))


def _lock(tx: Transaction, image_ids: Sequence[str]) -> None:
    lock(tx, image_ids)
    lock_topic(tx, "purge")  # without this, two purges at once could leave a show empty
