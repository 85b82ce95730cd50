"""Listing shows, picks, inbox items and images. Reading a list does not count as a view."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec.structs import asdict
from msgspec.structs import replace as replace_fields

from picledger import limits
from picledger.caller import Caller
from picledger.finding import matches, queries
from picledger.inbox.items import view as view_item
from picledger.links import Links
from picledger.picks import records
from picledger.schemas.finding import (
    ImagePage,
    ImageSearch,
    ListedImage,
    ListedPick,
    ListedShow,
    PickPage,
    PickSearch,
    ShowPage,
    ShowSearch,
)
from picledger.schemas.images import facts_of
from picledger.schemas.inbox import InboxPage, InboxSearch
from picledger.shows import operations as shows
from picledger.storage import clock
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import listing, picks
from picledger.storage.tables.listing import Page, Position, Query, Unshown
from picledger.storage.tables.picks import Pick
from picledger.storage.tables.shows import Show

# One page of a search skips at most this many shows that have its words only across several images.
_MOST_PASSED_SHOWS = 1_000


class _Entry(NamedTuple):
    """A show, or one image outside the shows."""

    position: Position
    images: list[ListedImage]
    is_show: bool


async def list_shows(caller: Caller, ledger: Ledger, search: ShowSearch) -> ShowPage:
    """List the caller's shows and inbox items, or for an admin everybody's."""
    query = queries.read(search, caller.owner_filter(search.owner), search.cursor)
    found = await ledger.read(listing.list_shows, query, search.pinned, search.expired)
    items = [
        ListedShow(
            **asdict(shows.view(show, caller.links)),
            owner=show.owner,
            session_id=show.session_id,
            created_at=clock.as_datetime(show.created_at),
            viewed_at=clock.as_datetime(show.viewed_at) if show.viewed_at else None,
            pinned=show.pinned,
            inbox=show.note is not None,
            client=show.client,
            matched=matches.in_show(query.words, show),
        )
        for show in found.items
    ]
    return ShowPage(items, _next_cursor(found))


async def list_picks(caller: Caller, ledger: Ledger, search: PickSearch) -> PickPage:
    """List the caller's picks, or for an admin everybody's."""
    query = queries.read(search, caller.owner_filter(search.owner), search.cursor)
    found = await ledger.read(listing.list_picks, query, search.pending)
    image_counts = await ledger.read(picks.count_images, [pick.id for pick in found.items])
    items = [
        ListedPick(
            **asdict(records.view(pick, caller.links)),
            owner=pick.owner,
            session_id=pick.session_id,
            created_at=clock.as_datetime(pick.created_at),
            held_images=image_counts[pick.id],
            text_bytes=pick.text_bytes,
            client=pick.client,
            matched=matches.in_pick(query.words, pick),
        )
        for pick in found.items
    ]
    return PickPage(items, _next_cursor(found))


async def list_inbox(caller: Caller, ledger: Ledger, search: InboxSearch) -> InboxPage:
    """List the caller's own inbox items, even for an admin."""
    query = queries.read(search, caller.name, search.cursor)
    found = await ledger.read(listing.list_items, query, search.pinned, search.unread)
    items = [
        replace_fields(view_item(one, caller.links), matched=matches.in_show(query.words, one))
        for one in found.items
    ]
    return InboxPage(items, _next_cursor(found))


async def list_images(caller: Caller, ledger: Ledger, search: ImageSearch) -> ImagePage:
    """List the caller's own images. A show counts once for `limit`, so that no page divides one."""
    after_show, _, after_unshown = (search.cursor or "").partition("~")
    of_shows = queries.read(search, caller.name, after_show)
    of_unshown = queries.read(search, caller.name, after_unshown)
    if bound := queries.moment(search.proxied_since, "proxiedSince"):
        of_unshown = replace(of_unshown, since=max(bound, of_unshown.since or 0))
    shown, unshown = Page[_Entry]([], has_more=False), Page[Unshown]([], has_more=False)
    if search.shown is not False:
        shown = await _read_shown(ledger, of_shows, search.pinned, caller.links)
    if not (search.pinned or search.shown):
        unshown = await ledger.read(listing.list_unshown, of_unshown)
    entries = [
        *heapq.merge(
            shown.items,
            map(_unshown, unshown.items),
            key=lambda entry: -entry.position.created_at,
        )
    ]
    page = entries[: of_shows.limit]
    if shown.has_more:  # what is older than the last show that was read must wait for the others
        page = [
            one for one in page if one.position.created_at >= shown.items[-1].position.created_at
        ]
    last = {True: of_shows.after, False: of_unshown.after}
    last |= {entry.is_show: entry.position for entry in page}
    has_more = shown.has_more or unshown.has_more or len(entries) > len(page)
    cursor = "~".join(map(queries.cursor_at, last.values())) if has_more else None
    return ImagePage([image for entry in page for image in entry.images], cursor)


async def _read_shown(
    ledger: Ledger, query: Query, pinned: bool | None, links: Links
) -> Page[_Entry]:
    """Read the shows that have a matching image.

    If the search gives up, the last entry has no images and tells where the next page starts.
    """
    entries: list[_Entry] = []
    wanted, passed = query.limit, 0
    while True:
        found = await ledger.read(_list_entries, query, pinned, links)
        entries += [entry for entry in found.items if entry.images]
        passing = sum(not entry.images for entry in found.items)
        if not (found.has_more and passing) or len(entries) >= wanted:
            return Page(entries, found.has_more)
        last = found.items[-1]
        if (passed := passed + passing) >= _MOST_PASSED_SHOWS:
            return Page(entries if last.images else [*entries, last], has_more=True)
        query = replace(query, after=last.position, limit=max(wanted, limits.PAGE_ITEMS))


def _list_entries(tx: Transaction, query: Query, pinned: bool | None, links: Links) -> Page[_Entry]:
    found = listing.list_shows(tx, query, pinned, with_expired=False)
    return Page([_shown(show, query.words, links) for show in found.items], found.has_more)


def _shown(show: Show, words: Sequence[str], links: Links) -> _Entry:
    images = [
        ListedImage(
            **facts_of(one.image),
            source="show" if show.note is None else "inbox",
            created_at=clock.as_datetime(show.created_at),
            caption=one.caption,
            name=one.name,
            session_id=show.session_id,
            show_id=show.id,
            url=links.shown_image(show.id, at),
            pinned=show.pinned,
            expires_at=clock.as_datetime(show.expires_at) if show.expires_at else None,
            client=show.client,
            matched=matched,
        )
        for at, one in show.images.items()
        if (matched := matches.in_show(words, show, one)) or not words
    ]
    return _Entry(Position(show.created_at, show.id), images, is_show=True)


def _unshown(one: Unshown) -> _Entry:
    created_at = clock.as_datetime(one.position.created_at)
    listed = ListedImage(**facts_of(one.image), source=one.source, created_at=created_at)
    return _Entry(one.position, [listed], is_show=False)


def _next_cursor(page: Page[Show] | Page[Pick]) -> str | None:
    if not page.has_more:
        return None
    return queries.cursor_at(Position(page.items[-1].created_at, page.items[-1].id))
