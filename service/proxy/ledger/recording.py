"""Recording what an upstream accepted: edits and limits at once, and receipts after its reply."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import msgspec

from picledger.concurrency.tasks import BackgroundTasks
from picledger.concurrency.writes import WriteBuffer, wait_unless_blocked
from picledger.once import policy
from picledger.once.fail_open import fail_open
from picledger.once.usage import Usage
from picledger.once.verdicts import Verdict
from picledger.proxy.conversation import ModelAnswer
from picledger.proxy.edits import BINDING, Binding, EditPlan, ImageEdit, RequestSize
from picledger.proxy.facts import OccurrenceFacts, RequestFacts
from picledger.proxy.ledger import identity
from picledger.proxy.ledger.identity import Recipient
from picledger.proxy.ledger.keeping import ImageKeeper
from picledger.proxy.ledger.storing import ImageStorer
from picledger.proxy.rescue import learning
from picledger.proxy.rescue.refusals import RefusedTry
from picledger.storage import clock
from picledger.storage.ledger import Ledger, Transaction, lock
from picledger.storage.tables import derivations, edits, learned_limits, occurrences
from picledger.storage.tables import identity as store_identity
from picledger.storage.tables.edits import StoredEdit
from picledger.storage.tables.images import Image
from picledger.storage.tables.occurrences import ReceiptSet

# The end of a reply may be held back this long while its images are still being stored.
_HOLD_SECONDS = 10
_ACCEPTED_DELAY_SECONDS = 0.1

RecordAnswer = Callable[[ModelAnswer], Awaitable[None]]
"""A function that writes the receipts for an answer, and returns once they are on disk."""


@dataclass(frozen=True)
class PlannedTry:
    """A try whose edits were chosen. It holds none of the client's data, since replies are slow."""

    recipient: Recipient
    facts: RequestFacts
    plan: EditPlan
    size: RequestSize
    storing: Mapping[int, asyncio.Task[Image | None]]
    """The images that are being stored while the model thinks, keyed by index."""


class Recorder:
    """Writes what an accepted try has shown to the ledger, in the background."""

    def __init__(
        self,
        ledger: Ledger,
        storer: ImageStorer,
        keeper: ImageKeeper,
        usage: Usage,
        background: BackgroundTasks,
        ttl: timedelta,
    ) -> None:
        self._ledger, self._storer, self._background, self._ttl = ledger, storer, background, ttl
        self._keeper, self._usage = keeper, usage
        self.accepted = WriteBuffer(ledger, _record_sizes, _larger, _ACCEPTED_DELAY_SECONDS)

    def record_size(self, recipient: Recipient, size: RequestSize) -> None:
        """Note the size of any accepted request, since no limit is learned below it."""
        self.accepted.add(recipient, size)
        self._usage.expect_rows(recipient.owner, len(size))

    def record_accepted(self, sent: PlannedTry, refused: Sequence[RefusedTry]) -> RecordAnswer:
        """Start to record an accepted try, and return the function that records its answer."""
        rows = list(self._new_edits(sent, plain=False))
        recording = None
        has_news = rows or refused or sent.plan.binding != sent.facts.binding
        if has_news or any(image.old_receipts for image in sent.facts.images):
            recording = self._background.start(self._write_edits(sent, rows, refused))
        return partial(self._record_answer, sent, recording)

    async def _record_answer(
        self, sent: PlannedTry, earlier: asyncio.Task[None] | None, answer: ModelAnswer
    ) -> None:
        """Record the answer, and wait until that is done, unless the ledger is blocked or slow."""
        recording = self._background.start(self._write_answer(sent, earlier, answer))
        await wait_unless_blocked(self._ledger, recording, _HOLD_SECONDS)

    async def _write_edits(
        self, sent: PlannedTry, rows: list[StoredEdit], refused: Sequence[RefusedTry]
    ) -> None:
        """Write the try's edits, renditions and limits, and copy receipts to their current ids."""
        recipient, binding = sent.recipient, sent.plan.binding
        rows += [_row(sent, sent.facts.anchor_id, BINDING, binding)] if binding != Binding() else []
        inferred = list(learning.infer_limits(refused, sent.plan, sent.size))
        copied = [image for image in sent.facts.images if image.old_receipts]
        renditions: list[tuple[str, str]] = []

        def write(tx: Transaction) -> None:
            stored = {image.index: sent.facts.stored(image) for image in copied}
            kept = [copy.id for copy in stored.values() if copy]
            lock(tx, [*kept, *(row.image_id for row in rows if row.image_id)])
            for image in copied:
                image_id = copy.id if (copy := stored[image.index]) else None
                receipts = ReceiptSet([*image.old_receipts], {image.occurrence_id: image_id})
                lifetime = self._keeper.lifetime(sent.plan, image.index)
                occurrences.record(tx, recipient.owner, receipts, self._ttl, lifetime)
            edits.record(tx, recipient.owner, rows, self._ttl)
            derivations.record(tx, renditions)
            secret = store_identity.read(tx).secret
            learned = (learning.observation(recipient, secret, "limit", *one) for one in inferred)
            learned_limits.record(tx, learned)

        with fail_open("edits were not recorded, and will be made again"):
            new_images = {row.image_id for row in rows}
            for index, edit in sent.plan.edits.items():
                if edit.fit and edit.image_id and edit.image_id in new_images:
                    rendition = sent.facts.rendition(index, edit)
                    await self._storer.add_rendition(recipient.owner, edit.image_id, rendition)
                    if source := await _stored(sent, sent.facts.images[index]):
                        renditions.append((source.id, edit.image_id))
            await self._usage.make_room(recipient.owner, len(rows) + len(copied))
            await self._ledger.write(write)

    async def _write_answer(
        self, sent: PlannedTry, earlier: asyncio.Task[None] | None, answer: ModelAnswer
    ) -> None:
        """Write the receipts, after the `earlier` task has written the try's edits."""
        if earlier:
            await earlier
        with fail_open("a reply was not recorded"):
            owner, rows = sent.recipient.owner, []
            if not sent.facts.is_bound and policy.binds_reasoning(answer.model):
                binding = msgspec.structs.replace(sent.plan.binding, model=answer.model)
                rows = [
                    *self._new_edits(sent, plain=True),
                    _row(sent, sent.facts.anchor_id, BINDING, binding),
                ]
            hashes, image_ids = _reply_hashes(sent, answer), await _awaiting_receipt(sent)
            has_image = sent.size.images or any(sent.plan.sends(i.index) for i in sent.facts.links)
            is_first_image = bool(
                hashes and has_image and not sent.facts.is_marked_as_taking_images
            )

            def write(tx: Transaction) -> None:
                if is_first_image:
                    learned_limits.record(tx, [learning.takes_images(sent.recipient)])
                if hashes and image_ids:
                    receipts = ReceiptSet(hashes, image_ids)
                    occurrences.record(tx, owner, receipts, self._ttl, self._keeper.grace)
                if rows:
                    edits.record(tx, owner, rows, self._ttl)

            if new_rows := is_first_image + len(rows) + len(hashes) * len(image_ids):
                await self._usage.make_room(owner, new_rows)
                await self._ledger.write(write)

    def _new_edits(self, sent: PlannedTry, *, plain: bool) -> Iterator[StoredEdit]:
        """Yield a row for each edit that is new or lacks its image: the `plain` ones, or the rest.

        The plain ones are image-once's own placeholders, which every request arrives at by itself.
        They need a record only if the answer shows that the model binds its reasoning.
        """
        facts = sent.facts
        for index, edit in sent.plan.edits.items():
            is_replaced = edit.is_removal and sent.plan.verdicts[index] is Verdict.REPLACED
            if plain != (is_replaced and not facts.is_bound):
                continue
            image, slot = facts.parts[index], facts.slot_for(edit)
            deadline = facts.image_deadlines.get(sent.recipient.edit_id(image.occurrence_id, slot))
            is_whole = deadline is not None and bool(deadline or not edit.image_id)
            if not is_whole or edit != image.remembered.get(slot):
                until = clock.after(self._keeper.edit_lifetime(facts, edit))
                row = _row(sent, image.occurrence_id, slot, edit)
                yield (
                    row._replace(image_id=edit.image_id, image_until=until)
                    if edit.image_id
                    else row
                )


def _row(sent: PlannedTry, occurrence_id: str, slot: str, value: ImageEdit | Binding) -> StoredEdit:
    own_id = sent.recipient.edit_id(occurrence_id, slot)
    return StoredEdit(own_id, occurrence_id, msgspec.json.encode(value).decode(), None)


def _reply_hashes(sent: PlannedTry, answer: ModelAnswer) -> list[str]:
    """Hash each reply as the next request will hold it: joined to any that it continues."""
    at, replies = sent.facts.all_replies + answer.empty_before, [r for r in answer.replies if r]
    if (begun := sent.facts.open_reply) is not None:
        at -= 1
        replies = replies if answer.empty_before else [begun + reply for reply in replies]
    return [identity.reply_hash(sent.recipient.model_key, at, reply) for reply in replies]


async def _stored(sent: PlannedTry, image: OccurrenceFacts) -> Image | None:
    """Return the image's stored copy, after waiting for any that is being stored."""
    task = sent.storing.get(image.index)
    return await asyncio.shield(task) if task else sent.facts.stored(image)


async def _awaiting_receipt(sent: PlannedTry) -> dict[str, str | None]:
    """Return the occurrences that get a receipt for the reply, each with its stored image's id.

    Those are the unseen images that were sent, and seen ones that were stored only now.
    """
    found = {}
    for image in [] if sent.facts.is_held_by_server else sent.facts.images:
        if sent.plan.sends(image.index):
            stored = await _stored(sent, image)
            if not image.is_seen or (stored and not image.stored):
                found[image.occurrence_id] = stored.id if stored else None
    return found


def _larger(one: RequestSize, other: RequestSize) -> RequestSize:
    return RequestSize(max(one.images, other.images), max(one.bytes, other.bytes))


def _record_sizes(tx: Transaction, sizes: Mapping[Recipient, RequestSize]) -> None:
    observe = partial(learning.observation, secret=store_identity.read(tx).secret, kind="accepted")
    observations = [observe(who, measure="bytes", value=n.bytes) for who, n in sizes.items()]
    observations += [observe(who, measure="images", value=n.images) for who, n in sizes.items()]
    learned_limits.delete_expired(tx)
    learned_limits.record(tx, observations)
