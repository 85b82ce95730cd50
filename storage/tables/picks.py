"""Picks in the ledger. Their questions and outcomes are JSON that only the service reads."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    and_,
    bindparam,
    case,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from picledger.storage import clock
from picledger.storage.ledger import Ledger, Transaction, batches, lock
from picledger.storage.schema import images, pick_images, picks
from picledger.storage.tables import quotas, search
from picledger.storage.tables.images import COLUMNS, Image
from picledger.storage.tables.shows import LinkTarget

Status = Literal["pending", "answered", "cancelled", "expired"]
OptionKey = tuple[str, int]
"""An option is known by its album's id and its index in its question."""

# A closed pick stays readable for this long.
_RETENTION_MS = timedelta(days=30) // timedelta(milliseconds=1)
_IS_UNCLOSED = picks.c.status == literal_column("'pending'")


@dataclass(frozen=True, slots=True)
class Pick:
    id: str
    session_id: str | None
    questions: str
    expires_at: int
    owner: str
    created_at: int = field(default_factory=clock.now)
    status: Status = "pending"
    outcome: str | None = None
    text_bytes: int = 0
    """The pick's texts count this much in a quota. It is 0 unless read from the ledger."""
    client: str | None = None
    """This is the name of the program that made the pick, if it gave one."""


def is_pending(now: int) -> ColumnElement[bool]:
    return and_(_IS_UNCLOSED, picks.c.expires_at > now)


def has_expired(now: int) -> ColumnElement[bool]:
    """Return SQL for whether a pick passed its deadline without an answer."""
    return and_(_IS_UNCLOSED, picks.c.expires_at <= now)


def was_answered_after(moment: int) -> ColumnElement[bool]:
    return and_(picks.c.status == "answered", picks.c.kept_until > moment + _RETENTION_MS)


def status_at(now: int) -> ColumnElement[Status]:
    return case((has_expired(now), "expired"), else_=picks.c.status)


def create(
    tx: Transaction,
    pick: Pick,
    images_by_option: Mapping[OptionKey, tuple[Image, str]],
    texts: Iterable[str | None],
) -> Pick:
    """Add a pick, whose owner must hold its images. Each comes with the name to download it by.

    `texts` are what a search finds it by. Raises `CountExceeded`.
    """
    searched = search.search_text(texts)
    size = quotas.size_of(pick.questions, searched)
    searched = search.with_session(searched, pick.session_id, pick.client)
    more = {"kept_until": pick.expires_at + _RETENTION_MS, "search_text": searched}
    tx.execute(insert(picks), asdict(pick) | more | {"text_bytes": size})
    quotas.charge(tx, pick.owner, texts=size)
    quotas.require_few_pending(tx, pick.owner, is_pending(clock.now()))
    if images_by_option:
        rows = [
            {"album_id": album_id, "position": position, "image_id": image.id, "name": name}
            for (album_id, position), (image, name) in images_by_option.items()
        ]
        tx.execute(insert(pick_images).values(pick_id=pick.id), rows)
    return pick


def columns_at(now: int) -> list[ColumnElement[Any]]:
    """Return the columns that make a `Pick`, with its status as of `now`."""
    return [
        status_at(now) if name == "status" else picks.c[name] for name in Pick.__dataclass_fields__
    ]


def find(tx: Transaction, pick_id: str) -> Pick | None:
    now = clock.now()
    row = tx.execute(
        select(*columns_at(now)).where(picks.c.id == pick_id, picks.c.kept_until > now)
    ).first()
    return Pick(*row) if row else None


def find_all(tx: Transaction, ids: Sequence[str]) -> list[Pick]:
    """Return the picks that exist, in the order of `ids`, even those past their retention."""
    queries = (
        select(*columns_at(clock.now())).where(picks.c.id.in_(some)) for some in batches(ids)
    )
    found = {row.id: Pick(*row) for query in queries for row in tx.execute(query)}
    return [found[pick_id] for pick_id in ids if pick_id in found]


def count_images(tx: Transaction, ids: Sequence[str]) -> Counter[str]:
    """Count the images that each of these picks still holds."""
    queries = (
        select(pick_images.c.pick_id).where(pick_images.c.pick_id.in_(some))
        for some in batches(ids)
    )
    return Counter(pick_id for query in queries for pick_id in tx.scalars(query))


def still_pending(tx: Transaction, ids: Sequence[str]) -> set[str]:
    pending = select(picks.c.id).where(is_pending(clock.now()))
    return {
        found for some in batches(ids) for found in tx.scalars(pending.where(picks.c.id.in_(some)))
    }


def count_pending(tx: Transaction) -> int:
    return tx.scalar(select(func.count()).where(is_pending(clock.now()))) or 0


def images_of(tx: Transaction, pick_id: str) -> dict[OptionKey, Image]:
    """Return the images that a pick still holds, keyed by option."""
    rows = tx.execute(
        select(pick_images.c.album_id, pick_images.c.position, *COLUMNS)
        .join_from(pick_images, images)
        .where(pick_images.c.pick_id == pick_id)
    )
    return {(album_id, position): Image(*image) for album_id, position, *image in rows}


def close(tx: Transaction, pick_id: str, status: Status) -> dict[OptionKey, Image] | None:
    """Close a pending pick and return its images, or return None if it was not pending.

    The images cannot be removed before `tx` ends, so the caller may refer to them anew. It must
    then call `holdings.release`.
    """
    own = pick_images.c.pick_id == pick_id
    lock(tx, tx.scalars(select(pick_images.c.image_id).where(own)))
    now = clock.now()
    closing = update(picks).where(picks.c.id == pick_id, is_pending(now))
    if not tx.execute(closing.values(status=status, kept_until=now + _RETENTION_MS)).rowcount:
        return None
    images_by_option = images_of(tx, pick_id)
    tx.execute(delete(pick_images).where(own))
    return images_by_option


def record_outcome(tx: Transaction, pick: Pick, outcome: str) -> None:
    size = quotas.size_of(outcome)
    values = {"outcome": outcome, "text_bytes": picks.c.text_bytes + size}
    tx.execute(update(picks).where(picks.c.id == pick.id).values(values))
    quotas.charge(tx, pick.owner, texts=size)


_LINKED = (
    select(picks.c.expires_at, pick_images.c.name, picks.c.owner, *COLUMNS)
    .select_from(picks.join(pick_images).join(images))
    .where(
        pick_images.c.album_id == bindparam("id"),
        pick_images.c.position == bindparam("position"),
        _IS_UNCLOSED,
    )
)


async def resolve_link(ledger: Ledger, album_id: str, position: int) -> LinkTarget | None:
    row = await ledger.fetch_one(_LINKED, id=album_id, position=position)
    return LinkTarget(Image(*row[3:]), *row[:3]) if row and row[0] > clock.now() else None
