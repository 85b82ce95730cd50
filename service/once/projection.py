"""Image-once for hosts whose messages have ids."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta

import msgspec

from service.errors import InvalidRequest, NotFound
from service.links import SECRET_ID, new_secret_id
from service.once import blocks, documents, policy, rules
from service.once.blocks import ImageBlock
from service.once.policy import Verdict
from service.schemas import parsing
from service.schemas.once import Config, Inlined, Keep, Offloaded, Projection, ProjectRequest, Rule
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import images, occurrences, once
from storage.tables.occurrences import ReceiptSet, SeenOccurrence

# Far longer than any reply takes.
_TICKET_TTL = timedelta(hours=24)


class Projector:
    def __init__(self, store: Store, occurrence_ttl: timedelta) -> None:
        self._ledger, self._ttl = store.ledger, occurrence_ttl

    async def project(self, body: bytes | bytearray) -> bytes:
        """From a `ProjectRequest` to its `Projection`, both as JSON. It marks nothing as seen."""
        return await asyncio.to_thread(self._project_json, body)

    async def commit(self, ticket: str) -> None:
        """Record that the model finished a reply to what the ticket's request inlined."""
        if not SECRET_ID.fullmatch(ticket) or not await asyncio.to_thread(
            self._ledger.write, occurrences.redeem_ticket, ticket, self._ttl
        ):
            raise NotFound("ticket: it is unknown or has expired; its images will be sent again")

    async def config(self) -> Config:
        return await asyncio.to_thread(self._ledger.read, rules.read)

    async def configure(self, config: Config) -> Config:
        return await asyncio.to_thread(self._ledger.write, rules.write, config)

    def _project_json(self, body: bytes | bytearray) -> bytes:
        request = parsing.decode(body, ProjectRequest)
        try:
            if parsing.may_have_surrogates(body):  # messages come back exactly as they were
                request = msgspec.structs.replace(
                    request, messages=documents.load(body)["messages"]
                )
            return documents.dump(self._project(request))
        except RecursionError:
            raise InvalidRequest("messages: they are nested too deeply") from None

    def _project(self, request: ProjectRequest) -> Projection:
        found = [] if request.purpose else blocks.image_blocks(request.messages)
        if not found:
            return Projection(request.messages, None, [], [])
        with self._ledger.reading() as tx:
            draft = _Draft(tx, request, found)
        self._ledger.write(draft.record, self._ttl)
        return Projection(request.messages, draft.ticket, draft.inlined, draft.offloaded)


class _Draft:
    """One projection, decided on a snapshot of the ledger. It marks the replaced blocks."""

    def __init__(
        self, tx: Transaction, request: ProjectRequest, found: Sequence[ImageBlock]
    ) -> None:
        self._request = request
        self._model_hash = documents.fingerprint(request.provider, request.model)
        self._verdicts: list[tuple[Verdict, int]] = []
        self._seen: dict[str, SeenOccurrence] = {}
        self._sent: dict[str, str | None] = {}
        self._newly_stored: dict[str, str | None] = {}
        self.inlined: list[Inlined] = []
        self.offloaded: list[Offloaded] = []

        given = request.providers
        rule = (
            rules.rule_for(tx, request.provider)
            if given is None
            else given.get(request.provider, Rule())
        )
        if reason := policy.exclusion(rule, request.model):
            self._verdicts = [(reason, image.bytes) for image in found]
        else:
            self._judge(tx, found, rule.keep or "request")
        self.ticket = new_secret_id() if self._sent else None

    def record(self, tx: Transaction, ttl: timedelta) -> None:
        if self._newly_stored:
            occurrences.record(tx, self._claim(self._newly_stored), ttl)
        occurrences.renew(tx, self._seen, ttl)
        if self.ticket:
            occurrences.issue_ticket(
                tx, self.ticket, self._claim(self._sent), min(ttl, _TICKET_TTL)
            )
        once.add_counts(tx, policy.count_verdicts(self._request.provider, self._verdicts))

    def _judge(self, tx: Transaction, found: Sequence[ImageBlock], keep: Keep) -> None:
        session_id = self._request.session_id
        ids = [
            documents.fingerprint(session_id, i.message_id, i.path, i.attachment_id) for i in found
        ]
        self._seen = occurrences.find(tx, ids)
        stored = images.find_all(tx, [image.image_id for image in found if image.image_id])
        replied, ended = blocks.last_replies(self._request.messages)
        for own_id, image in zip(ids, found, strict=True):
            seen = self._seen.get(own_id)
            verdict = policy.judge(
                keep,
                seen=seen is not None and self._model_hash in seen.reply_hashes,
                replied=image.message_index < replied,
                turn_ended=image.message_index < ended,
            )
            self._verdicts.append((verdict, image.bytes))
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

    def _claim(self, held: Mapping[str, str | None]) -> ReceiptSet:
        return ReceiptSet([self._model_hash], held, self._request.session_id)
