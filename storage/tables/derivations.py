"""Which images are copies of others, such as an option with a person's marks drawn on it."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, exists, select

from picledger.storage.ledger import Transaction, lock, upsert
from picledger.storage.schema import derivations, images

_LATER = derivations.alias()
_IS_OBSOLETE = (
    ~exists().where(images.c.id == derivations.c.image_id),
    ~exists().where(_LATER.c.source_id == derivations.c.image_id),
)


def record(tx: Transaction, copies: Iterable[tuple[str, str]]) -> None:
    """Record copies, each given as its source's id and its own."""
    if rows := [{"source_id": source, "image_id": copy} for source, copy in copies]:
        tx.execute(upsert(tx, derivations).on_conflict_do_nothing(), rows)


def copies_of(tx: Transaction, image_id: str) -> list[str]:
    """Return the ids of an image's copies, their copies and so on, even if they are deleted."""
    first = select(derivations.c.image_id).where(derivations.c.source_id == image_id)
    found = first.cte("copies", recursive=True)
    found = found.union(select(_LATER.c.image_id).where(_LATER.c.source_id == found.c.image_id))
    return sorted(tx.scalars(select(found.c.image_id)))


def obsolete(tx: Transaction) -> list[str]:
    """Return the ids of the copies that are no longer stored, and lead to no further copy."""
    return list(tx.scalars(select(derivations.c.image_id).where(*_IS_OBSOLETE)))


def delete_obsolete(tx: Transaction, image_ids: Collection[str]) -> None:
    lock(tx, image_ids)
    tx.execute(delete(derivations).where(derivations.c.image_id.in_(image_ids), *_IS_OBSOLETE))
