"""Which user holds which image.

Call these with the images locked, and before `usage.add`, so that locks are taken in one order.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Table,
    and_,
    case,
    delete,
    exists,
    func,
    or_,
    select,
    update,
)

from picledger.storage import clock
from picledger.storage.ledger import Transaction, batches, later, lock, upsert
from picledger.storage.schema import (
    edits,
    holdings,
    images,
    occurrences,
    pick_images,
    picks,
    show_images,
    shows,
)
from picledger.storage.tables import quotas
from picledger.storage.tables.images import COLUMNS, Image

IN_A_CONVERSATION = or_(
    *(
        exists().where(table.c.image_id == holdings.c.image_id, table.c.owner == holdings.c.owner)
        for table in (occurrences, edits)
    )
)


def _is_in(
    table: Table, link: Column[str], *conditions: ColumnElement[bool]
) -> ColumnElement[bool]:
    """Return SQL for whether a holding's image is in one of its holder's shows, or picks."""
    # The owner is a subquery, or the database might start from all of the owner's rows.
    owner = select(table.c.owner).where(table.c.id == link, *conditions).correlate(link.table)
    return exists().where(
        link.table.c.image_id == holdings.c.image_id, owner.scalar_subquery() == holdings.c.owner
    )


_IS_USED = or_(
    IN_A_CONVERSATION, _is_in(shows, show_images.c.show_id), _is_in(picks, pick_images.c.pick_id)
)


def is_shown(is_live: ColumnElement[bool]) -> ColumnElement[bool]:
    return _is_in(shows, show_images.c.show_id, is_live)


class Claim(NamedTuple):
    """The terms on which a user comes to hold images."""

    owner: str
    kept_until: int | None = None
    """Until this moment the images are held even if nothing of the owner's refers to them."""
    is_proxied: bool = False
    quota_share: float | None = 1
    """The images may fill this part of the quota. With None the quota is not checked."""


def hold(tx: Transaction, claim: Claim, new: Iterable[Image]) -> None:
    """Charge the owner for those of the images that they did not hold. It checks no quota."""
    sizes = {image.id: image.bytes for image in new}
    known = find_held(tx, claim.owner, [*sizes])
    listed_at = clock.now() if claim.kept_until else None
    if known and claim.kept_until:
        own = holdings.c.owner == claim.owner, holdings.c.image_id.in_(known)
        renewed = {
            "kept_until": later(holdings.c.kept_until, claim.kept_until),
            "listed_at": listed_at,
            "is_proxied": claim.is_proxied or holdings.c.is_proxied,
        }
        tx.execute(update(holdings).where(*own).values(renewed))
    if added := {image_id: size for image_id, size in sizes.items() if image_id not in known}:
        terms = {
            "owner": claim.owner,
            "kept_until": claim.kept_until,
            "listed_at": listed_at,
            "is_proxied": claim.is_proxied,
        }
        rows = [{"image_id": image_id, "bytes": size, **terms} for image_id, size in added.items()]
        tx.execute(upsert(tx, holdings), rows)
        quotas.charge(tx, claim.owner, images=sum(added.values()))


def find_held(tx: Transaction, owner: str, image_ids: Sequence[str]) -> dict[str, Image]:
    """Return those of the images that the owner holds, keyed by id."""
    own = select(*COLUMNS).join_from(holdings, images).where(holdings.c.owner == owner)
    queries = (own.where(holdings.c.image_id.in_(batch)) for batch in batches(image_ids))
    return {row.id: Image(*row) for query in queries for row in tx.execute(query)}


def release(tx: Transaction, image_ids: Collection[str]) -> None:
    """End these images' holdings that nothing needs any more. Call it after deleting references."""
    is_unkept = func.coalesce(holdings.c.kept_until, 0) <= clock.now()
    _delete(tx, holdings.c.image_id.in_(image_ids), is_unkept, ~_IS_USED)
    # Whatever is held for an upload or a conversation is listed, so that its holder can free it.
    is_listed = or_(~is_unkept, IN_A_CONVERSATION)
    listing = {
        "listed_at": case((is_listed, func.coalesce(holdings.c.listed_at, clock.now()))),
        "is_proxied": and_(is_listed, holdings.c.is_proxied),
    }
    tx.execute(update(holdings).where(holdings.c.image_id.in_(image_ids)).values(listing))


def release_all(tx: Transaction, image_ids: Collection[str]) -> None:
    """End every holding of images that are being deleted."""
    _delete(tx, holdings.c.image_id.in_(image_ids))


def is_held() -> ColumnElement[bool]:
    """Return SQL for whether anyone holds a row of `images`."""
    return exists().where(holdings.c.image_id == images.c.id)


def is_kept(now: int, but_for: str | None) -> ColumnElement[bool]:
    """Return SQL for whether an upload by anyone except `but_for` keeps a row of `images`."""
    kept = holdings.c.image_id == images.c.id, holdings.c.kept_until > now
    return exists().where(*kept, holdings.c.owner != (but_for or ""))


def stop_keeping(tx: Transaction, owner: str, image_ids: Collection[str]) -> None:
    own = update(holdings).where(holdings.c.owner == owner, holdings.c.image_id.in_(image_ids))
    tx.execute(own.values(kept_until=None))


def overdue(tx: Transaction) -> list[str]:
    """Return the ids of the images that an upload kept until a time that has passed."""
    return list(tx.scalars(select(holdings.c.image_id).where(holdings.c.kept_until <= clock.now())))


def release_overdue(tx: Transaction, image_ids: Collection[str]) -> None:
    lock(tx, image_ids)
    due = holdings.c.image_id.in_(image_ids), holdings.c.kept_until <= clock.now()
    tx.execute(update(holdings).where(*due).values(kept_until=None))
    release(tx, image_ids)


def _delete(tx: Transaction, *conditions: ColumnElement[bool]) -> None:
    freed: Counter[str] = Counter()
    deleting = delete(holdings).where(*conditions).returning(holdings.c.owner, holdings.c.bytes)
    for owner, size in tx.execute(deleting).all():
        freed[owner] += size
    for owner, size in sorted(freed.items()):
        quotas.charge(tx, owner, images=-size)
