"""Edits that the proxy must repeat. Each is JSON that only the service reads."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from picledger.storage import clock
from picledger.storage.ledger import Transaction, batches, lock, upsert
from picledger.storage.schema import edits
from picledger.storage.tables import holdings


class StoredEdit(NamedTuple):
    id: str
    occurrence_id: str
    edit: str
    image_id: str | None
    """The edit keeps this image stored."""
    image_until: int | None = None
    used_at: int = 0


_LIVE = select(*(edits.c[name] for name in StoredEdit._fields)).where(
    edits.c.expires_at > bindparam("now"), edits.c.occurrence_id.in_(bindparam("ids"))
)


def find(tx: Transaction, occurrence_ids: Sequence[str]) -> dict[str, StoredEdit]:
    """Return the unexpired edits of these occurrences, keyed by their own ids."""
    found = (tx.execute(_LIVE, {"now": clock.now(), "ids": ids}) for ids in batches(occurrence_ids))
    return {row.id: StoredEdit(*row) for rows in found for row in rows}


def record(tx: Transaction, owner: str, new: Sequence[StoredEdit], ttl: timedelta) -> None:
    """Add or replace edits. An image that the owner does not hold is left out."""
    wanted = [edit.image_id for edit in new if edit.image_id]
    replaced = select(edits.c.image_id).where(edits.c.id.in_([e.id for e in new]))
    before = [*filter(None, tx.scalars(replaced))]
    lock(tx, [*wanted, *before])
    stored = holdings.find_held(tx, owner, wanted)
    times = {"used_at": clock.now(), "expires_at": clock.after(ttl)}
    for edit in sorted(new, key=lambda edit: edit.id):
        row = (
            edit._asdict()
            | times
            | {"owner": owner, "image_id": edit.image_id if edit.image_id in stored else None}
        )
        statement = upsert(tx, edits).on_conflict_do_update(index_elements=["id"], set_=row)
        tx.execute(statement, row)
    if before:
        holdings.release(tx, before)


def delete_for(tx: Transaction, occurrence_ids: Sequence[str]) -> set[str]:
    """Delete the edits of these occurrences, and return the images that they kept."""
    deleting = delete(edits).returning(edits.c.image_id)
    queries = (deleting.where(edits.c.occurrence_id.in_(ids)) for ids in batches(occurrence_ids))
    return {image_id for query in queries for image_id in tx.scalars(query) if image_id}
