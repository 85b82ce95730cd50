"""Image-once for hosts whose messages have ids."""

from collections.abc import Mapping
from datetime import timedelta

from picledger.caller import Caller
from picledger.concurrency.tasks import BackgroundTasks
from picledger.concurrency.writes import wait_unless_blocked
from picledger.errors import InvalidRequest, NotFound
from picledger.links import SECRET_ID, new_secret_id
from picledger.once import blocks, policy, rules
from picledger.once.blocks import Outline
from picledger.once.fail_open import fail_open
from picledger.once.policy import Occurrence
from picledger.once.usage import ImageCount, Usage
from picledger.once.verdicts import Verdict
from picledger.schemas import documents
from picledger.schemas.once import Inlined, Keep, Offloaded, Projection, ProjectRequest, Rule
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import holdings, occurrences
from picledger.storage.tables.occurrences import ReceiptSet, SeenOccurrence

# A ticket lasts far longer than any reply takes.
_TICKET_TTL = timedelta(hours=24)
_WAIT_SECONDS = 10


class Projector:
    """Runs the projection API: a host asks what to leave out, and commits after the reply."""

    def __init__(
        self, ledger: Ledger, usage: Usage, background: BackgroundTasks, occurrence_ttl: timedelta
    ) -> None:
        self._background = background
        self._ledger, self._usage, self._ttl = ledger, usage, occurrence_ttl

    async def project(self, caller: Caller, request: ProjectRequest) -> Projection:
        """Mark the images that the model has seen. This records nothing as seen."""
        try:
            plan = await self._ledger.read(_ProjectionPlan, caller.name, request)
        except RecursionError:
            raise InvalidRequest("nested too deeply", field="messages") from None
        if plan.rows:
            recording = self._background.start(self._record(caller.name, plan))
            await wait_unless_blocked(self._ledger, recording, _WAIT_SECONDS)
        self._usage.renew({own_id: seen.used_at for own_id, seen in plan.seen.items()})
        self._usage.count(caller.name, request.provider, plan.counts)
        return Projection(request.messages, plan.ticket, plan.inlined, plan.offloaded)

    async def _record(self, owner: str, plan: "_ProjectionPlan") -> None:
        with fail_open("a ticket was not recorded, so its images will be sent again"):
            await self._usage.make_room(owner, plan.rows)
            await self._ledger.write(plan.record, self._ttl)

    async def commit(self, caller: Caller, ticket: str) -> None:
        """Record that the model finished a reply to what the ticket's request inlined."""
        owner, receipts = caller.name, None
        if SECRET_ID.fullmatch(ticket):
            receipts = await self._ledger.read(occurrences.find_ticket, owner, ticket)
        if receipts is None:
            raise NotFound("is unknown or expired; its images will be sent again", field="ticket")
        await self._usage.make_room(owner, receipts.count)
        await self._ledger.write(occurrences.record, owner, receipts, self._ttl)


class _ProjectionPlan:
    """One projection, decided on a snapshot of the ledger. It marks the replaced blocks."""

    def __init__(self, tx: Transaction, owner: str, request: ProjectRequest) -> None:
        self._owner, self._request = owner, request
        self._model_hash = documents.fingerprint(request.provider, request.model)
        self._sent: dict[str, str | None] = {}
        self._newly_stored: dict[str, str | None] = {}
        self.counts: list[ImageCount] = []
        self.seen: dict[str, SeenOccurrence] = {}
        self.inlined: list[Inlined] = []
        self.offloaded: list[Offloaded] = []

        outline = blocks.outline([] if request.purpose else request.messages)
        given = rules.read(tx).providers if request.providers is None else request.providers
        rule = given.get(request.provider, Rule())
        is_bound = policy.binds_reasoning(request.model) and request.model not in rule.force
        reason = policy.exclusion(rule, request.model) or (is_bound and Verdict.BOUND_REASONING)
        if reason:
            self.counts = [ImageCount(reason, 1, image.bytes) for image in outline.images]
        else:
            self._decide(tx, outline, rule.keep or "request")
        self.ticket = new_secret_id() if self._sent else None

    @property
    def rows(self) -> int:
        """Return how many occurrences there are to record, at once or in the ticket."""
        return len(self._sent) + len(self._newly_stored)

    def record(self, tx: Transaction, ttl: timedelta) -> None:
        """Issue the ticket, and make seen occurrences keep the images that were stored since."""
        if self._newly_stored:
            occurrences.record(tx, self._owner, self._receipts(self._newly_stored), ttl)
        if self.ticket:
            receipts = self._receipts(self._sent)
            occurrences.issue_ticket(tx, self._owner, self.ticket, receipts, min(ttl, _TICKET_TTL))

    def _decide(self, tx: Transaction, outline: Outline, keep: Keep) -> None:
        session_id, found = self._request.session_id, outline.images
        user = occurrences.owner_parts(self._owner)
        ids = [
            documents.fingerprint(session_id, i.message_id, i.path, i.attachment_id, *user)
            for i in found
        ]
        self.seen = occurrences.find(tx, ids)
        stored = holdings.find_held(
            tx, self._owner, [image.image_id for image in found if image.image_id]
        )
        seen_ids = {i for i, seen in self.seen.items() if self._model_hash in seen.reply_hashes}
        described = [
            Occurrence(
                image.attachment_id, own_id in seen_ids, image.replies_before, image.is_from_tool
            )
            for own_id, image in zip(ids, found, strict=True)
        ]
        verdicts = policy.decide(keep, described, replies=outline.replies, ended=outline.ended)
        for own_id, image, verdict in zip(ids, found, verdicts, strict=True):
            seen = self.seen.get(own_id)
            self.counts.append(ImageCount(verdict, 1, image.bytes))
            place = (image.message_id, image.path, image.attachment_id)
            if seen and verdict is Verdict.REPLACED:
                image.block["offloaded"] = True
                is_stored = image.image_id in stored
                self.offloaded.append(Offloaded(*place, image.placeholder(is_stored=is_stored)))
                if is_stored and not seen.image_id:
                    self._newly_stored[own_id] = image.image_id
            else:
                self.inlined.append(Inlined(*place))
                self._sent[own_id] = image.image_id

    def _receipts(self, image_by_occurrence: Mapping[str, str | None]) -> ReceiptSet:
        return ReceiptSet([self._model_hash], image_by_occurrence, self._request.session_id)
