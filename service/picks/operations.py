"""Creating, reading, answering and cancelling picks."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from service.caller import Caller
from service.config.settings import Settings
from service.errors import AlreadyClosed, NotFound
from service.images import policies
from service.images.intake import Intake, OnSpooled
from service.links import SECRET_ID, new_secret_id
from service.picks import answers, records
from service.picks.records import ChosenImage, Outcome
from service.picks.waiting import Waiters
from service.schemas.picks import Answer, AnswerRequest, PickRequest, PickView
from storage import clock
from storage.ledger import Transaction
from storage.lifecycle import removal
from storage.lifecycle.removal import File
from storage.store import Store
from storage.tables import holdings, picks, shows
from storage.tables.images import Image
from storage.tables.picks import OptionKey, Pick
from storage.tables.shows import LinkTarget, Show, ShowImage


class Picks:
    """Another user's pick is `NotFound`. A caller without an identity has come by its link."""

    def __init__(self, store: Store, intake: Intake, settings: Settings) -> None:
        self._store, self._ledger = store, store.ledger
        self._intake, self._settings = intake, settings
        self.waiters = Waiters(store.ledger)

    async def create(self, caller: Caller, request: PickRequest, on_spooled: OnSpooled) -> PickView:
        """Store all of a pick or none of it. `request` loses its data URIs. Raises a `Problem`."""
        who, seconds = caller.user, request.ttl_seconds
        ttl = timedelta(seconds=seconds) if seconds else self._settings.pick_ttl

        def record(tx: Transaction, added: Mapping[str, Image]) -> Pick:
            questions, images_by_option = records.write_questions(request.questions, added.values())
            pick = Pick(
                new_secret_id(), request.session_id or None, questions, clock.after(ttl), who.name
            )
            return picks.create(tx, pick, images_by_option, records.searched_texts(questions))

        async with self._intake.spooled(request.sources()) as sources:
            await on_spooled()
            policy = policies.for_references(who, self._settings)
            pick = await self._intake.add(who, sources, record, policy, request.cwd)
        return records.view(pick, caller.links)

    async def get(self, caller: Caller, pick_id: str, wait: float = 0) -> PickView:
        """The pick as soon as it is closed, or as it stands after `wait` seconds."""
        with self.waiters.watching(pick_id) as woken:
            pick = await self._find(caller, pick_id)
            if wait and pick.status == "pending":
                await asyncio.wait([woken], timeout=wait)
                pick = await self._find(caller, pick_id)
        return records.view(pick, caller.links)

    async def answer(self, caller: Caller, pick_id: str, request: AnswerRequest) -> PickView:
        """The first answer wins. Another raises `AlreadyClosed`, unless it is the same."""
        pick = await self._find(caller, pick_id)
        given = answers.check(records.read_questions(pick.questions), request.answers)
        pick = await self._close(caller, pick, given)
        outcome = records.read_outcome(pick)
        if outcome is None or not answers.same(outcome.answers, given):
            raise _closed(pick)
        return records.view(pick, caller.links)

    async def cancel(self, caller: Caller, pick_id: str) -> PickView:
        """Raises `AlreadyClosed` if it was answered or has expired."""
        pick = await self._close(caller, await self._find(caller, pick_id), None)
        if pick.status != "cancelled":
            raise _closed(pick)
        return records.view(pick, caller.links)

    async def resolve_link(self, album_id: str, position: int) -> LinkTarget | None:
        """The image that an option's public link leads to, while its pick is pending."""
        return await picks.resolve_link(self._ledger, album_id, position)

    async def _find(self, caller: Caller, pick_id: str) -> Pick:
        pick = (
            await self._ledger.read(picks.find, pick_id) if SECRET_ID.fullmatch(pick_id) else None
        )
        if pick is None or (caller.identity and not caller.may_access(pick.owner)):
            raise NotFound("there is no such pick; it may have been pruned")
        return pick

    async def _close(self, caller: Caller, pick: Pick, given: list[Answer] | None) -> Pick:
        """Try to close it, and return it as it was closed, by this call or another."""
        closed, files = await self._ledger.write(self._record_close, pick, given)
        self.waiters.wake(pick.id)
        await removal.unlink_soon(self._store, files)
        return closed or await self._find(caller, pick.id)

    def _record_close(
        self, tx: Transaction, pick: Pick, given: list[Answer] | None
    ) -> tuple[Pick | None, list[File]]:
        status: picks.Status = "cancelled" if given is None else "answered"
        images_by_option = picks.close(tx, pick.id, status)
        if images_by_option is None:
            return None, []
        outcome = None if given is None else self._record_answers(tx, pick, given, images_by_option)
        holdings.release(tx, ids := [image.id for image in images_by_option.values()])
        return replace(pick, status=status, outcome=outcome), removal.delete_unheld(
            tx, pick.owner, ids
        )

    def _record_answers(
        self, tx: Transaction, pick: Pick, given: list[Answer], images: Mapping[OptionKey, Image]
    ) -> str:
        """Each chosen image becomes a show. Returns the outcome."""
        ttl, chosen = self._settings.show_ttl, []
        questions = records.read_questions(pick.questions)
        names = {(q.album_id, at): o.name for q in questions for at, o in enumerate(q.options)}
        for question_id, label, key in answers.chosen_options(questions, given):
            if image := images.get(key):
                expires_at, shown = (
                    clock.after(ttl) if ttl else None,
                    ShowImage(image, label, names[key]),
                )
                show = Show(
                    new_secret_id(), "en", expires_at, {0: shown}, pick.owner, pick.session_id
                )
                shows.create(tx, show)
                chosen.append(ChosenImage(question_id, label, image.id, show.id))
        outcome = records.write_outcome(Outcome(given, chosen))
        picks.record_outcome(tx, pick.id, outcome)
        return outcome


def _closed(pick: Pick) -> AlreadyClosed:
    return AlreadyClosed(f"this pick is already {pick.status}; GET it to see the result")
