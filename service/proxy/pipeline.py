"""Image-once for requests that pass through the LLM proxy.

The proxy sits in people's work. Nothing here raises: on any failure, the request or the answer
goes on as it is, and at worst an image is sent once more.
"""

import asyncio
import logging
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from service.config.settings import Settings
from service.errors import Problem
from service.images.intake import Intake
from service.images.sources import Loader
from service.once import policy
from service.once.policy import Verdict
from service.proxy.events import AnswerReader
from service.proxy.formats import Format, Route
from service.proxy.rewriting import Request, reply_hash
from service.proxy.upstreams import LEDGER_SECONDS
from service.schemas.images import Source
from storage.errors import StorageFull, StoreError
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import occurrences, once
from storage.tables.occurrences import ReceiptSet
from storage.tables.upstreams import Upstream

log = logging.getLogger("picledger")

# The rest of `max_storage` is kept for shows and picks.
_STORAGE_SHARE = 0.9
# How long the end of a reply may be held back while its images are still being stored.
_RECEIPT_SECONDS = 10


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
        with _log_and_ignore("a reply was not recorded"):
            replies = reader.feed(piece, is_last=is_last) if reader else []
            if replies is None:
                self._reader = reader
            elif reply_hashes := [
                reply_hash(self._model_key, self._replies_before, r) for r in replies if r
            ]:
                async with asyncio.timeout(_RECEIPT_SECONDS):
                    if held := await asyncio.shield(self._images):
                        await self._proxy.record(ReceiptSet(reply_hashes, held))


@dataclass(frozen=True)
class Outcome:
    verdicts: Sequence[Verdict] = ()
    body: bytes | None = None
    """None if the request goes on byte for byte."""
    receipt: Receipt | None = None

    @property
    def summary(self) -> str:
        """For the `X-Picledger-Once` header."""
        offloaded = self.verdicts.count(Verdict.REPLACED)
        reasons = sorted(set(self.verdicts) - {Verdict.REPLACED, Verdict.UNSEEN})
        counts = f"inlined={len(self.verdicts) - offloaded}; offloaded={offloaded}"
        return f"{counts}; reason={','.join(reasons)}" if reasons else counts


class Proxy:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._ttl = store, settings.occurrence_ttl
        cap = settings.max_storage and int(settings.max_storage * _STORAGE_SHARE)
        self._intake = Intake(store, settings.model_copy(update={"max_storage": cap}), Loader(()))
        self._storing: set[asyncio.Task[dict[str, str]]] = set()

    async def prepare(
        self, upstream: Upstream, credential: str, route: Route, body: bytes | bytearray
    ) -> Outcome:
        try:
            request = await asyncio.to_thread(Request, upstream, credential, route, body)
        except Exception:  # not ours to judge: the upstream will say what is wrong with it
            return Outcome()
        if request.conversation.images:
            with _log_and_ignore("a request goes on unchanged"):
                return await self._prepare(upstream, route, request)
        return Outcome([Verdict.LEDGER_ERROR] * len(request.conversation.images))

    async def record(self, claim: ReceiptSet) -> None:
        await asyncio.to_thread(self._store.ledger.write, occurrences.record, claim, self._ttl)

    async def _prepare(self, upstream: Upstream, route: Route, request: Request) -> Outcome:
        def account(tx: Transaction) -> None:
            occurrences.renew(tx, decision.seen, self._ttl)
            once.add_counts(tx, policy.count_verdicts(upstream.name, decision.verdicts))

        async with asyncio.timeout(LEDGER_SECONDS):
            decision = await asyncio.to_thread(self._store.ledger.read, request.decide, self._store)
            if not route.only_counts:
                await asyncio.to_thread(self._store.ledger.write, account)
        body = await asyncio.to_thread(request.rewrite, decision) if decision.replaced else None
        receipt = None
        if (decision.sent or decision.unstored) and not route.only_counts:
            # While the model thinks, so that neither the request nor its answer waits for it.
            storing = asyncio.create_task(self._store_images(decision.sent, decision.unstored))
            self._storing.add(storing)
            storing.add_done_callback(self._storing.discard)
            receipt = Receipt(self, route.format, request, storing)
        return Outcome([verdict for verdict, _ in decision.verdicts], body, receipt)

    async def _store_images(
        self, stored: dict[str, str], unstored: dict[str, str]
    ) -> dict[str, str]:
        """Each occurrence's stored image. One that cannot be stored will always be sent."""
        with _log_and_ignore("images were not stored, and will be sent again"):
            is_tight = await asyncio.to_thread(self._store.files.is_nearly_full)
            if unstored and is_tight:
                raise StorageFull("the disk is nearly full")
            while unstored:
                own_id, data_uri = unstored.popitem()
                with suppress(Problem):
                    kept = await self._intake.keep(
                        {"": Source(data=data_uri)}, lambda _, kept: kept
                    )
                    stored[own_id] = kept[""].id
        return stored


@contextmanager
def _log_and_ignore(consequence: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        log.warning("%s: %s", consequence, error)
    except Exception as error:  # its message could quote the conversation
        log.warning("%s: %s", consequence, type(error).__name__)
