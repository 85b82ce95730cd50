"""Counting what is stored. A function that is given an owner counts only what that user holds."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, exists, func, select, true, union

from picledger.storage import clock
from picledger.storage.admin.prune import Counts
from picledger.storage.ledger import Transaction, unindexed
from picledger.storage.schema import ADMIN, holdings, images, occurrences, thumbnails, users
from picledger.storage.tables import references
from picledger.storage.tables.references import ReferenceKind
from picledger.storage.tables.usage import stored_bytes

_AGES = {"1 day": 1, "1 week": 7, "1 month": 30, "3 months": 90, "1 year": 365}


class ImageGroup(NamedTuple):
    """A part of the stored images."""

    name: str
    images: int
    bytes: int
    owner: str | None = None
    """The user whose session this is, if `name` has the form `OWNER: SESSION`."""


def totals(tx: Transaction, owner: str | None = None) -> Counts:
    held = users.c.bytes - users.c.text_bytes
    size = _number(tx, held, users.c.name == owner) if owner else stored_bytes(tx)
    counts = Counts(images=_number(tx, func.count(images.c.id), _is_held_by(owner)), bytes=size)
    for kind in references.ALL:
        counts.count(kind, _number(tx, func.count(kind.table.c.id), _belongs_to(kind, owner)))
    return counts


def bytes_saved(tx: Transaction) -> int:
    """Return how many more bytes it would take to store a file for every reference."""
    size = func.sum(images.c.bytes)
    naive = sum(_number(tx, size, kind.image_id == images.c.id) for kind in references.ALL)
    return naive - _number(tx, size, references.is_referenced())


def largest_sessions(tx: Transaction, owner: str | None, count: int) -> list[ImageGroup]:
    """Return the sessions that hold the most bytes. An image that several share counts for each.

    Another user's session is named `OWNER: SESSION`.
    """
    held = union(
        *(
            select(kind.table.c.owner, kind.session_id, kind.image_id)
            .where(kind.link == kind.table.c.id, kind.session_id.is_not(None))
            .where(_belongs_to(kind, owner))
            for kind in references.ALL
        )
    ).subquery()
    size = func.sum(images.c.bytes)
    rows = tx.execute(
        select(held.c.owner, held.c.session_id, func.count(), size)
        .where(held.c.image_id == images.c.id)
        .group_by(held.c.owner, held.c.session_id)
        .order_by(size.desc(), held.c.session_id)
        .limit(count)
    )
    return [
        ImageGroup(name, number, int(total))
        if user == (owner or ADMIN)
        else ImageGroup(f"{user}: {name}", number, int(total), user)
        for user, name, number, total in rows
    ]


def by_age(tx: Transaction, owner: str | None) -> list[ImageGroup]:
    """Group the images by when they were first stored, in ranges that do not overlap."""
    ages = {
        f"up to {age}": images.c.created_at >= clock.after(-timedelta(days=days))
        for age, days in _AGES.items()
    }
    return _divide(tx, owner, ages, "older")


def by_kind(tx: Transaction, owner: str | None) -> list[ImageGroup]:
    """Group the images by the first kind of row that refers to each, so that none counts twice."""

    def refers(kind: ReferenceKind, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        own = kind.image_id == images.c.id, kind.link == kind.table.c.id, _belongs_to(kind, owner)
        return exists().where(*own, *conditions)

    kinds = {
        "shows": refers(references.SHOWS),
        "picks": refers(references.PICKS),
        "proxy": refers(references.OCCURRENCES, occurrences.c.session_id.is_(None))
        | refers(references.EDITS),
        "projections": refers(references.OCCURRENCES),
    }
    shares = _divide(tx, owner, kinds, "uploads")
    if owner is None:
        number, size = tx.execute(select(func.count(), func.sum(thumbnails.c.bytes))).one()
        shares.append(ImageGroup("thumbnails", number, int(size or 0)))
    return shares


def by_owner(tx: Transaction) -> list[ImageGroup]:
    """Group the images by user, largest first. An image that several share counts for each."""
    size = func.sum(holdings.c.bytes)
    rows = select(holdings.c.owner, func.count(), size).group_by(holdings.c.owner)
    return [
        ImageGroup(name, number, int(total))
        for name, number, total in tx.execute(rows.order_by(size.desc()))
    ]


def _divide(
    tx: Transaction, owner: str | None, parts: dict[str, ColumnElement[bool]], rest: str
) -> list[ImageGroup]:
    """Count each image for the first of `parts` whose condition it meets, or else for `rest`."""
    part = case(*((condition, at) for at, condition in enumerate(parts.values())), else_=len(parts))
    divided = select(part.label("part"), images.c.bytes).where(_is_held_by(owner)).subquery()
    sums = select(divided.c.part, func.count(), func.sum(divided.c.bytes)).group_by(divided.c.part)
    found = {at: (number, int(size)) for at, number, size in tx.execute(sums)}
    return [ImageGroup(name, *found.get(at, (0, 0))) for at, name in enumerate([*parts, rest])]


def _is_held_by(owner: str | None) -> ColumnElement[bool]:
    own = select(holdings.c.image_id).where(holdings.c.owner == owner)
    return images.c.id.in_(own) if owner else true()


def _belongs_to(kind: ReferenceKind, owner: str | None) -> ColumnElement[bool]:
    # SQLite would otherwise scan the index of owners once for each image.
    return unindexed(kind.table.c.owner) == owner if owner else true()


def _number(
    tx: Transaction, aggregate: ColumnElement[int], *conditions: ColumnElement[bool]
) -> int:
    return int(tx.scalar(select(aggregate).where(*conditions)) or 0)
