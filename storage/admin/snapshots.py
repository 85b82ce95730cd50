"""Which rows a backup holds, and copying them into a store."""

from collections.abc import Mapping

from sqlalchemy import delete, insert, select

from picledger.storage import schema
from picledger.storage.files import image_name
from picledger.storage.ledger import Transaction
from picledger.storage.tables import images, standing_jobs, usage, users
from picledger.storage.tables.images import Image

# No backup holds these tables, which describe the files, jobs and servers of one store.
_LOCAL = (
    schema.thumbnails,
    schema.unlink_queue,
    schema.leases,
    schema.prune_previews,
    schema.shared_token,
    schema.sign_ins,
    schema.open_pages,
)
_SINGLE_ROW = (schema.identity, schema.usage, schema.standing_jobs)
_COPIED = [t for t in schema.metadata.sorted_tables if t not in (*_LOCAL, *_SINGLE_ROW)]


def make_portable(copy: Transaction) -> list[Image]:
    """Make a copy of a ledger fit for a backup. Return its images, with their keys in the store."""
    for table in _LOCAL:
        copy.execute(delete(table))
    standing_jobs.reset(copy)
    users.suspend_all(copy)  # a backup cannot know who is revoked after it
    usage.recount(copy)
    stored = images.read_all(copy)
    for image in stored:
        if image.key != (name := image_name(image.id, image.media_type)):
            images.set_key(copy, image.id, name)
    return stored


def is_blank(tx: Transaction) -> bool:
    """Return whether a store holds nothing but its first user and its audit trail."""
    tables = (table for table in _COPIED if table not in (schema.users, schema.audit))
    has_rows = any(tx.execute(select(table).limit(1)).first() for table in tables)
    return not has_rows and len(users.read_all(tx)) == 1


def copy_rows(source: Transaction, target: Transaction, keys: Mapping[str, str]) -> None:
    """Copy a backup's rows into an empty store. `keys` has each image's key in that store."""
    for table in (schema.users, schema.sign_ins, schema.open_pages, schema.prune_previews):
        target.execute(delete(table))
    for table in _COPIED:
        result = source.execute(select(table).execution_options(yield_per=2000)).mappings()
        for rows in result.partitions():
            if table is schema.images:
                target.execute(insert(table), [{**row, "key": keys[row["id"]]} for row in rows])
            else:
                target.execute(insert(table), [dict(row) for row in rows])
    usage.recount(target)
