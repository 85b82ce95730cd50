"""Image-once for requests that pass through the LLM proxy.

Nothing here raises. On any failure the request or the answer goes on as it is, and at worst an
image is sent once more.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from service import limits
from service.concurrency.budget import Budget
from service.concurrency.tasks import BackgroundTasks, log_and_ignore
from service.concurrency.writes import wait_unless_blocked
from service.errors import Problem
from service.images.intake import Intake
from service.once.policy import Verdict
from service.once.usage import Usage
from service.proxy.events import AnswerReader
from service.proxy.formats import Format, Route
from service.proxy.rewriting import Decision, Request, reply_hash
from service.proxy.upstreams import LEDGER_SECONDS
from service.schemas.images import Source
from storage.errors import StorageFull
from storage.store import Store
from storage.tables import occurrences
from storage.tables.occurrences import ReceiptSet
from storage.tables.upstreams import Upstream

# How long the end of a reply may be held back while its images are still being stored.
_RECEIPT_SECONDS = 10
# Images that wait in memory to be stored. Past this they are left for a later request.
_WAITING_BYTES = 128 * limits.MIB


class Receipt:
    """Follows the answer to a request that held images, and records a reply that ends well."""

    def __init__(
        self, proxy: "Proxy", form: Format, request: Request, images: Awaitable[dict[str, str]]
    ) -> None:
        self._proxy, self._format, self._images = proxy, form, images
        self._model_key, self._is_streamed = request.model_key, request.is_streamed
        self._replies_before = len(request.conversation.replies)
        self._reader: AnswerReader | None = None

    def begin(self, status: int, media_type: str, encoding: str) -> None:
        if status == 200 and encoding in ("", "identity", "gzip", "deflate"):
            streamed = media_type == "text/event-stream" or (
                self._is_streamed and "json" not in media_type
            )
            compressed = encoding in ("gzip", "deflate")
            self._reader = AnswerReader(self._format, streamed=streamed, compressed=compressed)

    async def feed(self, piece: bytes, *, is_last: bool) -> None:
        """Call it before relaying a piece, so that the client's next request finds the receipt."""
        reader, self._reader = self._reader, None
        with log_and_ignore("a reply was not recorded"):
            replies = reader.feed(piece, is_last=is_last) if reader else []
            if replies is None:
                self._reader = reader
            elif hashes := [
                reply_hash(self._model_key, self._replies_before, r) for r in replies if r
            ]:
                await self._proxy.record(hashes, self._images)


@dataclass(frozen=True)
class Outcome:
    verdicts: Sequence[Verdict] = ()
    receipt: Receipt | None = None

    @property
    def summary(self) -> str:
        """For the `X-Picledger-Once` header."""
        offloaded = self.verdicts.count(Verdict.REPLACED)
        reasons = sorted(set(self.verdicts) - {Verdict.REPLACED, Verdict.UNSEEN})
        counts = f"inlined={len(self.verdicts) - offloaded}; offloaded={offloaded}"
        return f"{counts}; reason={','.join(reasons)}" if reasons else counts


class Proxy:
    def __init__(
        self,
        store: Store,
        intake: Intake,
        usage: Usage,
        background: BackgroundTasks,
        occurrence_ttl: timedelta,
    ) -> None:
        self._store, self._intake, self._usage = store, intake, usage
        self._background, self._ttl = background, occurrence_ttl
        self._waiting = Budget(_WAITING_BYTES)

    async def prepare(
        self, upstream: Upstream, credential: str, route: Route, body: bytes | bytearray
    ) -> tuple[Outcome, bytes | None]:
        """Also returns the new body, or None if the request goes on byte for byte."""
        try:
            request = await asyncio.to_thread(Request, upstream, credential, route, body)
        except Exception:  # the upstream will say what is wrong with it
            return Outcome(), None
        if request.conversation.images:
            with log_and_ignore("a request goes on unchanged"):
                return await self._prepare(upstream, route, request)
        return Outcome([Verdict.LEDGER_ERROR] * len(request.conversation.images)), None

    async def record(self, reply_hashes: list[str], images: Awaitable[dict[str, str]]) -> None:
        async def write() -> None:
            with log_and_ignore("a reply was not recorded"):
                if held := await images:
                    receipts = ReceiptSet(reply_hashes, held)
                    await self._store.ledger.write(occurrences.record, receipts, self._ttl)

        writing = self._background.start(write())
        await wait_unless_blocked(self._store.ledger, writing, _RECEIPT_SECONDS)

    async def _prepare(
        self, upstream: Upstream, route: Route, request: Request
    ) -> tuple[Outcome, bytes | None]:
        async with asyncio.timeout(LEDGER_SECONDS):
            decision = await self._store.ledger.read(request.decide, self._store)
        body = await asyncio.to_thread(request.rewrite, decision) if decision.replaced else None
        receipt = None
        if not route.only_counts:
            self._usage.renew(decision.seen)
            self._usage.count(upstream.name, decision.verdicts)
            if decision.sent or decision.unstored:
                receipt = Receipt(self, route.format, request, self._start_storing(decision))
        return Outcome([verdict for verdict, _ in decision.verdicts], receipt), body

    def _start_storing(self, decision: Decision) -> asyncio.Task[dict[str, str]]:
        """Store new images while the model thinks, so that the request does not wait for it."""
        taken = {i: uri for i, uri in decision.unstored.items() if self._waiting.try_take(len(uri))}
        size = sum(map(len, taken.values()))
        storing = self._background.start(self._store_images(decision.sent, taken))
        storing.add_done_callback(lambda _: self._waiting.give_back(size))
        return storing

    async def _store_images(
        self, stored: dict[str, str], unstored: dict[str, str]
    ) -> dict[str, str]:
        """Each occurrence's stored image. One that cannot be stored will always be sent."""
        with log_and_ignore("images were not stored, and will be sent again"):
            if len(unstored) > 0 and await asyncio.to_thread(self._store.files.is_nearly_full):
                raise StorageFull("the disk is nearly full")
            while unstored:
                own_id, data_uri = unstored.popitem()
                with suppress(Problem):
                    source = {"": Source(data=data_uri)}
                    stored[own_id] = await self._intake.add(source, lambda _, added: added[""].id)
        return stored
