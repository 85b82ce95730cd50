"""The kinds of row that keep images alive, described so that admin jobs can treat them alike."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Table,
    and_,
    cast,
    exists,
    false,
    func,
    literal,
    null,
    or_,
    select,
    union,
)

from picledger.storage import schema
from picledger.storage.ledger import Transaction
from picledger.storage.tables import picks, shows

Condition = Callable[[int], ColumnElement[bool]]


@dataclass(frozen=True, eq=False)
class ReferenceKind:
    table: Table
    """The table has the columns `id` and `owner`."""
    link: Column[Any]
    """This column holds a row's id, in the table that has `image_id`."""
    last_used: ColumnElement[int]
    is_expired: Condition
    """Given the time, this says whether a prune without filters removes a row."""
    is_protected: Condition
    """Given the time, this says whether a row is safe from an admin's filters."""
    work: ColumnElement[int]
    """Deleting a row costs about this much, where a show of a few captioned images is 1."""
    is_news: Condition = lambda _: false()
    """Given a past time, this says whether a row is a person's message that was unread then."""

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def session_id(self) -> ColumnElement[str]:
        return self.table.c.get("session_id", cast(null(), schema.UserText))

    @property
    def image_id(self) -> ColumnElement[str]:
        return self.link.table.c.image_id

    def has_overdue_image(self, now: int) -> ColumnElement[bool]:
        """Return SQL for whether a row still refers to an image whose deadline has passed."""
        if "image_until" not in self.table.c:
            return false()
        return and_(self.image_id.is_not(None), self.table.c.image_until <= now)

    def references(self, tx: Transaction, ids: Collection[str]) -> list[tuple[str, str]]:
        """Return `(id, image id)` for each reference that these rows hold."""
        rows = tx.execute(select(self.link, self.image_id).where(self.link.in_(ids)))
        return [(row_id, image_id) for row_id, image_id in rows if image_id]


class ImageLink(NamedTuple):
    """An image at its place in a show, or among a question's options."""

    kind: ReferenceKind
    column: Column[Any]
    """This column holds `id`, which is a show's or an album's."""
    id: str
    row_id: str
    position: int
    image_id: str


def _number_of(link: Column[Any], table: Table) -> ColumnElement[int]:
    return select(func.count()).where(link == table.c.id).correlate(table).scalar_subquery()


SHOWS = ReferenceKind(
    schema.shows,
    schema.show_images.c.show_id,
    last_used=func.coalesce(schema.shows.c.viewed_at, schema.shows.c.created_at),
    is_expired=shows.is_expired,
    is_protected=lambda _: schema.shows.c.pinned,
    # Each trigram of its texts must be taken out of the search index.
    work=_number_of(schema.show_images.c.show_id, schema.shows) // 4
    + func.length(schema.shows.c.search_text) // 256,
    is_news=lambda then: and_(
        schema.shows.c.note.is_not(None),
        or_(schema.shows.c.read_at.is_(None), schema.shows.c.read_at > then),
    ),
)

PICKS = ReferenceKind(
    schema.picks,
    schema.pick_images.c.pick_id,
    last_used=schema.picks.c.created_at,
    is_expired=lambda now: schema.picks.c.kept_until <= now,
    is_protected=picks.is_pending,
    work=_number_of(schema.pick_images.c.pick_id, schema.picks) // 4
    + schema.picks.c.text_bytes // 4096,
    is_news=picks.was_answered_after,
)

OCCURRENCES = ReferenceKind(
    schema.occurrences,
    schema.occurrences.c.id,
    last_used=schema.occurrences.c.used_at,
    is_expired=lambda now: schema.occurrences.c.expires_at <= now,
    is_protected=lambda _: false(),
    work=_number_of(schema.receipts.c.occurrence_id, schema.occurrences) // 16,
)

EDITS = ReferenceKind(
    schema.edits,
    schema.edits.c.id,
    last_used=schema.edits.c.used_at,
    is_expired=lambda now: schema.edits.c.expires_at <= now,
    is_protected=lambda _: false(),
    work=literal(1),
)

IN_CONVERSATIONS = (OCCURRENCES, EDITS)
ALL = (SHOWS, PICKS, *IN_CONVERSATIONS)


def is_referenced() -> ColumnElement[bool]:
    """Return SQL for whether anything refers to a row of `images`."""
    return or_(*(exists().where(kind.image_id == schema.images.c.id) for kind in ALL))


def count_references(tx: Transaction, image_ids: Collection[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for kind in ALL:
        counts.update(tx.scalars(select(kind.image_id).where(kind.image_id.in_(image_ids))))
    return counts


def referring_ids(tx: Transaction, kind: ReferenceKind, image_id: str) -> list[str]:
    """Return the ids of the rows of one kind that refer to an image."""
    return sorted(set(tx.scalars(select(kind.link).where(kind.image_id == image_id))))


def row_at_link(tx: Transaction, link_id: str) -> tuple[str, str] | None:
    """Return the id and owner of the show or pick behind a link's id, even if it has expired."""
    albums = schema.pick_images.c
    pick_id = tx.scalar(select(albums.pick_id).where(albums.album_id == link_id).limit(1))
    queries = (
        select(t.c.id, t.c.owner).where(t.c.id == (pick_id or link_id))
        for t in (SHOWS.table, PICKS.table)
    )
    row = tx.execute(union(*queries)).first()
    return (row[0], row[1]) if row else None


def image_links(tx: Transaction, link_id: str, position: int | None) -> list[ImageLink]:
    """Return the image that a show's or option's link leads to, or without a position all."""
    found = []
    for kind, column in ((SHOWS, SHOWS.link), (PICKS, schema.pick_images.c.album_id)):
        at = column.table.c.position
        query = select(kind.link, at, kind.image_id).where(column == link_id)
        rows = tx.execute(query if position is None else query.where(at == position))
        found += [ImageLink(kind, column, link_id, *row) for row in rows]
    return found
