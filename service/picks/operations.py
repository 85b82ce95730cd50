"""Creating, reading, answering and cancelling picks."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import ExitStack, suppress
from datetime import timedelta

from picledger.caller import Caller
from picledger.concurrency.spool import Spooler
from picledger.config.settings import Settings
from picledger.errors import AlreadyClosed, NotFound, error_field
from picledger.images import policies
from picledger.images.delivery import Damaged
from picledger.images.inputs import Body, Input
from picledger.images.intake import Added, Intake
from picledger.images.normaliser import Received
from picledger.images.renditions import Renditions
from picledger.links import SECRET_ID, new_secret_id
from picledger.picks import answers, closing, records
from picledger.picks.answers import Reply
from picledger.picks.closing import Answered, Closed, NotPending
from picledger.picks.waiting import Waiters
from picledger.schemas.picks import AnswerRequest, PickRequest, PickView
from picledger.storage import clock
from picledger.storage.files import digest
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle import removal
from picledger.storage.store import Store
from picledger.storage.tables import notifications, picks
from picledger.storage.tables.picks import Pick
from picledger.storage.tables.shows import LinkTarget


class Picks:
    """The operations on picks.

    Another user's pick is `NotFound`. A caller with no identity has come by the pick's link, and
    may use it.
    """

    def __init__(
        self,
        store: Store,
        intake: Intake,
        renditions: Renditions,
        spooler: Spooler,
        settings: Settings,
    ) -> None:
        self._store, self._ledger, self._settings = store, store.ledger, settings
        self._intake, self._renditions, self._spooler = intake, renditions, spooler
        self.waiters = Waiters(store.ledger)

    async def create(self, caller: Caller, request: PickRequest, body: Body) -> PickView:
        """Store all of a pick or none of it. `request` loses its data URIs. Raises a `Problem`."""
        who, seconds = caller.user, request.ttl_seconds
        ttl = timedelta(seconds=seconds) if seconds else self._settings.pick_ttl

        def record(tx: Transaction, added: Mapping[str, Added]) -> tuple[Pick, list[Added]]:
            questions, images_by_option = records.write_questions(request.questions, added.values())
            pick = Pick(
                new_secret_id(),
                request.session_id or None,
                questions,
                clock.after(ttl),
                who.name,
                client=caller.client,
            )
            texts = records.searched_texts(questions)
            return picks.create(tx, pick, images_by_option, texts), list(added.values())

        async with self._intake.inputs.open(caller, request.sources(), body) as inputs:
            policy = policies.for_references(who, self._settings)
            pick, added = await self._intake.add(inputs, record, policy, request.cwd)
        self._renditions.expect_views((one.image for one in added), who.name)
        return records.view(pick, caller.links)

    async def get(self, caller: Caller, pick_id: str, wait: float = 0) -> PickView:
        """Return the pick as soon as it is closed, or as it stands after `wait` seconds."""
        with self.waiters.watching(pick_id) as woken:
            pick = await self._find(caller, pick_id)
            if wait and pick.status == "pending":
                await asyncio.wait([woken], timeout=wait)
                pick = await self._find(caller, pick_id)
        return records.view(pick, caller.links)

    async def answer(
        self, caller: Caller, pick_id: str, request: AnswerRequest, body: Body
    ) -> PickView:
        """Record the first answer. A later one raises `AlreadyClosed`, unless it is the same."""
        pick = await self._find(caller, pick_id)
        reply = answers.check(records.read_questions(pick.questions), request)
        sources = [attachment.take_source() for attachment in request.attachments or []]
        by_field = dict(zip(reply.attached, sources, strict=True))
        async with self._intake.inputs.open(caller, by_field, body) as attached:
            files = {
                name: file._replace(digest=await asyncio.to_thread(digest, await file.spool.read()))
                for name, file in attached.items()
                if isinstance(file, Received)
            }
            reply = reply.with_digests(files)
            if pick.status == "pending":
                pick = await self._close(caller, pick, self._record_answer(pick, reply, files))
        outcome = records.read_outcome(pick)
        if outcome is None or not reply.equals(outcome):
            raise already_closed(pick.status)
        return records.view(pick, caller.links)

    async def cancel(self, caller: Caller, pick_id: str) -> PickView:
        """Cancel a pick. Raises `AlreadyClosed` if it was answered or has expired."""
        pick = await self._find(caller, pick_id)
        pick = await self._close(caller, pick, self._ledger.write(closing.close, pick, None))
        if pick.status != "cancelled":
            raise already_closed(pick.status)
        return records.view(pick, caller.links)

    async def touch(self, caller: Caller, pick_id: str) -> None:
        """Record that a person is working on the pick, which puts off its notification."""
        if (await self._find(caller, pick_id)).status == "pending":
            await self._ledger.write(notifications.touch, pick_id)

    async def resolve_link(self, album_id: str, position: int) -> LinkTarget | None:
        """Return the image that an option's public link leads to, while its pick is pending."""
        return await picks.resolve_link(self._ledger, album_id, position)

    async def _find(self, caller: Caller, pick_id: str) -> Pick:
        pick = (
            await self._ledger.read(picks.find, pick_id) if SECRET_ID.fullmatch(pick_id) else None
        )
        if pick is None or (caller.identity and not caller.may_access(pick.owner)):
            raise NotFound("there is no such pick; it may have been pruned")
        return pick

    async def _close(self, caller: Caller, pick: Pick, attempt: Awaitable[Closed]) -> Pick:
        """Await an attempt to close a pick, and return the pick, even if another call closed it."""
        with suppress(NotPending):
            closed, files = await attempt
            self.waiters.wake(pick.id)
            await removal.unlink_soon(self._store, files)
            return closed
        return await self._find(caller, pick.id)

    async def _record_answer(
        self, pick: Pick, reply: Reply, attached: Mapping[str, Input]
    ) -> Closed:
        """Draw the marks, then store the new images and close the pick in one transaction."""
        show_ttl = self._settings.show_ttl
        if not reply.marked and not attached:
            return await self._ledger.write(closing.close, pick, Answered(reply, show_ttl))

        def record(tx: Transaction, added: Mapping[str, Added]) -> Closed:
            return closing.close(tx, pick, Answered(reply, show_ttl, added))

        # All of the pick's images go along, so that every lock is taken in one step.
        offered = await self._ledger.read(picks.images_of, pick.id)
        inputs = {**attached, **{image.id: image for image in offered.values()}}
        try:
            with ExitStack() as spools:
                for name, option in reply.marked.items():
                    with error_field(name):
                        if (image := offered.get(option.key)) is None:
                            raise NotFound("this image has been deleted; remove its marks")
                        copy = await self._renditions.marked(
                            image, pick.owner, [m.region for m in option.marks]
                        )
                    await (spool := spools.enter_context(self._spooler.new())).append(copy)
                    inputs[name] = Received(spool)
                policy = policies.for_answer(pick.owner, self._settings)
                return await self._intake.add(inputs, record, policy)
        except (NotFound, Damaged):  # closing a pick may remove its images
            if await self._ledger.read(picks.still_pending, [pick.id]):
                raise
            raise NotPending from None


def already_closed(status: str) -> AlreadyClosed:
    return AlreadyClosed(f"this pick is already {status}; GET it to see the result")
