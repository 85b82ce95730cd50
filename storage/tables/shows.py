"""Shows in the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, delete, insert, or_, select, update

from storage import clock
from storage.ledger import Ledger, Transaction
from storage.schema import images, show_images, shows
from storage.tables.images import COLUMNS, Image


@dataclass(frozen=True, slots=True)
class ShowImage:
    """An image at its place in a show."""

    image: Image
    caption: str


@dataclass(frozen=True, slots=True)
class Show:
    id: str
    locale: str
    expires_at: int | None
    """None for a permanent show, and while a pin suspends its TTL."""
    images: Mapping[int, ShowImage]
    """By position. An image that an admin removed leaves a gap."""


@dataclass(frozen=True, slots=True)
class LinkTarget:
    """What a public link leads to, and until when."""

    image: Image
    expires_at: int | None


def is_live(now: int | ColumnElement[int]) -> ColumnElement[bool]:
    return or_(shows.c.pinned, shows.c.expires_at.is_(None), shows.c.expires_at > now)


def is_expired(now: int) -> ColumnElement[bool]:
    return ~is_live(now)


def create(tx: Transaction, show: Show, session_id: str | None) -> Show:
    tx.execute(
        insert(shows),
        {
            "id": show.id,
            "session_id": session_id,
            "locale": show.locale,
            "created_at": clock.now(),
            "expires_at": show.expires_at,
            "pinned": False,
        },
    )
    tx.execute(
        insert(show_images),
        [
            {"show_id": show.id, "position": at, "image_id": s.image.id, "caption": s.caption}
            for at, s in show.images.items()
        ],
    )
    return show


def find(tx: Transaction, show_id: str) -> Show | None:
    """The show, unless it is unknown or expired."""
    row = tx.execute(select(shows).where(shows.c.id == show_id, is_live(clock.now()))).first()
    if row is None:
        return None
    rows = tx.execute(
        select(show_images.c.position, show_images.c.caption, *COLUMNS)
        .join_from(show_images, images)
        .where(show_images.c.show_id == show_id)
        .order_by(show_images.c.position)
    )
    return Show(
        show_id,
        row.locale,
        None if row.pinned else row.expires_at,
        {position: ShowImage(Image(*image), caption) for position, caption, *image in rows},
    )


_LINKED = (
    select(shows.c.pinned, shows.c.expires_at, *COLUMNS)
    .select_from(shows.join(show_images).join(images))
    .where(
        shows.c.id == bindparam("id"),
        show_images.c.position == bindparam("position"),
        is_live(bindparam("now")),
    )
)


async def resolve_link(ledger: Ledger, show_id: str, position: int) -> LinkTarget | None:
    row = await ledger.fetch_one(_LINKED, id=show_id, position=position, now=clock.now())
    if row is None:
        return None
    pinned, expires_at, *image = row
    return LinkTarget(Image(*image), None if pinned else expires_at)


def remove(tx: Transaction, show_id: str) -> bool:
    """Delete a live show, leaving its images to the sweep. False if there is none."""
    return bool(
        tx.execute(delete(shows).where(shows.c.id == show_id, is_live(clock.now()))).rowcount
    )


def record_views(tx: Transaction, views: Mapping[str, int]) -> None:
    """Note when each of these shows was last viewed."""
    tx.execute(
        update(shows).where(shows.c.id == bindparam("show")).values(viewed_at=bindparam("moment")),
        [{"show": show_id, "moment": moment} for show_id, moment in sorted(views.items())],
    )


def set_pinned(tx: Transaction, show_id: str, pinned: bool) -> bool:
    """False if the show is unknown or expired: pinning does not revive an expired link."""
    live = update(shows).where(shows.c.id == show_id, is_live(clock.now()))
    return bool(tx.execute(live.values(pinned=pinned)).rowcount)
