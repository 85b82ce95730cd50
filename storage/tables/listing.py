"""Pages of shows, picks and images outside shows, newest first."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, Table, case, func, or_, select, text

from picledger.storage import clock
from picledger.storage.ledger import Transaction, unindexed
from picledger.storage.schema import holdings, images, occurrences, picks, show_images, shows
from picledger.storage.tables import inbox, search
from picledger.storage.tables import picks as pick_table
from picledger.storage.tables import shows as show_table
from picledger.storage.tables.holdings import IN_A_CONVERSATION, is_shown
from picledger.storage.tables.images import COLUMNS, Image
from picledger.storage.tables.picks import Pick
from picledger.storage.tables.shows import Show

T = TypeVar("T")

# A page ends early once it holds this much, so that its answer takes little memory.
_PAGE_BYTES = 2_000_000
# One image of a show adds about this much to an answer, beside its texts.
_ENTRY_BYTES = 400


class Position(NamedTuple):
    """A row's place in a list."""

    created_at: int
    id: str


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    has_more: bool


class Unshown(NamedTuple):
    """An image that its holder has for an upload or a conversation."""

    position: Position
    image: Image
    source: Literal["proxy", "projection", "upload"]


@dataclass(frozen=True)
class Query:
    """The filters and the size of a page. A filter that is None matches everything."""

    limit: int
    owner: str | None = None
    words: tuple[str, ...] = ()
    """A row must contain all of these words, which come from `search.words_of`."""
    session_id: str | None = None
    since: int | None = None
    until: int | None = None
    """Rows from this moment on are left out."""
    after: Position | None = None
    """This is the position of the last row of the previous page."""

    @property
    def latest(self) -> int | None:
        bounds = [] if self.until is None else [self.until - 1]
        return min([*bounds, *([self.after.created_at] if self.after else [])], default=None)


def list_shows(
    tx: Transaction, query: Query, pinned: bool | None, with_expired: bool
) -> Page[Show]:
    matching = _matching_shows(query, pinned)
    if not with_expired:
        matching = matching.where(show_table.is_live(clock.now()))
    return _page_of_shows(tx, matching, query)


def list_items(
    tx: Transaction, query: Query, pinned: bool | None, unread: bool | None
) -> Page[Show]:
    matching = _matching_shows(query, pinned)
    if unread is not None:
        matching = matching.where(inbox.IS_UNREAD if unread else ~inbox.IS_UNREAD)
    return _page_of_shows(tx, matching.where(inbox.IS_ITEM, show_table.is_live(clock.now())), query)


def _matching_shows(query: Query, pinned: bool | None) -> Select[Any]:
    matching = _matching(shows, query, has_better_index=bool(pinned))
    if pinned is None:
        return matching
    return matching.where(text("pinned" if pinned else "NOT pinned"))  # as in its index


def _page_of_shows(tx: Transaction, matching: Select[Any], query: Query) -> Page[Show]:
    if query.words:
        found = search.narrow_shows(tx, matching, query.words, query.latest, query.limit + 1)
        if found is not None:
            matching = select(shows.c.id).where(shows.c.id.in_(found))
    entries = select(func.count()).where(show_images.c.show_id == shows.c.id).scalar_subquery()
    ids = _page(tx, shows, matching, query, shows.c.text_bytes + entries * _ENTRY_BYTES)
    return Page(show_table.find_all(tx, ids.items), ids.has_more)


def list_picks(tx: Transaction, query: Query, pending: bool | None) -> Page[Pick]:
    now = clock.now()
    matching = _matching(picks, query, has_better_index=False).where(picks.c.kept_until > now)
    if pending is not None:
        matching = matching.where(
            pick_table.is_pending(now) if pending else ~pick_table.is_pending(now)
        )
    ids = _page(tx, picks, matching, query, picks.c.text_bytes)
    return Page(pick_table.find_all(tx, ids.items), ids.has_more)


def list_unshown(tx: Transaction, query: Query) -> Page[Unshown]:
    """List a user's images that no show has, and all those that came through the proxy.

    They have no text and no session, so a search for either finds none.
    """
    if query.words or query.session_id is not None:
        return Page([], has_more=False)
    moment = holdings.c.listed_at
    own = occurrences.c.image_id == holdings.c.image_id, occurrences.c.owner == holdings.c.owner
    is_projected = select(occurrences.c.id).where(*own, occurrences.c.session_id.is_not(None))
    source = case(
        (holdings.c.is_proxied, "proxy"),
        (is_projected.exists(), "projection"),
        (IN_A_CONVERSATION, "proxy"),
        else_="upload",
    )
    rows = tx.execute(
        select(moment, source, *COLUMNS)
        .join_from(holdings, images)
        .where(holdings.c.owner == query.owner, moment.is_not(None))
        .where(*_in_time(moment, holdings.c.image_id, query))
        .where(or_(holdings.c.is_proxied, ~is_shown(show_table.is_live(clock.now()))))
        .order_by(moment.desc(), holdings.c.image_id.desc())
        .limit(query.limit + 1)
    )
    found = [Unshown(Position(at, image[0]), Image(*image), source) for at, source, *image in rows]
    return Page(found[: query.limit], len(found) > query.limit)


def _matching(table: Table, query: Query, *, has_better_index: bool) -> Select[Any]:
    matching = select(table.c.id).where(*_in_time(table.c.created_at, table.c.id, query))
    if query.session_id is not None:
        matching = matching.where(table.c.session_id == query.session_id)
    if query.owner is not None:
        hides_index = has_better_index or query.session_id is not None
        matching = matching.where(
            (unindexed(table.c.owner) if hides_index else table.c.owner) == query.owner
        )
    return matching


def _page(
    tx: Transaction, table: Table, matching: Select[Any], query: Query, size: ColumnElement[int]
) -> Page[str]:
    """Return the ids of the newest matching rows: at least one, and no more than fit in a page."""
    if query.words:
        matching = matching.where(search.contains(table.c.search_text, query.words))
    newest = matching.order_by(table.c.created_at.desc(), table.c.id.desc())
    rows = tx.execute(newest.add_columns(size).limit(query.limit + 1)).all()
    ids, total = [], 0
    for row_id, row_size in rows[: query.limit]:
        ids.append(row_id)
        if (total := total + row_size) >= _PAGE_BYTES:
            break
    return Page(ids, len(rows) > len(ids))


def _in_time(
    moment: ColumnElement[int], own_id: ColumnElement[str], query: Query
) -> list[ColumnElement[bool]]:
    conditions = [] if query.since is None else [moment >= query.since]
    if query.latest is not None:  # one bound, since an index takes only one
        conditions.append(moment <= query.latest)
    if after := query.after:  # adding 0 keeps the index's range to the bound above
        conditions.append(or_(moment + 0 < after.created_at, unindexed(own_id) < after.id))
    return conditions
