"""Image-once for hosts whose messages have ids."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from service.caller import Caller
from service.errors import InvalidRequest, NotFound
from service.links import SECRET_ID, new_secret_id
from service.once import blocks, documents, policy, rules
from service.once.blocks import ImageBlock
from service.once.policy import Verdict
from service.once.usage import Usage
from service.schemas.once import Inlined, Keep, Offloaded, Projection, ProjectRequest, Rule
from storage.ledger import Ledger, Transaction
from storage.tables import images, occurrences
from storage.tables.occurrences import ReceiptSet, SeenOccurrence

# Far longer than any reply takes.
_TICKET_TTL = timedelta(hours=24)


class Projector:
    def __init__(self, ledger: Ledger, usage: Usage, occurrence_ttl: timedelta) -> None:
        self._ledger, self._usage, self._ttl = ledger, usage, occurrence_ttl

    async def project(self, caller: Caller, request: ProjectRequest) -> Projection:
        """Mark the images that the model has seen. This records nothing as seen."""
        caller.require_admin()
        try:
            draft = await self._ledger.read(_Draft, request)
        except RecursionError:
            raise InvalidRequest("they are nested too deeply", field="messages") from None
        if draft.needs_recording:
            await self._ledger.write(draft.record, self._ttl)
        self._usage.renew(draft.seen)
        self._usage.count(request.provider, draft.verdicts)
        return Projection(request.messages, draft.ticket, draft.inlined, draft.offloaded)

    async def commit(self, caller: Caller, ticket: str) -> None:
        """Record that the model finished a reply to what the ticket's request inlined."""
        caller.require_admin()
        if not SECRET_ID.fullmatch(ticket) or not await self._ledger.write(
            occurrences.redeem_ticket, ticket, self._ttl
        ):
            raise NotFound("is unknown or expired; its images will be sent again", field="ticket")


class _Draft:
    """One projection, decided on a snapshot of the ledger. It marks the replaced blocks."""

    def __init__(self, tx: Transaction, request: ProjectRequest) -> None:
        self._request = request
        self._model_hash = documents.fingerprint(request.provider, request.model)
        self._sent: dict[str, str | None] = {}
        self._newly_stored: dict[str, str | None] = {}
        self.verdicts: list[tuple[Verdict, int]] = []
        self.seen: dict[str, SeenOccurrence] = {}
        self.inlined: list[Inlined] = []
        self.offloaded: list[Offloaded] = []

        found = [] if request.purpose else blocks.image_blocks(request.messages)
        given = rules.read(tx).providers if request.providers is None else request.providers
        rule = given.get(request.provider, Rule())
        if reason := policy.exclusion(rule, request.model):
            self.verdicts = [(reason, image.bytes) for image in found]
        else:
            self._judge(tx, found, rule.keep or "request")
        self.ticket = new_secret_id() if self._sent else None

    @property
    def needs_recording(self) -> bool:
        return bool(self._sent or self._newly_stored)

    def record(self, tx: Transaction, ttl: timedelta) -> None:
        if self._newly_stored:
            occurrences.record(tx, self._receipts(self._newly_stored), ttl)
        if self.ticket:
            receipts = self._receipts(self._sent)
            occurrences.issue_ticket(tx, self.ticket, receipts, min(ttl, _TICKET_TTL))

    def _judge(self, tx: Transaction, found: Sequence[ImageBlock], keep: Keep) -> None:
        session_id = self._request.session_id
        ids = [
            documents.fingerprint(session_id, i.message_id, i.path, i.attachment_id) for i in found
        ]
        self.seen = occurrences.find(tx, ids)
        stored = images.find_all(tx, [image.image_id for image in found if image.image_id])
        replied, ended = blocks.last_replies(self._request.messages)
        for own_id, image in zip(ids, found, strict=True):
            seen = self.seen.get(own_id)
            verdict = policy.judge(
                keep,
                seen=seen is not None and self._model_hash in seen.reply_hashes,
                replied=image.message_index < replied,
                turn_ended=image.message_index < ended,
            )
            self.verdicts.append((verdict, image.bytes))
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

    def _receipts(self, held: Mapping[str, str | None]) -> ReceiptSet:
        return ReceiptSet([self._model_hash], held, self._request.session_id)
