"""Conversations that the provider holds for a Responses socket.

A request there names the response before it, and has only the new items. For each response we
keep where its conversation stands, as a hash and a few counts. The next request's images then get
the receipts that they would have got in the whole history, which is how a client that resumes on
another socket finds them seen.
"""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from picledger import limits
from picledger.cache import LruCache
from picledger.concurrency.spool import UNCHARGED_BYTES, Bytes, Spool
from picledger.errors import TooLarge
from picledger.once.fail_open import fail_open
from picledger.proxy.conversation import Checkpoint, Conversation, Hasher, ModelAnswer
from picledger.proxy.exchange import Proxy
from picledger.proxy.formats import responses
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.proxy.ledger.keeping import KeptImage
from picledger.proxy.ledger.recording import RecordAnswer
from picledger.proxy.request import read_image
from picledger.proxy.request.hash_cache import CachedHasher
from picledger.proxy.rescue.refusals import Refusal
from picledger.schemas import documents
from picledger.schemas.documents import Json

T = TypeVar("T")

_UNREADABLE = (ValueError, RecursionError, TooLarge)
_ASKED_KEPT = 10_000
_REFUSED_KEPT = 256
# A client that sends the whole history when asked does so at once.
_RESEND_SECONDS = 60
_STORED_CHAINS_BYTES = 8 * limits.MIB
_UNANSWERED_KEPT = 4


class UnansweredRequest(NamedTuple):
    """A request whose images the provider holds, and the model has not replied to."""

    record: RecordAnswer
    replies_before: int


@dataclass(frozen=True)
class Chain:
    """What the provider holds of one conversation. The defaults are for one that we never saw."""

    checkpoint: Checkpoint | None = None
    model: str | None = None
    images: int = 0
    has_notes: bool = False
    """Whether images were left out, with notes that are true only of `model`."""
    kept: Sequence[KeptImage] = ()
    """The stored copies of those images. The client will not send them again on this chain."""
    may_edit: bool = False
    """Whether it has images, and the rules let the proxy edit them."""
    may_ask: bool = True
    """Whether asking the client for the whole history could still help."""
    refusal: bytes | None = None
    """The provider's error frame, if we asked for the history in its place."""
    unanswered: Sequence[UnansweredRequest] = ()

    @property
    def may_hold_images(self) -> bool:
        return self.images > 0 or self.checkpoint is None

    async def answered(self, response: Json, record: RecordAnswer | None) -> "Chain":
        """Record a response to the chain's last request, and return the chain that ends with it.

        After a warm-up or an incomplete response, the next whole reply gives the receipts.
        """
        answer = responses.read_answer(response)
        if record and not (self.checkpoint and answer.replies):
            await record(ModelAnswer(response_id=answer.response_id))  # it gives no receipts
        if self.checkpoint is None:
            return self
        replies = self.checkpoint.replies
        waiting = [*self.unanswered, *([UnansweredRequest(record, replies)] if record else [])]
        for one in waiting if answer.replies else []:
            between = answer.empty_before + replies - one.replies_before
            await one.record(answer._replace(empty_before=between))
        after = responses.read_request({"input": response["output"]}, after=self.checkpoint)
        unanswered = () if answer.replies else waiting[-_UNANSWERED_KEPT:]
        return replace(self, checkpoint=_checkpoint(after), unanswered=unanswered)


NEW_CHAIN = Chain(Checkpoint())


class RefusedContinuation(NamedTuple):
    """The refused tries that made us ask for a whole history, and that count among its own."""

    refusal: Refusal
    frame: bytes | None
    """The provider's first error frame, if it sent one that is small enough to keep."""
    tries: int
    images: int
    """How many images the conversation had, with those that the provider held."""


class ChainRequest:
    """A request that goes on from a chain."""

    def __init__(self, reader: "ChainReader", owner: str, before: Chain, body: Spool) -> None:
        self._reader, self._owner, self._body, self.before = reader, owner, body, before
        self._extended: Chain | None = None
        self._reading = asyncio.Lock()

    def read(self, body: Json, hasher: Hasher) -> Conversation:
        """Read the request for an exchange, and note where it leaves the chain."""
        if isinstance(body.get("input"), str):
            body = body | {"input": [{"role": "user", "content": body["input"]}]}
        chain, read = self.before, responses.read_request(body, hasher, self.before.checkpoint)
        self._extended = self._extended or replace(
            chain,
            checkpoint=None if read.is_held_by_server else _checkpoint(read),
            model=read.model or chain.model,
            images=chain.images + len(read.images),
            refusal=None,
            unanswered=chain.unanswered if read.model == chain.model else (),
        )
        return read

    @property
    def so_far(self) -> Chain:
        """The chain with this request's images, even if the rest has not been parsed."""
        return self._extended or self.before

    async def extended(self) -> Chain:
        """Return the chain with this request. One without images is parsed only now."""
        async with self._reading:
            if self._extended is None:
                with fail_open("a socket's request was not understood"), suppress(*_UNREADABLE):
                    hasher = CachedHasher(self._reader.proxy.hashes, self._owner)
                    await self._reader.parse(self._body, lambda body: self.read(body, hasher))
            self._extended = self._extended or Chain(may_ask=self.before.may_ask)
        return self._extended


class ChainReader:
    """Parses sockets' messages, and remembers which histories we asked a client for."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        self._asked = LruCache[float](_ASKED_KEPT)
        self._refused = LruCache[tuple[RefusedContinuation, float]](_REFUSED_KEPT)
        self.stored = LruCache[asyncio.Future[Chain]](_STORED_CHAINS_BYTES)
        """The chains that the provider has stored, and that another socket may continue."""

    async def parse(self, message: Spool, use: Callable[[Json], T]) -> T:
        """Parse a message within the memory budget, and return what `use` makes of it."""

        def work(text: Bytes) -> T:
            return use(documents.load(text))

        async with self.proxy.memory.reserve_for_conversation(message):
            text, is_quick = await message.read(), message.size <= UNCHARGED_BYTES
            return work(text) if is_quick else await asyncio.to_thread(work, text)

    def note_asked(
        self, account: UpstreamAccount, chain: Chain, refused: RefusedContinuation | None
    ) -> None:
        until = time.monotonic() + _RESEND_SECONDS
        self._asked.put(
            key := _history_key(account, chain), math.inf if chain.checkpoint else until
        )
        if refused and chain.checkpoint:
            self._refused.put(key, (refused, until))

    def was_asked_for(self, account: UpstreamAccount, chain: Chain) -> bool:
        """Return whether we made the client send this history, usually on an earlier socket.

        If we asked for one that we could not follow, any that comes soon may be it.
        """
        keys = (_history_key(account, one) for one in (chain, replace(chain, checkpoint=None)))
        return any(time.monotonic() < (self._asked.get(key) or 0) for key in keys)

    def take_refused(self, account: UpstreamAccount, chain: Chain) -> RefusedContinuation | None:
        """Return, once, the refusal that has just made us ask for this history."""
        refused, until = self._refused.pop(_history_key(account, chain)) or (None, 0)
        return refused if time.monotonic() < until else None


def key_for(account: UpstreamAccount, *names: str | None) -> str:
    """Return a key that no other user's or upstream's can equal."""
    return documents.fingerprint(account.owner, account.upstream.name, account.upstream.url, names)


def _history_key(account: UpstreamAccount, chain: Chain) -> str:
    return key_for(account, chain.model, chain.checkpoint.hash if chain.checkpoint else None)


def _checkpoint(conversation: Conversation) -> Checkpoint:
    return conversation.checkpoint()._replace(
        has_read_image=read_image.has_read_image(conversation)
    )
