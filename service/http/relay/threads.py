"""Sending the tries of an exchange in Anthropic's message threads.

Every doubt is settled by sending more: a continuation gives way to a new thread, and a new thread
to the request as it came. The client sees only the last response, and no error about threads.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from picledger.concurrency.spool import Bytes, Spool
from picledger.errors import TooLarge
from picledger.http.relay.outbound import NoResponse, UpstreamResponse
from picledger.http.relay.transport import HttpTransport
from picledger.once.fail_open import fail_open
from picledger.proxy.formats import ApiRoute, messages
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.proxy.rescue.refusals import Cause
from picledger.proxy.rescue.retries import MAX_TRIES
from picledger.proxy.threads import hashing, replies, requests
from picledger.proxy.threads.registry import ThreadRegistry, UserThreads
from picledger.proxy.threads.replies import ApiError, ReplyReader
from picledger.proxy.threads.requests import Continuation, HeldThread, RequestOutline
from picledger.proxy.transport import OutgoingRequest, SendResult

log = logging.getLogger("picledger")

HttpResult = SendResult[UpstreamResponse | NoResponse]

_PROBE_SECONDS = 10
# These blame the request itself, and not the key, the load or the server.
_REJECTED = (400, 403, 404, 405, 409, 422)
_BUSY = (429, 529)
_MAY_PERSIST = (replies.NOT_FOUND, replies.MISMATCH)
_EVENTS = "text/event-stream"
_UNREADABLE = (ValueError, RecursionError, TooLarge)


@dataclass(frozen=True)
class _Attempt:
    """A response to a thread request, read just far enough to judge it."""

    result: HttpResult
    status: int = 0
    error: ApiError = field(default_factory=ApiError)
    lacks_history: bool = False
    """A continuation was accepted, but with too few input tokens to have had its history."""
    is_unchecked: bool = False
    """A continuation was accepted, but its count of input tokens could not be read."""

    def discard(self) -> None:
        """Close the response, which also stops the model."""
        self.result.response.__exit__()


@dataclass
class ThreadTransport:
    """The `Transport` for a Messages request to an upstream that has threads switched on."""

    http: HttpTransport
    account: UpstreamAccount
    threads: UserThreads
    confirmed: set[str] = field(default_factory=set)
    """The wordings of refusals that this request has also had without a thread."""
    tries: int = 0
    """How many tries the exchange has counted for this request."""

    def request(self) -> AbstractAsyncContextManager[Spool | None]:
        return self.http.request()

    async def continues(self, request: OutgoingRequest) -> bool:
        """Return whether a thread holds the start of this try."""
        outline = await self._outline(request)
        if not outline or self.threads.is_paused(outline):
            return False
        return self.threads.support(outline).is_proven and bool(self.threads.find(outline))

    async def send(self, request: OutgoingRequest) -> HttpResult:
        """Send one try. The last uses no thread, since none would be left to check its refusal."""
        is_last = self.tries == MAX_TRIES - 1
        result = await (self.http.send(request) if is_last else self._send_in_thread(request))
        self.tries += result.sends
        return result

    async def _send_in_thread(self, request: OutgoingRequest) -> HttpResult:
        outline = await self._outline(request)
        if not outline or self.threads.is_paused(outline) or not await self._is_supported(outline):
            return await self.http.send(request)
        continuation = self.threads.take(outline)
        if not continuation and request.will_be_edited:
            return await self.http.send(request)
        attempt = await self._attempt(request, outline, continuation)
        if attempt and continuation and self._needs_new_thread(attempt, continuation.thread):
            attempt.discard()
            continuation, lost_by = None, attempt.error.thread_code
            attempt = await self._attempt(request, outline, None, lost_by)
        if attempt is None:
            return await self.http.send(request)
        if self._may_be_due_to_thread(attempt, was_continuation=bool(continuation)):
            attempt.discard()
            return await self._send_without_thread(request, outline, attempt)
        if continuation and (attempt.result.refusal or attempt.status in _BUSY):
            self.threads.hold(outline.cuts[continuation.start], continuation.thread)
        if request.body:
            request.body.close()
        return attempt.result

    async def _outline(self, request: OutgoingRequest) -> RequestOutline | None:
        target, upstream = self.http.target, self.account.upstream
        if b"idempotency-key" in dict(target.headers):
            return None  # the upstream could answer a second try with the first one's response
        headers = [
            (name.decode(), part.strip())
            for name, value in target.headers
            if name.startswith(b"anthropic-")
            for part in value.decode("latin-1").split(",")
        ]
        fixed = sorted({*headers, *(("anthropic-beta", beta) for beta in request.betas)})
        workspace = [value for name, value in headers if name == "anthropic-workspace-id"]
        address = str(target.url.with_query(None))
        account = [upstream.name, upstream.salt, address, self.account.credential, workspace]
        with fail_open("a request goes on without a thread"), suppress(*_UNREADABLE):
            async with self._json(request) as text:
                return await asyncio.to_thread(requests.outline, text, account, fixed)
        return None

    async def _write(
        self, request: OutgoingRequest, continuation: Continuation | None
    ) -> tuple[Spool, int | None] | None:
        """Return the body for a thread, and how many images a continuation has."""
        with fail_open("a request goes on without a thread"), suppress(*_UNREADABLE):
            async with self._json(request) as text:
                written, images = await asyncio.to_thread(requests.write, text, continuation)
                return await self._spool(written), images
        return None

    @asynccontextmanager
    async def _json(self, request: OutgoingRequest) -> AsyncIterator[Bytes]:
        """Yield the try's JSON, within the memory budget."""
        async with nullcontext(request.body) if request.body else self.request() as body:
            if body is None:
                raise ValueError("the request cannot be decoded")
            async with self.http.memory.reserve_for_conversation(body):
                yield await body.read()

    async def _spool(self, text: bytes) -> Spool:
        body = self.http.responses.enter_context(self.http.spooler.new())
        await body.append(text)
        return body

    async def _is_supported(self, outline: RequestOutline) -> bool:
        """Return whether the upstream keeps threads, after probing it if that is not known yet."""
        support = self.threads.support(outline)
        if support.needs_probe:
            probes_before = support.failed_probes
            async with support.probing:
                if support.needs_probe and support.failed_probes == probes_before:
                    await self._probe(outline)
        return support.is_proven

    async def _probe(self, outline: RequestOutline) -> None:
        """Continue a thread that cannot exist, and record whether the upstream notices."""
        support, status = self.threads.support(outline), 0
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS):
                result = await self._send(OutgoingRequest(), await self._spool(outline.probe))
                with result.response as response:
                    if isinstance(response, UpstreamResponse):
                        error, status = (await _peek(response)).error, response.status
                        support.is_proven = bool(error and error.thread_code == replies.NOT_FOUND)
        if support.is_proven:
            support.failed_probes = 0
        elif 0 < status < 400 or status in _REJECTED:
            log.warning("%s does not keep threads, so it is sent whole requests", self._name)
            support.switch_off()
        else:
            support.back_off()

    async def _send(self, request: OutgoingRequest, body: Spool) -> HttpResult:
        betas = [*request.betas, requests.BETA]
        return await self.http.send(replace(request, body=body, betas=betas, is_followed=True))

    async def _attempt(
        self,
        request: OutgoingRequest,
        outline: RequestOutline,
        continuation: Continuation | None,
        lost_by: str = "",
    ) -> _Attempt | None:
        """Continue a thread, or else create one. Return None if the request could not be written.

        `lost_by` is the error code of the thread that a new one replaces.
        """
        if (written := await self._write(request, continuation)) is None:
            return None
        result = await self._send(replace(request, new_images=written[1]), written[0])
        if isinstance(response := result.response, NoResponse):
            return _Attempt(result)
        status, held = response.status, continuation.thread if continuation else None
        if not result.is_accepted:
            error = (await _peek(response)).error if status in (200, *_REJECTED) else None
            return _Attempt(result, status, error or ApiError())
        ttls = held.stored_ttls if held else requests.lifetimes(outline.stored_markers)
        response.on_read = partial(self._follow, _reader(response), outline, ttls, lost_by)
        if held is None:
            return _Attempt(result, status)
        start = await _peek(response)
        if start.input_tokens is None:
            error = start.error or ApiError()
            return _Attempt(result, status, error, is_unchecked=start.is_unreadable)
        return _Attempt(result, status, lacks_history=start.input_tokens < held.input_tokens)

    def _follow(
        self,
        reader: ReplyReader,
        outline: RequestOutline,
        stored_ttls: tuple[str, ...],
        lost_by: str,
        piece: bytes,
        is_last: bool,
    ) -> None:
        """Remember the thread before the client gets the end of the reply."""
        with fail_open("a reply was not understood, so the next request starts a new thread"):
            reader.feed(piece, is_last)
            if reply := reader.reply:
                reader.reply = None
                thread = HeldThread(
                    reply.message_id, reply.input_tokens, reply.is_paused, stored_ttls, lost_by
                )
                self.threads.hold(hashing.with_reply(outline.history, reply.normal_blocks), thread)

    @staticmethod
    def _needs_new_thread(attempt: _Attempt, thread: HeldThread) -> bool:
        """Return whether to replace a lost thread. One lost the same way twice running is not."""
        code = attempt.error.thread_code
        is_repeated = code in _MAY_PERSIST and code == thread.replaced_after
        return bool(code) and code != replies.UNSUPPORTED and not is_repeated

    def _may_be_due_to_thread(self, attempt: _Attempt, *, was_continuation: bool) -> bool:
        """Return whether the attempt may have failed only because it used a thread.

        An upstream that has begun to ignore threads may reject half a history in any words.
        """
        if attempt.lacks_history or attempt.is_unchecked or attempt.error.thread_code:
            return True
        refusal = attempt.result.refusal
        if refusal and refusal.wording in self.confirmed:
            return False
        is_unexplained = not refusal or refusal.cause is Cause.UNEXPLAINED
        is_unexplained &= was_continuation or attempt.status == 404
        return attempt.status in _REJECTED and (attempt.error.mentions_threads or is_unexplained)

    async def _send_without_thread(
        self, request: OutgoingRequest, outline: RequestOutline, failed: _Attempt
    ) -> HttpResult:
        """Send the request as it came, and pause threads for others that would fail in one too."""
        support, error = self.threads.support(outline), failed.error
        if failed.lacks_history:
            log.warning("%s lost a thread's history, so it is sent whole requests", self._name)
            support.switch_off_for_good()
        elif error.is_about_organisation:
            support.switch_off()
        elif error.thread_code:
            is_unsupported = error.thread_code == replies.UNSUPPORTED
            self.threads.pause(outline.settings_key if is_unsupported else outline.conversation_key)
        result = await self.http.send(request)
        if result.is_accepted and not error.thread_code:
            support.switch_off()
        if not (result.refusal and failed.result.refusal):
            return result
        self.confirmed.add(result.refusal.wording)
        return replace(result, sends=2)

    @property
    def _name(self) -> str:
        return f"the upstream {self.account.upstream.name}"


def transport_for(
    http: HttpTransport, account: UpstreamAccount, route: ApiRoute, registry: ThreadRegistry
) -> ThreadTransport | None:
    """Return a transport that uses threads, if the request may."""
    if account.upstream.threads and route.format is messages and not route.only_counts:
        return ThreadTransport(http, account, registry.of(account.owner))
    return None


def _reader(response: UpstreamResponse) -> ReplyReader:
    return ReplyReader(is_streamed=response.media_type == _EVENTS, encoding=response.encoding)


async def _peek(response: UpstreamResponse) -> ReplyReader:
    """Read as far as the count of input tokens, or an error. The client still gets every byte."""
    reader, seen = _reader(response), 0
    while reader.input_tokens is None and not reader.has_ended:
        wanted = seen + 1 if response.media_type == _EVENTS else replies.MOST_BYTES + 1
        peeked = await response.peek(wanted)
        reader.feed(peeked[seen:], response.has_arrived)
        if len(peeked) < wanted:
            break  # the response has ended, or was cut
        seen = len(peeked)
    return reader
