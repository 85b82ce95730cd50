"""Removing one image from every show, pick and occurrence."""

from sqlalchemy import delete, exists

from storage.admin.prune import Counts
from storage.ledger import Transaction, batches, lock, lock_topic
from storage.lifecycle import removal
from storage.lifecycle.removal import File
from storage.schema import show_images, shows
from storage.store import Store
from storage.tables import edits, references


def purge(store: Store, image_id: str) -> Counts | None:
    """Returns how many rows of each kind lost the image, or None if it is not stored.

    A show keeps its other images at their links. One that had no other is removed, as are the
    renditions that the proxy made of it.
    """
    counts, files = store.ledger.write_sync(_detach, image_id)
    if not files:
        return None
    counts.bytes = removal.unlink_queued(store, files)
    return counts


def _detach(tx: Transaction, image_id: str) -> tuple[Counts, list[File]]:
    lock(tx, [image_id])
    lock_topic(tx, "purge")  # or two purges together could leave a show empty
    counts = Counts(images=1)
    touched = {kind: references.referring_ids(tx, kind, image_id) for kind in references.ALL}
    for kind, ids in touched.items():
        counts.count(kind, len(ids))
        tx.execute(delete(kind.link.table).where(kind.image_id == image_id))
    renditions = edits.delete_for(tx, touched[references.OCCURRENCES])
    is_empty = ~exists().where(show_images.c.show_id == shows.c.id)
    for batch in batches(touched[references.SHOWS]):
        tx.execute(delete(shows).where(shows.c.id.in_(batch), is_empty))
    return counts, removal.delete_unreferenced(tx, {image_id, *renditions})
