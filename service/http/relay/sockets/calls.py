"""One `response.create` on a socket: its tries, and the events that answer them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import NamedTuple

from websockets.frames import CloseCode

from picledger.concurrency.spool import Spool
from picledger.http.relay.sockets import events
from picledger.http.relay.sockets.events import ClientEvent, ServerEvent
from picledger.http.relay.sockets.following import ChainFollower, SocketChains
from picledger.http.relay.sockets.frames import SocketClosed
from picledger.http.relay.sockets.holding import HeldEvents
from picledger.http.relay.sockets.messages import MessagePeer, SocketMessage
from picledger.proxy.chains import ChainReader
from picledger.proxy.formats import ApiRoute
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.proxy.rescue import refusals
from picledger.proxy.rescue.refusals import Cause, Refusal
from picledger.proxy.transport import OutgoingRequest, SendResult

# The events that announce a response wait this long for its output, so that the client does not
# hear of a try that fails at once. They cannot wait for ever: steering needs the response's id.
_HOLD_SECONDS = 0.5
# A continuation gets at most this many tries, so that the others are left for the whole history.
_CONTINUATION_TRIES = 2
_DROPPED = "the provider dropped it after a refusal"
_ABOUT_THE_HISTORY = (Cause.TOO_MANY, Cause.REQUEST_TOO_LARGE)

_Outcome = tuple[ServerEvent, bytes] | SocketClosed
"""What decides a try: its first output, its failure with the frame's text, or a close."""


class SocketContext(NamedTuple):
    """The parts of its socket that a call uses."""

    reader: ChainReader
    route: ApiRoute
    client: MessagePeer
    send_upstream: Callable[[SocketMessage, Spool | None], Awaitable[bool]]
    chains: SocketChains


class FailedTry(NamedTuple):
    """A try that ended before any output, or was not sent."""

    answer: bytes | SocketClosed
    """The provider's error frame, or its close."""
    why_history_helps: str | None = None
    """If given, a request with the whole history might succeed."""


class SocketCall:
    """The `Transport` for one request on a socket.

    `run` is a task of its own. The task that reads the upstream calls `relay` with each event of
    the call's lane, and `interrupt` if the upstream closes.
    """

    def __init__(
        self,
        socket: SocketContext,
        account: UpstreamAccount,
        request: ClientEvent,
        message: SocketMessage,
    ) -> None:
        self._socket, self._account = socket, account
        self._request, self._message = request, message
        self._follower = ChainFollower(socket.reader, socket.chains, account, request, message)
        self._step, self._held = self._follower.step, HeldEvents(socket.client)
        self._outcome: asyncio.Future[_Outcome] = asyncio.Future()
        self._first_failure: FailedTry | None = None
        self._refusals: list[Refusal] = []
        self._earlier_tries = 0
        self._last_failure: ServerEvent | None = None
        self._sent_bytes = 0
        self._response_id: str | None = None
        self._failed_ids: set[str] = set()
        self._is_waiting = asyncio.Event()
        """This is set while the call has nothing to do until the upstream's next event."""
        self._has_ended = asyncio.Event()
        self.has_begun = asyncio.Event()
        """This is set once the first try was sent, or it is clear that none will be."""
        self.may_retry = True
        self.is_followed = True
        """This is False if the call's events cannot be told from those of an earlier request."""
        self.was_sent = self.is_accepted = self.is_over = False

    async def run(self) -> None:
        """Send the tries, and return once the request's message is no longer needed."""
        socket = self._socket
        await self._follower.begin()
        route = socket.route._replace(reader=self._step.read)
        try:
            async with socket.reader.proxy.exchange(self._account, route, self) as result:
                self._follower.expect_reply(result.record_answer, result.left_out)
            if not result.response and self.may_retry:  # no later request has used the lane
                self._follower.remember_for_lane()
            if result.response:
                await self._fail(result.response)
        except BaseException:
            self._held.discard()
            raise
        finally:
            self.is_over |= not self.is_accepted
            self.has_begun.set()
            self._is_waiting.set()
        if self.is_accepted:
            with suppress(TimeoutError):  # hashing now would delay a quick reply
                await asyncio.wait_for(self._has_ended.wait(), _HOLD_SECONDS)
            await self._step.extended()

    @asynccontextmanager
    async def request(self) -> AsyncIterator[Spool]:
        yield self._message.plain

    async def send(self, request: OutgoingRequest) -> SendResult[FailedTry | None]:
        if why := self._why_history_is_needed(request):
            answer = self._first_failure.answer if self._first_failure else b""
            return SendResult(FailedTry(answer, why), is_accepted=False)
        if known := self._known_refusal(request):
            return known
        outcome, is_whole = await self._try(request)
        if isinstance(outcome, SocketClosed) and self._had_closed_before(outcome, is_whole):
            outcome, is_whole = await self._try(request)
        failure, refusal = self._judge(outcome, is_whole)
        self._first_failure = self._first_failure or failure
        self._refusals += filter(None, [refusal])
        is_about_history = refusal and refusal.cause in _ABOUT_THE_HISTORY
        if is_about_history and failure and failure.why_history_helps:
            refusal = None  # no edit of the new items alone would help
        earlier, self._earlier_tries = self._earlier_tries, 0
        return SendResult(
            failure,
            self.is_accepted,
            refusal if self.may_retry and request.is_followed else None,
            await self._saved_bytes() if request.images_left_out else 0,
            sends=1 + earlier,
        )

    def _known_refusal(self, request: OutgoingRequest) -> SendResult[FailedTry | None] | None:
        """Return the earlier refusal, in place of a send, if this very history was just refused."""
        if self._request.previous_response_id or not request.is_followed:
            return None
        chain = self._step.so_far
        if (refused := self._socket.reader.take_refused(self._account, chain)) is None:
            return None
        if refused.frame and refused.images == chain.images - request.images_left_out:
            return SendResult(
                FailedTry(refused.frame), False, refused.refusal, None, sends=refused.tries
            )
        self._earlier_tries = refused.tries
        return None

    async def relay(self, event: ServerEvent, message: SocketMessage, owned: ExitStack) -> None:
        """Take one event of this call's lane. `owned` closes `message`, unless it is held back."""
        if event.response_id in self._failed_ids:
            return  # a try may fail twice over: with an `error`, and then `response.failed`
        if self._repeats_last_failure(event):
            return
        if event.type == "response.created":
            self._response_id = self._response_id or event.response_id
        if not self._outcome.done() and (event.is_failure or event.is_output):
            text = bytes(await message.plain.read()) if event.is_failure else b""
            await self._decide((event, text))
            if event.is_failure:
                self._last_failure = event
                return
        if self._held.take(message, owned):
            return
        if self.is_accepted:
            await self._follower.follow(event, message, self._response_id)
        if event.is_end:
            self.is_over = True
            self._has_ended.set()
        await self._held.release()
        await self._socket.client.send(message)

    async def interrupt(self, closed: SocketClosed) -> None:
        """Tell the call that the upstream has closed. It may then reconnect for another try."""
        if not self._outcome.done():
            await self._decide(closed)

    def _repeats_last_failure(self, event: ServerEvent) -> bool:
        """Return whether an event that names no response repeats the last try's failure."""
        last = self._last_failure
        if not (last and event.is_failure) or self._response_id or event.type == last.type:
            return False
        self._last_failure = None
        return event.cause.message == last.cause.message

    async def _decide(self, outcome: _Outcome) -> None:
        """Decide the try, and wait until that is acted on, so that events stay in order."""
        self._is_waiting.clear()
        self._outcome.set_result(outcome)
        await self._is_waiting.wait()

    async def _try(self, request: OutgoingRequest) -> tuple[_Outcome, bool]:
        """Send once. Return what decided the try, and whether all of it had been sent by then."""
        self._held.discard()
        self._failed_ids.update(filter(None, [self._response_id]))
        self._outcome, self._response_id = asyncio.Future(), None
        self._follower.last_sent, self.was_sent = request, True
        if request.is_followed:
            self._held.start()
        self._sent_bytes += (request.body or self._message.plain).size
        self._is_waiting.set()
        is_whole = await self._socket.send_upstream(self._message, request.body)
        request.was_sent.set()
        self.has_begun.set()
        if not self.is_followed:
            return (ServerEvent(), b""), is_whole
        await asyncio.wait([self._outcome], timeout=_HOLD_SECONDS)
        if not self._outcome.done():
            await self._held.release()
        outcome = await self._outcome
        if isinstance(outcome, tuple) and outcome[0].is_output:
            await self._held.release()
        return outcome, is_whole

    def _had_closed_before(self, closed: SocketClosed, is_whole: bool) -> bool:
        """Return whether a retry went to an upstream that closes the socket after each error."""
        is_retry = self._first_failure and isinstance(self._first_failure.answer, bytes)
        is_unanswered = not self._response_id and (closed.payload is not None or not is_whole)
        is_too_large = closed.code == CloseCode.MESSAGE_TOO_BIG
        return bool(is_retry and is_unanswered and self.may_retry and not is_too_large)

    def _judge(self, outcome: _Outcome, is_whole: bool) -> tuple[FailedTry | None, Refusal | None]:
        """Return how a try failed, if it did, and the refusal that another try might cure."""
        if isinstance(outcome, SocketClosed):
            if outcome.code == CloseCode.MESSAGE_TOO_BIG:
                return FailedTry(outcome), refusals.classify(413, (outcome.payload or b"")[2:])
            return FailedTry(outcome), None if is_whole else refusals.CLOSED_DURING_UPLOAD
        event, text = outcome
        if not event.is_failure:
            self.is_accepted = event.is_output
            return None, None
        if event.cause.code == events.HISTORY_LOST:  # a refusal makes the provider drop it
            if first := self._first_failure:
                why = first.why_history_helps or _DROPPED
                return FailedTry(first.answer, why), None
            return FailedTry(self._step.before.refusal or text), None
        may_edit = self._follower.last_sent.is_followed or self._step.before.may_edit
        refusal = event.refusal(text) if may_edit else None
        if refusal and self._step.before.may_hold_images:
            why = event.cause.message or "the provider refused the request"
            return FailedTry(text, why), refusal
        return FailedTry(text), refusal

    def _why_history_is_needed(self, request: OutgoingRequest) -> str | None:
        """Return why to ask the client for its whole history in place of this try, or None."""
        before, model = self._step.before, self._request.model
        if not (self._request.previous_response_id and before.may_ask and self.is_followed):
            return None
        if first := self._first_failure:
            if self._request.store is False and isinstance(first.answer, bytes):
                return first.why_history_helps or _DROPPED
            return first.why_history_helps if len(self._refusals) >= _CONTINUATION_TRIES else None
        if before.has_notes and model not in (None, before.model):
            return "images were left out that only another model has seen"
        spare = request.images_to_spare
        if spare is not None and before.images > max(spare, 0):
            return "the conversation has reached its limit of images"
        return None

    async def _fail(self, failure: FailedTry) -> None:
        """Ask for the whole history, once. Otherwise give the client the provider's own error."""
        socket, answer, previous = self._socket, failure.answer, self._request.previous_response_id
        if failure.why_history_helps and previous and self._step.before.may_ask:
            frame = answer if isinstance(answer, bytes) else None
            await self._follower.remember_asked(previous, frame, self._refusals)
            answer = events.ask_for_history(self._request, failure.why_history_helps)
        else:
            await self._held.release()
        self._held.discard()
        if isinstance(answer, SocketClosed):
            raise answer
        self.is_over = True
        with socket.reader.proxy.spooler.new() as text:
            await text.append(answer)
            await socket.client.send(SocketMessage(text))

    async def _saved_bytes(self) -> int | None:
        """Estimate the bytes saved, as if the removed part compressed like the whole message."""
        if self._socket.reader.was_asked_for(self._account, await self._step.extended()):
            return None
        plain, on_the_wire = self._message.plain, self._message.compressed or self._message.plain
        return (plain.size - self._sent_bytes) * on_the_wire.size // plain.size
