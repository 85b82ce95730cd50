"""What is stored, counted and listed for admins."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, cast, func, select, union

from storage import clock
from storage.admin.prune import Counts
from storage.ledger import Transaction
from storage.schema import images, pick_images, picks, show_images, shows
from storage.tables import references
from storage.tables.picks import status_at
from storage.tables.usage import stored_bytes

_AGES = {"1 day": 1, "1 week": 7, "1 month": 30, "3 months": 90, "1 year": 365}


@dataclass(frozen=True, slots=True)
class Share:
    """A part of the stored images."""

    name: str
    images: int
    bytes: int


@dataclass(frozen=True, slots=True)
class ListedShow:
    id: str
    session_id: str | None
    created_at: int
    viewed_at: int | None
    expires_at: int | None
    pinned: bool
    images: int
    bytes: int
    caption: str


@dataclass(frozen=True, slots=True)
class ListedPick:
    id: str
    session_id: str | None
    created_at: int
    expires_at: int
    status: str
    images: int
    questions: str


def totals(tx: Transaction) -> Counts:
    counts = Counts(images=_number(tx, func.count(images.c.id)), bytes=stored_bytes(tx))
    for kind in references.ALL:
        counts.count(kind, _number(tx, func.count(kind.table.c.id)))
    return counts


def bytes_saved(tx: Transaction) -> int:
    """What a file for every reference would take beyond what is stored."""
    size = func.sum(images.c.bytes)
    naive = sum(_number(tx, size, kind.image_id == images.c.id) for kind in references.ALL)
    return naive - _number(tx, size, references.is_referenced())


def largest_sessions(tx: Transaction, count: int) -> list[Share]:
    """An image that sessions share counts for each."""
    held = union(
        *(
            select(kind.table.c.session_id, kind.image_id)
            .where(kind.link == kind.table.c.id, kind.table.c.session_id.is_not(None))
            .distinct()
            for kind in references.ALL
        )
    ).subquery()
    size = func.sum(images.c.bytes)
    rows = tx.execute(
        select(held.c.session_id, func.count(), size)
        .where(held.c.image_id == images.c.id)
        .group_by(held.c.session_id)
        .order_by(size.desc(), held.c.session_id)
        .limit(count)
    )
    return [Share(name, number, int(total)) for name, number, total in rows]


def by_age(tx: Transaction) -> list[Share]:
    """Images by when they were first stored. Each share starts where the one before it ends."""
    names = [*(f"up to {age}" for age in _AGES), "older"]
    edges = [2**62, *(clock.after(-timedelta(days=days)) for days in _AGES.values()), 0]
    shares = []
    for name, (newest, oldest) in zip(names, pairwise(edges), strict=True):
        within = images.c.created_at.between(oldest, newest - 1)
        number, total = tx.execute(
            select(func.count(), func.sum(images.c.bytes)).where(within)
        ).one()
        shares.append(Share(name, number, int(total or 0)))
    return shares


def list_shows(
    tx: Transaction, session_id: str | None, only_pinned: bool, limit: int | None
) -> list[ListedShow]:
    """Newest first, expired ones included until they are pruned."""
    own = show_images.c.show_id == shows.c.id
    query: Select[*tuple[Any, ...]] = select(
        *(
            shows.c[name]
            for name in ("id", "session_id", "created_at", "viewed_at", "expires_at", "pinned")
        ),
        select(func.count()).where(own).scalar_subquery(),
        select(cast(func.sum(images.c.bytes), BigInteger))
        .where(own, show_images.c.image_id == images.c.id)
        .scalar_subquery(),
        select(show_images.c.caption)
        .where(own)
        .order_by(show_images.c.position)
        .limit(1)
        .scalar_subquery(),
    )
    if session_id is not None:
        query = query.where(shows.c.session_id == session_id)
    if only_pinned:
        query = query.where(shows.c.pinned)
    return [
        ListedShow(*row)
        for row in tx.execute(query.order_by(shows.c.created_at.desc()).limit(limit))
    ]


def list_picks(tx: Transaction, session_id: str | None, limit: int | None) -> list[ListedPick]:
    """Newest first."""
    held = select(func.count()).where(pick_images.c.pick_id == picks.c.id).scalar_subquery()
    columns = [picks.c[name] for name in ("id", "session_id", "created_at", "expires_at")]
    query: Select[*tuple[Any, ...]] = select(
        *columns, status_at(clock.now()), held, picks.c.questions
    )
    if session_id is not None:
        query = query.where(picks.c.session_id == session_id)
    return [
        ListedPick(*row)
        for row in tx.execute(query.order_by(picks.c.created_at.desc()).limit(limit))
    ]


def _number(
    tx: Transaction, aggregate: ColumnElement[int], *conditions: ColumnElement[bool]
) -> int:
    return int(tx.scalar(select(aggregate).where(*conditions)) or 0)
