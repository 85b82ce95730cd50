"""Following a socket's conversations: where each request and its reply leave their chain."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from picledger.cache import LruCache
from picledger.concurrency.spool import UNCHARGED_BYTES
from picledger.http.relay.sockets.events import ClientEvent, ServerEvent
from picledger.http.relay.sockets.messages import SocketMessage
from picledger.once.fail_open import fail_open
from picledger.proxy.chains import (
    NEW_CHAIN,
    Chain,
    ChainReader,
    ChainRequest,
    RefusedContinuation,
    key_for,
)
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.proxy.ledger.keeping import KeptImage
from picledger.proxy.ledger.recording import RecordAnswer
from picledger.proxy.rescue.refusals import Refusal
from picledger.proxy.transport import OutgoingRequest
from picledger.schemas import documents
from picledger.schemas.documents import Json

_SOCKET_BYTES = 256 * 1024
_CHAINS_ALWAYS_KEPT = 8
# A chain takes about this much memory, beside its last reply and its kept images.
_CHAIN_BYTES = 2048
_KEPT_IMAGE_BYTES = 400
_NOT_UNDERSTOOD = "a reply was not understood, so its images will be sent again"


class SocketChains:
    """The chains that one socket's client may continue, keyed by the id of their last response.

    Each is a future, since a client may continue a response while it is still being hashed.
    """

    def __init__(self) -> None:
        self._chains = LruCache[asyncio.Future[Chain]](_SOCKET_BYTES)

    def get(self, response_id: str) -> asyncio.Future[Chain] | None:
        return self._chains.get(response_id)

    def put(self, response_id: str, chain: asyncio.Future[Chain], size: int) -> None:
        """Keep a chain. However large they are, the newest few always have room."""
        self._chains.put(response_id, chain, min(size, _SOCKET_BYTES // _CHAINS_ALWAYS_KEPT))

    def put_latest(self, stream_id: str | None, chain: Chain, size: int) -> None:
        """Keep the chain of a lane's latest request, for `note_unfollowed`."""
        self.put(f"lane {stream_id}", _finished(chain), size)

    def note_unfollowed(self, event: ServerEvent) -> None:
        """Give a response that no call follows the count of images of its lane's last request."""
        latest = self.get(f"lane {event.stream_id}")
        if latest and event.response_id and not self.get(event.response_id):
            self.put(event.response_id, latest, _CHAIN_BYTES)


class ChainFollower:
    """Follows one request and its reply, and keeps the chain that ends with them."""

    def __init__(
        self,
        reader: ChainReader,
        chains: SocketChains,
        account: UpstreamAccount,
        request: ClientEvent,
        message: SocketMessage,
    ) -> None:
        self._reader, self._chains = reader, chains
        self._account, self._request = account, request
        self._items: list[Json] = []
        self._record: RecordAnswer | None = None
        self._kept: list[KeptImage] = []
        self.step = ChainRequest(reader, account.owner, NEW_CHAIN, message.plain)
        self.last_sent = OutgoingRequest()
        """The request's latest try."""

    async def begin(self) -> None:
        """Find the chain that the request continues, and renew the images that it has notes for."""
        if previous := self._request.previous_response_id:
            stored = self._reader.stored
            known = self._chains.get(previous) or stored.get(key_for(self._account, previous))
            self.step.before = await asyncio.shield(known) if known else Chain()
        self._kept = self._reader.proxy.keeper.renew(self.step.before.kept)

    def expect_reply(self, record: RecordAnswer | None, left_out: Sequence[KeptImage]) -> None:
        """Take over what the finished exchange wants recorded with the reply."""
        self._record = record
        self._kept += left_out

    def remember_for_lane(self) -> None:
        latest = replace(self._as_sent(self.step.so_far), checkpoint=None, unanswered=())
        self._chains.put_latest(self._request.stream_id, latest, self._size(0))

    async def remember_asked(
        self, previous_id: str, frame: bytes | None, refusals: Sequence[Refusal]
    ) -> None:
        """Remember that the client is asked for its whole history, in place of this error frame."""
        frame = frame if frame is not None and len(frame) <= UNCHARGED_BYTES else None
        asked = replace(self.step.before, may_ask=False, refusal=frame)
        self._remember(previous_id, _finished(asked), len(frame or b""))
        chain, refused = await self.step.extended(), None
        if refusals:
            refused = RefusedContinuation(refusals[-1], frame, len(refusals), chain.images)
        self._reader.note_asked(self._account, chain, refused)

    async def follow(self, event: ServerEvent, message: SocketMessage, own_id: str | None) -> None:
        """Collect the reply, and record any receipts before the client gets its last event.

        `own_id` is that of the accepted try's response, if it was announced.
        """
        if event.is_failure or not (event.is_end or event.type == "response.output_item.done"):
            return
        with fail_open(_NOT_UNDERSTOOD):
            body = await self._reader.parse(message.plain, dict)
            if not event.is_end:
                self._items.append(body["item"])
            elif event.response_id and own_id in (None, event.response_id):
                await self._finish(event.response_id, event.type, body["response"])

    async def _finish(self, response_id: str, ending: str, given: Json) -> None:
        is_reply = ending == "response.completed" and self._request.generate is not False
        response = given | {
            "output": given.get("output") or self._items,
            "status": "completed" if is_reply else "incomplete",
        }
        chain = asyncio.create_task(self._answered(response))
        self._remember(response_id, chain, len(documents.dump(response["output"])))
        if self._record or self.step.before.unanswered:
            await asyncio.shield(chain)  # another socket may continue it

    async def _answered(self, response: Json) -> Chain:
        with fail_open(_NOT_UNDERSTOOD):
            return await self._as_sent(await self.step.extended()).answered(response, self._record)
        return Chain()

    def _as_sent(self, chain: Chain) -> Chain:
        """Return a chain as the provider holds it, after the edits of the last try.

        A history that was over the limit even when it came whole is not asked for again.
        """
        left_out, spare = self.last_sent.images_left_out, self.last_sent.images_to_spare
        is_hopeless = not self.step.before.may_hold_images and (spare or 0) < 0
        return replace(
            chain,
            images=chain.images - left_out,
            has_notes=chain.has_notes or left_out > 0,
            kept=self._kept,
            may_edit=chain.may_edit or self.last_sent.is_followed,
            may_ask=chain.may_ask and not is_hopeless,
        )

    def _remember(self, response_id: str, chain: asyncio.Future[Chain], text_bytes: int) -> None:
        """Keep a chain for this socket, and for all others if the provider stores it."""
        self._chains.put(response_id, chain, size := self._size(text_bytes))
        if self._request.store is not False:
            self._reader.stored.put(key_for(self._account, response_id), chain, size)

    def _size(self, text_bytes: int) -> int:
        return _CHAIN_BYTES + text_bytes + _KEPT_IMAGE_BYTES * len(self._kept)


def _finished(chain: Chain) -> asyncio.Future[Chain]:
    future = asyncio.Future[Chain]()
    future.set_result(chain)
    return future
