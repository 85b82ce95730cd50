"""The loop of tries that one client request goes through.

The proxy fails open: on any failure of ours the request or the answer goes on as it is, and at
worst an image is sent once more.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from picledger import limits
from picledger.concurrency.memory import BodyMemory
from picledger.concurrency.spool import Spool, Spooler
from picledger.concurrency.tasks import BackgroundTasks
from picledger.config.settings import Settings
from picledger.images.intake import Intake
from picledger.images.workers.dispatch import PixelWorkers
from picledger.once import policy
from picledger.once.fail_open import fail_open
from picledger.once.usage import ImageCount, Usage
from picledger.once.verdicts import Verdict
from picledger.proxy import choosing, summary
from picledger.proxy.conversation import ModelAnswer
from picledger.proxy.edits import EditPlan, RequestLimits, RequestSize
from picledger.proxy.facts import MissingFacts, RequestFacts
from picledger.proxy.formats import ApiRoute
from picledger.proxy.ledger import history
from picledger.proxy.ledger.held_notes import HeldNotes
from picledger.proxy.ledger.identity import Recipient, UpstreamAccount
from picledger.proxy.ledger.keeping import ImageKeeper, KeptImage
from picledger.proxy.ledger.recording import PlannedTry, RecordAnswer, Recorder
from picledger.proxy.ledger.storing import ImageStorer
from picledger.proxy.needs import NeedFetcher
from picledger.proxy.request import reading, writing
from picledger.proxy.request.hash_cache import CachedHasher, HashCache
from picledger.proxy.request.reading import ImageScanner, ParsedRequest
from picledger.proxy.rescue.futile import FutileRescues
from picledger.proxy.rescue.refusals import Cause, RefusedTry
from picledger.proxy.threads.registry import ThreadRegistry
from picledger.proxy.transport import OutgoingRequest, SendResult, Transport
from picledger.proxy.upstreams import LEDGER_SECONDS
from picledger.storage.store import Store

R = TypeVar("R")
Continues = Callable[[OutgoingRequest], Awaitable[bool]]
"""A function that says whether a transport would send only the end of a try."""

# Writing this much takes under a millisecond, for all of which a thread would hold the GIL too.
_QUICK_WRITE_BYTES = limits.MIB


@dataclass(frozen=True)
class ExchangeResult(Generic[R]):
    """The response that the client is to get, and what remains to be done for it."""

    response: R
    """The transport's response: the last one, or the first refusal if no try helped."""
    summary: str
    """The value of the `X-Picledger-Once` header, which says what was done."""
    is_accepted: bool
    record_answer: RecordAnswer | None = None
    """If given, await it before the client gets the end of the answer, even a failed one."""
    is_streamed: bool = False
    """Whether the request asked for a stream. It is set only with `record_answer`."""
    left_out: Sequence[KeptImage] = ()
    """The images that notes stand for. Renew them for as long as the provider holds the notes."""


@dataclass(frozen=True)
class _Try:
    """One version of the request that is ready to send, and what to count if it is the last."""

    outgoing: OutgoingRequest
    counts: Sequence[ImageCount]
    size: RequestSize
    recipient: Recipient | None = None
    """The model that the request is for, or None if the request could not be read."""
    planned: PlannedTry | None = None
    """The chosen edits and their facts, or None if the request is left alone."""
    kept: Sequence[KeptImage] = ()
    is_over_limit: bool = False
    """Whether the try fits the learned limit on bytes only if the provider holds its start."""
    previous_response_id: str = ""
    is_stored: bool = False
    """Whether the provider will store the response, so that a later request can continue it."""


class Proxy:
    """Runs exchanges, and holds the caches and budgets that they share."""

    def __init__(
        self,
        store: Store,
        intake: Intake,
        workers: PixelWorkers,
        spooler: Spooler,
        usage: Usage,
        background: BackgroundTasks,
        settings: Settings,
    ) -> None:
        self.store, self.spooler, self.usage = store, spooler, usage
        self.memory = BodyMemory()  # The proxy has its own, so that no call waits for an upload.
        self.hashes, self.threads = HashCache(), ThreadRegistry()
        self.futile = FutileRescues()
        self.storer = ImageStorer(store, intake, background, settings)
        self.fetcher = NeedFetcher(workers, self.storer)
        self.keeper = ImageKeeper(store.ledger, settings)
        self.recorder = Recorder(
            store.ledger, self.storer, self.keeper, usage, background, settings.occurrence_ttl
        )
        self.held_notes = HeldNotes(
            store.ledger, self.keeper, usage, background, settings.occurrence_ttl
        )

    @asynccontextmanager
    async def exchange(
        self,
        account: UpstreamAccount,
        route: ApiRoute,
        transport: Transport[R],
        continues: Continues | None = None,
    ) -> AsyncIterator[ExchangeResult[R]]:
        """Send one client request through `transport`. Relay the response within the block.

        Give `continues` with a transport that may send only the end of a try.
        """
        with ExitStack() as bodies:
            yield await _Exchange(self, account, route, transport, bodies).run(continues)


@dataclass(frozen=True)
class _Exchange(Generic[R]):
    """Handles one client request, which it parses anew for each try so as to hold none of it."""

    proxy: Proxy
    account: UpstreamAccount
    route: ApiRoute
    transport: Transport[R]
    bodies: ExitStack

    async def run(self, continues: Continues | None) -> ExchangeResult[R]:
        first = await self._first_try(may_continue=continues is not None)
        if continues and first.is_over_limit and not await continues(first.outgoing):
            first = await self._first_try(may_continue=False)
        held: list[KeptImage] = []
        if first.recipient and first.previous_response_id:
            held = await self.proxy.held_notes.renew(first.recipient, first.previous_response_id)
        if held:
            first = replace(first, outgoing=replace(first.outgoing, is_followed=True))
        finished = await self._send_tries(first)
        if finished.is_accepted and first.is_stored and first.recipient:
            return self._holding_notes(finished, first.recipient, [*held, *finished.left_out])
        return finished

    def _holding_notes(
        self, finished: ExchangeResult[R], recipient: Recipient, kept: Sequence[KeptImage]
    ) -> ExchangeResult[R]:
        """Make the answer's record include the images whose notes the provider now holds."""

        async def record(answer: ModelAnswer) -> None:
            if finished.record_answer:
                await finished.record_answer(answer)
            if answer.response_id:
                await self.proxy.held_notes.record(recipient, answer.response_id, kept)

        return replace(finished, record_answer=record) if kept else finished

    async def _send_tries(self, first: _Try) -> ExchangeResult[R]:
        """Send tries until one is not refused, or none is left to make.

        If none helps, the client gets the first refusal that was more than a closed connection.
        """
        current, result = first, await self.transport.send(first.outgoing)
        shown, refused = (first, result), list[RefusedTry]()
        while current.planned and result.refusal:
            if all(one.refusal.cause is Cause.CLOSED for one in refused):
                shown = current, result
            latest = RefusedTry(current.planned.plan, current.size, result.refusal)
            refused += [latest] * result.sends
            if (following := await self._next_try(current.planned, refused)) is None:
                if len(refused) > 1 and (reason := shown[1].refusal):
                    self.proxy.futile.add(current.planned.recipient, current.planned.facts, reason)
                return self._finish(first, *shown, refused[:-1])
            current, result = following, await self.transport.send(following.outgoing)
        return self._finish(first, current, result, refused)

    async def _first_try(self, *, may_continue: bool) -> _Try:
        async with self.transport.request() as body, self._read(body) as request:
            if request is None:
                return await _unread(body)
            first, conversation = await self._plan(request, may_continue), request.conversation
            # A chain that is not stored ends with its socket, which renews the images itself.
            if self.route.only_counts or (self.route.reader and not conversation.is_stored):
                return first
            previous, is_stored = conversation.previous_response_id, conversation.is_stored
            return replace(first, previous_response_id=previous, is_stored=is_stored)

    async def _plan(self, request: ParsedRequest, may_continue: bool) -> _Try:
        """Return the first try, which is the request as it came if a rule or a failure says so."""
        model = request.conversation.model or self.route.model
        recipient, reason = Recipient(*self.account, (self.route.stem, model)), None
        if request.conversation.part_count:
            with fail_open("a request goes on unchanged"):
                facts = await self._look_up(recipient, request)
                reason, learned = policy.exclusion(facts.rule, model), facts.learned
                if may_continue:
                    facts = replace(facts, learned=learned._replace(bytes=None))
                if not reason and (first := await self._prepare(recipient, request, facts, ())):
                    fits = RequestLimits(bytes=learned.bytes).admit(first.size)
                    return replace(first, is_over_limit=not fits)
        sizes = [len(image.encoded) for image in request.conversation.images]
        counts = [ImageCount(reason or Verdict.LEDGER_ERROR, 1, size) for size in sizes]
        counts += summary.screenshots(request.conversation)
        return _Try(OutgoingRequest(), counts, RequestSize(len(sizes), request.size), recipient)

    async def _next_try(self, last: PlannedTry, refused: Sequence[RefusedTry]) -> _Try | None:
        """Return the try that follows the refused ones, or None if there is nothing to try."""
        with fail_open("a refused request was not repaired"):
            in_vain = self.proxy.futile.find(last.recipient, last.facts, refused[-1].refusal)
            facts = replace(last.facts, tried_in_vain=in_vain)
            async with self.transport.request() as body, self._read(body) as request:
                if request:
                    return await self._prepare(last.recipient, request, facts, refused)
        return None

    @asynccontextmanager
    async def _read(self, body: Spool | None) -> AsyncIterator[ParsedRequest | None]:
        if body is None:
            yield None
            return
        hasher = CachedHasher(self.proxy.hashes, self.account.owner)
        async with reading.read(self.route, body, self.proxy.memory, hasher) as request:
            yield request

    async def _look_up(self, recipient: Recipient, request: ParsedRequest) -> RequestFacts:
        store, images = self.proxy.store, request.conversation.images
        reasons = [self.proxy.storer.why_not_stored(recipient.owner, image) for image in images]
        unwritten = self.proxy.recorder.accepted.unwritten(recipient)
        async with asyncio.timeout(LEDGER_SECONDS):
            facts = await store.ledger.read(
                history.look_up, store.files, recipient, request, reasons, unwritten
            )
        return replace(facts, may_store=False) if self.route.only_counts else facts

    async def _prepare(
        self,
        recipient: Recipient,
        request: ParsedRequest,
        facts: RequestFacts,
        refused: Sequence[RefusedTry],
    ) -> _Try | None:
        """Choose the edits, write them, and start storing the images that are sent."""
        images, owner = request.conversation.images, recipient.owner
        while True:
            try:
                plan = choosing.choose(facts, refused)
                break
            except MissingFacts as missing:
                needs = missing.needs
            facts = facts.with_answers(await self.proxy.fetcher.fetch(owner, images, needs))
        if plan is None:
            return None
        outgoing = await self._write(request, facts, plan)
        sent = [image for image in facts.images if plan.sends(image.index)]
        most = RequestLimits(*facts.rule.limits()).images
        counts = summary.counts(facts, plan) + summary.screenshots(request.conversation)
        outgoing = replace(
            outgoing,
            summary=partial(_summary, counts, plan, len(refused)),
            images_left_out=len(images) - len(sent),
            images_to_spare=most and most - len(sent),
        )
        storing = {
            image.index: task
            for image in sent
            if facts.may_store and not facts.stored(image)
            if (task := self.proxy.storer.start(owner, images[image.index], outgoing.was_sent))
        }
        size = RequestSize(len(sent), outgoing.body.size if outgoing.body else request.size)
        planned = PlannedTry(recipient, facts, plan, size, storing)
        # The images are renewed before the send, since they could expire while the model thinks.
        keeper = self.proxy.keeper
        used = keeper.used_by(recipient, facts, plan)
        used = keeper.prolong_left_out(used) if self.route.is_compaction else used
        kept = [] if self.route.only_counts else keeper.renew(used)
        return _Try(outgoing, counts, size, recipient, planned, kept)

    async def _write(
        self, request: ParsedRequest, facts: RequestFacts, plan: EditPlan
    ) -> OutgoingRequest:
        if not plan.changes_request:
            return OutgoingRequest(is_followed=True)
        write = partial(writing.write, request, facts, plan)
        removed = [i.encoded_bytes for i in facts.images if not plan.sends(i.index)]
        is_quick = request.size - sum(removed) <= _QUICK_WRITE_BYTES
        text, betas = write() if is_quick else await asyncio.to_thread(write)
        body = self.bodies.enter_context(self.proxy.spooler.new())
        await body.append(text)
        return OutgoingRequest(
            body, betas, is_followed=True, will_be_edited=_edits_every_step(facts, plan)
        )

    def _finish(
        self, first: _Try, final: _Try, result: SendResult[R], refused: Sequence[RefusedTry]
    ) -> ExchangeResult[R]:
        """Count and record the try whose response the client gets."""
        planned, recorder = final.planned, self.proxy.recorder
        plan = planned.plan if planned else None
        if result.new_images is not None:
            # A thread held the rest, so this shows nothing about how many bytes are accepted.
            counts = summary.in_thread(final.counts, plan, result.new_images)
            final = replace(final, counts=counts, size=RequestSize(final.size.images, 0))
            first = first if refused else final
        header = summary.header(final.counts, plan, len(refused))
        finished = ExchangeResult(result.response, header, result.is_accepted)
        if self.route.only_counts:
            return finished
        saved_bytes = result.saved_bytes if result.is_accepted else None
        counts = summary.on_the_wire(first.counts, final.counts, saved_bytes)
        self.proxy.usage.count(self.account.owner, self.account.upstream.name, counts)
        if planned:
            self.proxy.usage.renew(planned.facts.last_used)
        if result.is_accepted and final.recipient:
            recorder.record_size(final.recipient, final.size)
        if not (result.is_accepted and planned):
            return finished
        return replace(
            finished,
            record_answer=recorder.record_accepted(planned, refused),
            is_streamed=planned.facts.is_streamed,
            left_out=[one for one in final.kept if one.is_left_out],
        )


def _summary(
    counts: Sequence[ImageCount], plan: EditPlan, retries: int, new_images: int | None
) -> str:
    counts = counts if new_images is None else summary.in_thread(counts, plan, new_images)
    return summary.header(counts, plan, retries)


def _edits_every_step(facts: RequestFacts, plan: EditPlan) -> bool:
    """Return whether the last step's image is already removed, and this step brings another."""
    ages = {(facts.all_replies - i.occurrence.step, plan.sends(i.index)) for i in facts.images}
    return {(1, False), (0, True)} <= ages


async def _unread(body: Spool | None) -> _Try:
    """Return a try that sends an unreadable request as it came, for the upstream to judge."""
    scanner = ImageScanner()
    if body:
        async for piece in body.pieces():
            await asyncio.to_thread(scanner.feed, piece)
    return _Try(OutgoingRequest(), [scanner.count(Verdict.UNPARSED)], RequestSize())
