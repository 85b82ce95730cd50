"""Sending items to the inbox, finding the unread ones, and marking them as read."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from typing import NamedTuple

import msgspec

from picledger import limits
from picledger.caller import Caller
from picledger.concurrency.spool import Spooler
from picledger.config.settings import Settings
from picledger.errors import NotFound, error_field
from picledger.images import policies
from picledger.images.inputs import Body, Input
from picledger.images.intake import Added, Intake
from picledger.images.normaliser import Received
from picledger.images.renditions import Renditions
from picledger.inbox import items
from picledger.links import SECRET_ID, find_link, new_secret_id
from picledger.schemas.feedback import Mark, check_marks
from picledger.schemas.images import Source
from picledger.schemas.inbox import (
    ImageToSend,
    InboxItem,
    ReadItem,
    RecentSession,
    RecentSessions,
    SendRequest,
    ShownBy,
    Unread,
)
from picledger.storage import clock
from picledger.storage.files import digest
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import derivations, inbox, shows
from picledger.storage.tables.images import Image
from picledger.storage.tables.shows import Show, ShowImage

_LAST_READ = 3
_SESSIONS = 20


class _Origin(NamedTuple):
    """The place in one of the sender's own shows that an image comes from."""

    session_id: str | None
    shown: ShowImage


class _Repeated(Exception):
    """An equal request has made this item already. Raising it undoes the transaction."""

    def __init__(self, item: Show) -> None:
        self.item = item


class Inbox:
    """The operations on the inbox. Here another user's item is `NotFound`, even for an admin."""

    def __init__(
        self,
        ledger: Ledger,
        intake: Intake,
        renditions: Renditions,
        spooler: Spooler,
        settings: Settings,
    ) -> None:
        self._ledger, self._intake, self._spooler = ledger, intake, spooler
        self._renditions, self._settings = renditions, settings

    async def send(self, caller: Caller, request: SendRequest, body: Body) -> InboxItem:
        """Store all of an item or none of it. `request` loses its data URIs. Raises a `Problem`."""
        sources, who, seconds = request.sources(), caller.user, request.ttl_seconds
        ttl = timedelta(seconds=seconds) if seconds else self._settings.show_ttl
        given = dict(zip(sources, request.images, strict=True))
        origins = {
            name: await self._origin(caller, name, source) for name, source in sources.items()
        }
        marked: dict[str, list[Mark]] = {}

        def record(tx: Transaction, added: Mapping[str, Added]) -> Show:
            images = []
            for name, one in given.items():
                image = _placed(one, added[name], origins[name])
                if name in marked:
                    images += items.with_copy(image, marked[name], added[_marks_field(name)].image)
                else:
                    images.append(image)
            derivations.record(
                tx, ((added[name].image.id, added[_marks_field(name)].image.id) for name in marked)
            )
            session_id = _recipient(request, [origins[name] for name in marked])
            return _create(tx, who.name, request, images, session_id, ttl)

        async with self._intake.inputs.open(caller, sources, body) as checked:
            inputs, policy = dict(checked), policies.for_references(who, self._settings)
            with ExitStack() as spools:
                for name, one in given.items():
                    if one.marks:
                        marked[name] = await self._draw(caller, request, name, one, inputs, spools)
                try:
                    item = await self._intake.add(inputs, record, policy, request.cwd)
                except _Repeated as repeated:
                    item = repeated.item
        return items.view(item, caller.links)

    async def get(self, caller: Caller, item_id: str) -> InboxItem:
        """Return an item without marking it as read."""
        if SECRET_ID.fullmatch(item_id) and (
            item := await self._ledger.read(inbox.find, caller.name, item_id)
        ):
            return items.view(item, caller.links)
        raise NotFound("there is no such item in your inbox; it may have been pruned")

    async def unread(self, caller: Caller, session_id: str | None) -> Unread:
        def read(tx: Transaction) -> Unread:
            owner, most = caller.name, limits.LARGEST_PAGE_ITEMS
            return Unread(
                inbox.unread(tx, owner, session_id, most),
                inbox.uncollected(tx, owner, session_id, most) if session_id else [],
                [
                    ReadItem(item_id, clock.as_datetime(sent), clock.as_datetime(read))
                    for item_id, sent, read in inbox.last_read(tx, owner, session_id, _LAST_READ)
                ],
                inbox.count_for_others(tx, owner, session_id),
            )

        return await self._ledger.read(read)

    async def mark_read(self, caller: Caller, ids: Sequence[str]) -> list[str]:
        """Mark items or answers as read, and return those that no other call had taken."""
        valid = [*filter(SECRET_ID.fullmatch, dict.fromkeys(ids))]
        taken = await self._ledger.write(inbox.mark_read, caller.name, valid)
        return [one for one in valid if one in taken]

    async def sessions(self, caller: Caller) -> RecentSessions:
        found = await self._ledger.read(inbox.recent_sessions, caller.name, _SESSIONS)
        return RecentSessions(
            [RecentSession(name, clock.as_datetime(at), client) for name, at, client in found]
        )

    async def shown_by(self, caller: Caller, show_id: str) -> ShownBy:
        """Return the session that made one of the caller's own shows, or raise `NotFound`."""
        is_valid = SECRET_ID.fullmatch(show_id)
        show = await self._ledger.read(shows.find, show_id) if is_valid else None
        if not show or show.owner != caller.name:
            raise NotFound("you have no such show; it may have expired or been pruned")
        return ShownBy(show.session_id, show.client)

    async def _draw(
        self,
        caller: Caller,
        request: SendRequest,
        name: str,
        given: ImageToSend,
        inputs: dict[str, Input],
        spools: ExitStack,
    ) -> list[Mark]:
        """Check an image's marks, and add a copy with them drawn on to `inputs`."""
        image, load = inputs[name], None
        if not isinstance(image, Image):
            with error_field(name):
                file = await self._intake.inputs.load(image, caller.name, request.cwd, spools)
                made = await self._intake.normaliser.normalise(
                    file, caller.name, spools, reuse=False
                )
            inputs[name] = file._replace(normalised=made)
            image, load = made.image, made.spool.read if made.spool else None
        field = _marks_field(name)
        marks = check_marks(field, given.marks or [], image.width, image.height)
        with error_field(field):
            regions = [mark.region for mark in marks]
            copy = await self._renditions.marked(image, caller.name, regions, load)
        await (spool := spools.enter_context(self._spooler.new())).append(copy)
        inputs[field] = Received(spool)
        return marks

    async def _origin(self, caller: Caller, field: str, source: Source) -> _Origin | None:
        """Find the caller's own show that a source links to."""
        with error_field(field):
            kind, value = source.chosen()
        target = find_link(value) if kind == "id" else source.link()
        show = await self._ledger.read(shows.find, target.id) if target else None
        if not target or not show or show.owner != caller.name:
            return None
        position = min(show.images) if target.position is None else target.position
        return _Origin(show.session_id, show.images[position]) if position in show.images else None


def _marks_field(image_field: str) -> str:
    return f"{image_field.removesuffix('.image')}.marks"


def _placed(given: ImageToSend, added: Added, origin: _Origin | None) -> ShowImage:
    """Return an image's entry. One from a show keeps the caption and name that the agent knows."""
    known = origin.shown if origin else ShowImage(added.image, "")
    name = added.named(given.image.file_name(given.name)) or known.name
    # The agent reads the item later, so what was left out of a drawing is kept in its caption.
    caption = " ".join(filter(None, [given.caption or known.caption, added.note]))
    return ShowImage(added.image, caption, name)


def _recipient(request: SendRequest, marked: Sequence[_Origin | None]) -> str | None:
    """Return the session that the sender chose, or else the one that showed a marked image."""
    if request.session_id or request.any_session:
        return request.session_id or None
    return next((one.session_id for one in marked if one and one.session_id), None)


def _create(
    tx: Transaction,
    owner: str,
    request: SendRequest,
    images: Sequence[ShowImage],
    session_id: str | None,
    ttl: timedelta | None,
) -> Show:
    """Create an item, or raise `_Repeated` if an equal request has made one.

    Without a key, an equal request counts as new once the earlier item has been read.
    """
    note = request.note if request.note and request.note.strip() else ""
    content = [(one.image.id, one.caption, one.name, one.marks) for one in images]
    fingerprint = digest(msgspec.json.encode([owner, request.key or "", note, session_id, content]))
    # The owner's row is locked for the quota, so equal requests take turns here.
    earlier = inbox.find_repeated(tx, owner, fingerprint, only_unread=not request.key)
    if earlier and len(earlier.images) == len(images):
        raise _Repeated(earlier)
    expires_at, placed = clock.after(ttl) if ttl else None, dict(enumerate(images))
    item = Show(
        new_secret_id(),
        "en",
        expires_at,
        placed,
        owner,
        session_id,
        note=note,
        fingerprint=fingerprint,
    )
    return shows.create(tx, item)
