"""The kinds of row that keep images alive, described so that admin work treats them alike."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, exists, false, func, or_, select, union

from storage import schema
from storage.ledger import Transaction
from storage.tables import picks, shows

Condition = Callable[[int], ColumnElement[bool]]


@dataclass(frozen=True, eq=False)
class Holder:
    table: Table
    """Has `id` and `session_id`."""
    link: Column[Any]
    """Holds that id in a table that has `image_id`."""
    last_used: ColumnElement[int]
    is_dead: Condition
    """Given the time: whether a bare prune takes it."""
    is_spared: Condition
    """Given the time: whether it is safe from an admin's filters."""

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def image_id(self) -> ColumnElement[str]:
        return self.link.table.c.image_id

    def references(self, tx: Transaction, ids: Collection[str]) -> list[tuple[str, str]]:
        """`(id, image id)` for each reference that these rows hold."""
        rows = tx.execute(select(self.link, self.image_id).where(self.link.in_(ids)))
        return [(row_id, image_id) for row_id, image_id in rows if image_id]


SHOWS = Holder(
    schema.shows,
    schema.show_images.c.show_id,
    last_used=func.coalesce(schema.shows.c.viewed_at, schema.shows.c.created_at),
    is_dead=shows.is_expired,
    is_spared=lambda _: schema.shows.c.pinned,
)

PICKS = Holder(
    schema.picks,
    schema.pick_images.c.pick_id,
    last_used=schema.picks.c.created_at,
    is_dead=lambda now: schema.picks.c.kept_until <= now,
    is_spared=picks.is_pending,
)

OCCURRENCES = Holder(
    schema.occurrences,
    schema.occurrences.c.id,
    last_used=schema.occurrences.c.used_at,
    is_dead=lambda now: schema.occurrences.c.expires_at <= now,
    is_spared=lambda _: false(),
)

ALL = (SHOWS, PICKS, OCCURRENCES)


def is_held() -> ColumnElement[bool]:
    """Whether anything refers to a row of `images`."""
    return or_(*(exists().where(holder.image_id == schema.images.c.id) for holder in ALL))


def count_references(tx: Transaction, image_ids: Collection[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for holder in ALL:
        counts.update(tx.scalars(select(holder.image_id).where(holder.image_id.in_(image_ids))))
    return counts


def holding(tx: Transaction, holder: Holder, image_id: str) -> list[str]:
    """The ids of the rows of one kind that refer to an image."""
    return sorted(set(tx.scalars(select(holder.link).where(holder.image_id == image_id))))


def owner_of(tx: Transaction, link_id: str) -> str | None:
    """The id of the show or pick, live or not, that the id in a link belongs to."""
    albums = schema.pick_images.c
    queries = [
        select(table.c.id).where(table.c.id == link_id) for table in (SHOWS.table, PICKS.table)
    ]
    return tx.scalar(union(*queries, select(albums.pick_id).where(albums.album_id == link_id)))


def images_behind(tx: Transaction, link_id: str, position: int | None) -> set[str]:
    """The image that a show's or an option's link leads to, or without a position all of them."""
    found: set[str] = set()
    for owner in (schema.show_images.c.show_id, schema.pick_images.c.album_id):
        query = select(owner.table.c.image_id).where(owner == link_id)
        found.update(
            tx.scalars(
                query if position is None else query.where(owner.table.c.position == position)
            )
        )
    return found
