"""Taking one image out of everything at once."""

from sqlalchemy import delete, exists

from storage.admin.prune import Tally
from storage.ledger import Transaction, batches, lock, lock_topic
from storage.lifecycle import removal
from storage.lifecycle.removal import File
from storage.schema import show_images, shows
from storage.store import Store
from storage.tables import references


def purge(store: Store, image_id: str) -> Tally | None:
    """Returns how many rows of each kind lost the image, or None if it is not stored.

    A show keeps its other images at their links. One that had no other goes too.
    """
    tally, files = store.ledger.write(_detach, image_id)
    if not files:
        return None
    tally.bytes = removal.unlink(store, files)
    return tally


def _detach(tx: Transaction, image_id: str) -> tuple[Tally, list[File]]:
    lock(tx, [image_id])
    lock_topic(tx, "purge")  # or two could each leave the other the last image of a show
    tally = Tally(images=1)
    touched = {holder: references.holding(tx, holder, image_id) for holder in references.ALL}
    for holder, ids in touched.items():
        tally.count(holder, len(ids))
        tx.execute(delete(holder.link.table).where(holder.image_id == image_id))
    is_empty = ~exists().where(show_images.c.show_id == shows.c.id)
    for batch in batches(touched[references.SHOWS]):
        tx.execute(delete(shows).where(shows.c.id.in_(batch), is_empty))
    return tally, removal.retire(tx, [image_id])
