"""Knowing whether a user's library or a picker is open in a browser.

A library page holds an event stream, which a closed tab ends at once and throttled timers do not
affect. Each stream is short, so a tab that the browser has frozen soon stops counting too.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Literal, NamedTuple

from picledger.caller import Caller
from picledger.concurrency.tasks import BackgroundTasks, log_and_ignore
from picledger.links import new_secret_id
from picledger.schemas.open_pages import ARRIVAL_SECONDS, Launch, State
from picledger.storage import clock
from picledger.storage.errors import StoreError
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import inbox, listing, open_pages, picks
from picledger.storage.tables.open_pages import Kind
from picledger.users import tokens
from picledger.users.access import Access

_CHECK_SECONDS = 1
_STREAM_SECONDS = 20
_PAGE_LIFETIME = timedelta(seconds=_STREAM_SECONDS + 5)
# While a launched browser's page has not connected, other agents open no tab for `_LOADING_MS`, and
# the agent that launched it opens none for `_LAUNCH_MS`.
_LOADING_MS = 30_000
_LAUNCH_MS = 300_000
# A browser makes only six connections to a server, and the pages need some for their requests.
_STREAMS_PER_USER = 3
_WATCHED_PICKS = 50


class Event(NamedTuple):
    name: Literal["version", "renew", "replaced"]
    version: str = ""
    """The version changes when a show or a question comes or goes, or an inbox item is read."""


class OpenPages:
    """Records each user's open pages in the ledger, where every replica sees them."""

    def __init__(self, ledger: Ledger, access: Access, background: BackgroundTasks) -> None:
        self._ledger, self._access, self._background = ledger, access, background
        self._streams: defaultdict[str, list[asyncio.Event]] = defaultdict(list)
        self._is_stopping = False

    async def library_state(self, caller: Caller, launch_id: str | None) -> State:
        """Return whether the caller's library is open. `launch_id` is their agent's last launch."""
        return await self._ledger.read(_library_state, caller.name, launch_id)

    async def picker_state(self, caller: Caller, pick_id: str) -> State:
        owner = await self._ledger.read(open_pages.owner_of, _digest("picker", pick_id))
        return "open" if owner == caller.name else "closed"

    async def launch(self, caller: Caller) -> Launch | None:
        """Grant the right to open the library, unless it is open or has just been launched."""
        launch_id = new_secret_id()

        def claim(tx: Transaction) -> bool:
            if is_free := _library_state(tx, caller.name, None) == "closed":
                digest = _digest("launch", launch_id)
                open_pages.put(tx, "launch", digest, caller.name, clock.now() + _LAUNCH_MS)
            return is_free

        if not await self._ledger.write(claim):
            return None
        link = await self._access.new_link(caller)
        return Launch(launch_id, link.url.replace("#", f"?page={launch_id}#"))

    async def abandon(self, caller: Caller, launch_id: str) -> None:
        """Give up a launch for which no browser started, so that another agent may try."""
        digest = _digest("launch", launch_id)
        await self._ledger.write(open_pages.remove, "launch", caller.name, digest)

    def note_library_visit(self, launch_id: str | None) -> None:
        """Record that a launched browser has asked for the library, whose page takes that id."""
        if launch_id:
            launch = _digest("launch", launch_id)
            self._note_visit("library", launch_id, lambda tx: open_pages.owner_of(tx, launch))

    def note_picker_visit(self, pick_id: str) -> None:
        def owner(tx: Transaction) -> str | None:
            pick = picks.find(tx, pick_id)
            return pick.owner if pick and pick.status == "pending" else None

        self._note_visit("picker", pick_id, owner)

    async def watch(self, caller: Caller, page_id: str) -> AsyncGenerator[Event]:
        """Yield the events for one library page, which counts as open while they are read."""
        owner, digest = caller.name, _digest("library", page_id)
        streams, ended = self._streams[owner], asyncio.Event()
        streams.append(ended)
        for older in streams[:-_STREAMS_PER_USER]:
            older.set()
        will_renew, last = False, None
        try:
            with suppress(StoreError):  # the page connects again by itself
                await self._ledger.write(_connect, digest, owner)
                renew_at = time.monotonic() + _STREAM_SECONDS
                while not (ended.is_set() or self._is_stopping or will_renew):
                    if (version := await self._ledger.read(_version, owner)) != last:
                        yield Event("version", last := version)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(ended.wait(), _CHECK_SECONDS)
                    will_renew = time.monotonic() > renew_at and not ended.is_set()
                if not self._is_stopping:
                    yield Event("renew" if will_renew else "replaced")
        finally:
            streams.remove(ended)
            if not will_renew:
                self._background.start(self._disconnect(digest, owner))

    def release_all(self) -> None:
        """End every stream, now and from now on, so that the server can stop."""
        self._is_stopping = True
        for streams in self._streams.values():
            for ended in streams:
                ended.set()

    async def _disconnect(self, digest: str, owner: str) -> None:
        with log_and_ignore("a closed page counts as open for a moment"):
            await self._ledger.write(open_pages.remove, "library", owner, digest)

    def _note_visit(
        self, kind: Kind, page_id: str, find_owner: Callable[[Transaction], str | None]
    ) -> None:
        async def record() -> None:
            with log_and_ignore("a page's visit was not recorded"):
                if owner := await self._ledger.read(find_owner):
                    digest, until = _digest(kind, page_id), clock.after(_PAGE_LIFETIME)
                    await self._ledger.write(open_pages.put, kind, digest, owner, until)

        self._background.start(record())


def _digest(kind: Kind, page_id: str) -> str:
    return tokens.hash_of(f"{kind} {page_id}")


def _library_state(tx: Transaction, owner: str, launch_id: str | None) -> State:
    now = clock.now()
    if open_pages.last_expiry(tx, "library", owner) > now:
        return "open"
    since_launch = now - (open_pages.last_expiry(tx, "launch", owner) - _LAUNCH_MS)
    if since_launch < ARRIVAL_SECONDS * 1000:
        return "opening"
    is_own_missed = launch_id and open_pages.owner_of(tx, _digest("launch", launch_id)) == owner
    return "missed" if since_launch < _LOADING_MS or is_own_missed else "closed"


def _connect(tx: Transaction, digest: str, owner: str) -> None:
    open_pages.put(tx, "library", digest, owner, clock.after(_PAGE_LIFETIME))
    open_pages.remove(tx, "launch", owner)


def _version(tx: Transaction, owner: str) -> str:
    newest = listing.list_shows(tx, listing.Query(1, owner), None, False).items
    pending = listing.list_picks(tx, listing.Query(_WATCHED_PICKS, owner), True).items
    ids = [*(show.id for show in newest), *(pick.id for pick in pending)]
    return tokens.hash_of(f"{ids} {inbox.last_read_at(tx, owner)}")
