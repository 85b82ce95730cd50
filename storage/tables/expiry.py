"""What has expired and still counts against a quota, since the sweep has not yet come."""

from sqlalchemy import ColumnElement, and_, exists, func, or_, select, true, union

from picledger.storage import clock
from picledger.storage.ledger import Transaction, unindexed
from picledger.storage.schema import holdings, picks, shows
from picledger.storage.tables import references
from picledger.storage.tables.picks import has_expired
from picledger.storage.tables.references import ReferenceKind


def any_for(tx: Transaction, owner: str) -> bool:
    """Return whether anything of the owner's has expired."""
    now = clock.now()
    found = (exists().where(_expired(kind, owner, now)) for kind in references.ALL)
    images = (
        exists().where(_has_overdue_image(kind, owner, now)) for kind in references.IN_CONVERSATIONS
    )
    uploads = exists().where(_is_overdue_upload(owner, now))
    return bool(tx.scalar(select(or_(*found, *images, uploads))))


def counted_bytes(tx: Transaction, owner: str) -> int:
    """Return how much of the owner's total a sweep would free."""
    now = clock.now()
    images = union(
        select(holdings.c.image_id).where(_is_overdue_upload(owner, now)),
        *(
            select(kind.image_id).where(kind.link == kind.table.c.id, _expired(kind, owner, now))
            for kind in references.ALL
        ),
        *(
            select(kind.image_id).where(_has_overdue_image(kind, owner, now))
            for kind in references.IN_CONVERSATIONS
        ),
    )
    is_still_used = (
        exists().where(
            kind.image_id == holdings.c.image_id,
            kind.link == kind.table.c.id,
            unindexed(kind.table.c.owner) == owner,
            or_(_expired(kind, owner, now), kind.has_overdue_image(now)).is_not(true()),
        )
        for kind in references.ALL
    )
    is_needed = or_(func.coalesce(holdings.c.kept_until, 0) > now, *is_still_used)
    sums = (
        select(func.sum(holdings.c.bytes)).where(
            holdings.c.owner == owner, holdings.c.image_id.in_(images), ~is_needed
        ),
        select(func.sum(shows.c.text_bytes)).where(_expired(references.SHOWS, owner, now)),
        select(func.sum(picks.c.text_bytes)).where(_expired(references.PICKS, owner, now)),
    )
    return sum(int(tx.scalar(one) or 0) for one in sums)


def unanswered_picks(tx: Transaction, owner: str | None) -> list[str]:
    """Return the ids of one owner's picks, or everybody's, that expired without an answer."""
    own = picks.c.owner == owner if owner else true()
    return list(tx.scalars(select(picks.c.id).where(has_expired(clock.now()), own)))


def _expired(kind: ReferenceKind, owner: str, now: int) -> ColumnElement[bool]:
    if kind is references.PICKS:
        return and_(or_(kind.is_expired(now), has_expired(now)), picks.c.owner == owner)
    return and_(
        kind.table.c.expires_at <= now, kind.is_expired(now), unindexed(kind.table.c.owner) == owner
    )


def _has_overdue_image(kind: ReferenceKind, owner: str, now: int) -> ColumnElement[bool]:
    return and_(kind.has_overdue_image(now), unindexed(kind.table.c.owner) == owner)


def _is_overdue_upload(owner: str, now: int) -> ColumnElement[bool]:
    return and_(holdings.c.kept_until <= now, unindexed(holdings.c.owner) == owner)
