"""Shows in the ledger."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, case, func, insert, or_, select, update

from picledger.storage import clock
from picledger.storage.ledger import Ledger, Transaction, batches, lock
from picledger.storage.schema import images, show_images, shows
from picledger.storage.tables import holdings, quotas, search
from picledger.storage.tables.images import COLUMNS, Image

_UNPINNED_TTL = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class ShowImage:
    """An image at its place in a show."""

    image: Image
    caption: str
    name: str | None = None
    """This is the name of the file that the image came from."""
    marks: str | None = None
    """In an inbox item this is a person's marks, as JSON. The marked copy comes next."""


@dataclass(frozen=True, slots=True)
class Show:
    id: str
    locale: str
    expires_at: int | None
    """The expiry is None for a permanent show, and while a pin suspends its TTL."""
    images: Mapping[int, ShowImage]
    """The images are keyed by position. One that was removed leaves a gap."""
    owner: str
    session_id: str | None
    created_at: int = field(default_factory=clock.now)
    viewed_at: int | None = None
    pinned: bool = False
    note: str | None = None
    """The note is what an inbox item's sender wrote. It is None for every other show."""
    read_at: int | None = None
    fingerprint: str | None = None
    """This is a hash of the request that sent the item, by which a repeat is recognised."""
    client: str | None = None
    """This is the name of the program that made the show, if it gave one."""


_SHOW_COLUMNS = [shows.c[name] for name in Show.__dataclass_fields__ if name != "images"]


class LinkTarget(NamedTuple):
    """What a public link leads to, and until when."""

    image: Image
    expires_at: int | None
    name: str
    """This is the name of the image's file, or else its caption or label."""
    owner: str


def is_live(now: int) -> ColumnElement[bool]:
    return or_(shows.c.pinned, shows.c.expires_at.is_(None), shows.c.expires_at > now)


def is_expired(now: int) -> ColumnElement[bool]:
    return ~is_live(now)


def create(tx: Transaction, show: Show) -> Show:
    """Add a show, whose owner must already hold its images."""
    row = {column.name: getattr(show, column.name) for column in _SHOW_COLUMNS}
    searched, size = _texts_of(show)
    tx.execute(insert(shows), row | {"search_text": searched, "text_bytes": size})
    quotas.charge(tx, show.owner, texts=size, count=1)
    tx.execute(
        insert(show_images),
        [
            {
                "show_id": show.id,
                "position": at,
                "image_id": s.image.id,
                "caption": s.caption,
                "name": s.name,
                "marks": s.marks,
            }
            for at, s in show.images.items()
        ],
    )
    return show


def find(tx: Transaction, show_id: str) -> Show | None:
    """Return a show, or None if it is unknown or has expired."""
    return next(iter(find_all(tx, [show_id], is_live(clock.now()))), None)


def find_all(tx: Transaction, ids: Sequence[str], *conditions: ColumnElement[bool]) -> list[Show]:
    """Return the shows that exist and meet the conditions, in the order of `ids`."""
    found: dict[str, Show] = {}
    columns = (
        show_images.c.show_id,
        show_images.c.position,
        show_images.c.caption,
        show_images.c.name,
        show_images.c.marks,
    )
    for batch in batches(ids):
        images_by_show: defaultdict[str, dict[int, ShowImage]] = defaultdict(dict)
        own = select(*columns, *COLUMNS).join_from(show_images, images).order_by(*columns[:2])
        for show_id, at, caption, name, marks, *image in tx.execute(
            own.where(columns[0].in_(batch))
        ):
            images_by_show[show_id][at] = ShowImage(Image(*image), caption, name, marks)
        for row in tx.execute(select(*_SHOW_COLUMNS).where(shows.c.id.in_(batch), *conditions)):
            values = row._asdict()
            if row.pinned:
                values["expires_at"] = None
            found[row.id] = Show(**values, images=images_by_show[row.id])
    return [found[show_id] for show_id in ids if show_id in found]


_NAME = func.coalesce(show_images.c.name, show_images.c.caption)
_LINKED = (
    select(shows.c.pinned, shows.c.expires_at, _NAME, shows.c.owner, *COLUMNS)
    .select_from(shows.join(show_images).join(images))
    .where(shows.c.id == bindparam("id"), show_images.c.position == bindparam("position"))
)


async def resolve_link(ledger: Ledger, show_id: str, position: int) -> LinkTarget | None:
    if (row := await ledger.fetch_one(_LINKED, id=show_id, position=position)) is None:
        return None
    expires_at = None if row[0] else row[1]
    if expires_at is not None and expires_at <= clock.now():
        return None
    return LinkTarget(Image(*row[4:]), expires_at, row[2], row[3])


def name_of(tx: Transaction, owner: str, image_id: str) -> str | None:
    """Return an image's file name or caption from any one of the owner's shows, or None."""
    # The owner is a subquery, or the database might start from all of the owner's shows.
    shown_by = select(shows.c.owner).where(shows.c.id == show_images.c.show_id).scalar_subquery()
    named = select(_NAME).where(show_images.c.image_id == image_id, shown_by == owner, _NAME != "")
    name: str | None = tx.scalar(named.limit(1))
    return name


def remove(tx: Transaction, show: Show) -> bool:
    """Delete a show, but not its images. Return False if it was gone already."""
    image_ids = [one.image.id for one in show.images.values()]
    lock(tx, image_ids)
    existed = quotas.delete_rows(tx, shows, shows.c.id == show.id)
    holdings.release(tx, image_ids)
    return bool(existed)


def tidy(tx: Transaction, ids: Sequence[str]) -> None:
    """Update shows that have lost images: delete the empty ones, and forget the lost captions."""
    for show in find_all(tx, ids):
        own = shows.c.id == show.id
        if not show.images:
            quotas.delete_rows(tx, shows, own)
        elif before := tx.scalar(select(shows.c.text_bytes).where(own).with_for_update()):
            searched, size = _texts_of(show)
            tx.execute(update(shows).where(own).values(search_text=searched, text_bytes=size))
            quotas.charge(tx, show.owner, texts=size - before)


def record_views(tx: Transaction, views: Mapping[str, int]) -> None:
    """Record when each of these shows was last viewed."""
    tx.execute(
        update(shows).where(shows.c.id == bindparam("show")).values(viewed_at=bindparam("moment")),
        [{"show": show_id, "moment": moment} for show_id, moment in sorted(views.items())],
    )


def set_pinned(tx: Transaction, show_id: str, pinned: bool) -> bool:
    """Pin or unpin a show. Return False if it is unknown or expired, which a pin does not undo.

    A show that is unpinned after its TTL has passed gets a day, so that a slip can be undone.
    """
    now = clock.now()
    live = update(shows).where(shows.c.id == show_id, is_live(now)).values(pinned=pinned)
    if not pinned:
        reprieve = (shows.c.expires_at <= now, clock.after(_UNPINNED_TTL))
        live = live.values(expires_at=case(reprieve, else_=shows.c.expires_at))
    return bool(tx.execute(live).rowcount)


def _texts_of(show: Show) -> tuple[str, int]:
    """Return a show's search text, and the bytes that its texts count for, that one included."""
    texts = [text for one in show.images.values() for text in (one.caption, one.name)]
    searched = search.search_text([*texts, show.note])
    marks = (one.marks for one in show.images.values())
    size = quotas.size_of(searched, *texts, show.note, *marks)
    return search.with_session(searched, show.session_id, show.client), size
