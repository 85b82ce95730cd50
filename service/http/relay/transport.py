"""Sending the tries of an exchange as HTTP requests."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from picledger import limits
from picledger.concurrency.memory import BodyMemory
from picledger.concurrency.spool import Bytes, Spool, Spooler
from picledger.http.relay import compression
from picledger.http.relay.opening import ClientResponse
from picledger.http.relay.outbound import NoResponse, Outbound, UpstreamResponse, UpstreamTarget
from picledger.proxy.rescue import refusals
from picledger.proxy.rescue.refusals import Refusal
from picledger.proxy.transport import OutgoingRequest, SendResult

_LONGEST_ERROR_BYTES = limits.MIB
# A sender pays almost nothing for a body that expands, so a large one waits on disk.
_DECOMPRESSED_IN_MEMORY = 8 * limits.MIB
_ABOUT_THE_BODY = (b"content-digest", b"content-md5")


@dataclass(frozen=True)
class HttpTransport:
    """The `Transport` for one client request that came over HTTP."""

    outbound: Outbound
    spooler: Spooler
    memory: BodyMemory
    target: UpstreamTarget
    original: Spool
    client: ClientResponse
    responses: ExitStack
    """Closing this stack closes the requests to the upstream."""
    sent_sizes: list[int] = field(default_factory=list)
    """The size on the wire of each body that was sent for this request."""

    @property
    def _coding(self) -> bytes:
        return dict(self.target.headers).get(b"content-encoding", b"").strip().lower()

    @asynccontextmanager
    async def request(self) -> AsyncIterator[Spool | None]:
        if (coding := self._coding) not in compression.CODINGS:
            yield self.original if coding in (b"", b"identity") else None
            return
        with self.spooler.new(_DECOMPRESSED_IN_MEMORY) as plain:
            async with self.memory.reserve(self.original):
                is_whole = await compression.decompress(await self.original.read(), coding, plain)
            yield plain if is_whole else None

    async def send(self, request: OutgoingRequest) -> SendResult[UpstreamResponse | NoResponse]:
        body = await self._encoded(request.body) if request.body else self.original
        self.sent_sizes.append(body.size)
        changes: dict[bytes, bytes | None] = {b"content-length": b"%d" % body.size}
        if request.body:
            changes |= dict.fromkeys(_ABOUT_THE_BODY)
        if request.is_followed:
            changes[b"accept-encoding"] = b"identity"  # we must be able to read the response
        given = [
            value for name, value in self.target.headers if name == b"anthropic-beta" and value
        ]
        if betas := [
            beta for beta in map(str.encode, request.betas) if beta not in b",".join(given)
        ]:
            changes[b"anthropic-beta"] = b",".join(given + betas)
        headers = [(name, value) for name, value in self.target.headers if name not in changes]
        headers += [(name, value) for name, value in changes.items() if value]

        async def pieces() -> AsyncIterator[Bytes]:
            async for piece in body.pieces():
                yield piece
            request.was_sent.set()
            if request.body or not request.is_followed:  # no later try needs it
                body.close()

        response = await self.outbound.send(self.target._replace(headers=headers), pieces())
        self.responses.push(response)
        is_accepted = isinstance(response, UpstreamResponse) and 200 <= response.status < 300
        refusal = await self._refusal(response) if request.is_followed else None
        saved = self.original.size - sum(self.sent_sizes)
        if is_accepted and request.summary and isinstance(response, UpstreamResponse):
            summary = partial(request.summary, request.new_images)
            opening = await self.client.read_opening(response, summary)
            is_accepted = not (opening.error or opening.is_cut)
            refusal = refusals.classify(200, opening.error) if opening.error else None
        return SendResult(response, is_accepted, refusal, saved, request.new_images)

    async def _encoded(self, edited: Spool) -> Spool:
        """Return an edited body in the coding that the client's came in."""
        if self._coding not in compression.CODINGS:
            return edited
        compressed = self.responses.enter_context(self.spooler.new())
        with edited:
            await compression.compress(edited, self._coding, compressed)
        return compressed

    async def _refusal(self, response: UpstreamResponse | NoResponse) -> Refusal | None:
        """Return the refusal in a failed response, if an edit might cure it."""
        if isinstance(response, NoResponse):
            return refusals.CLOSED_DURING_UPLOAD if response.closed_during_upload else None
        if not refusals.may_be_refusal(response.status):
            return None
        error: Bytes = await response.peek(_LONGEST_ERROR_BYTES)
        if (coding := response.encoding.encode(errors="replace")) in compression.CODINGS:
            with self.spooler.new() as plain:
                await compression.decompress(error, coding, plain, _LONGEST_ERROR_BYTES)
                error = await plain.read()
        return refusals.classify(response.status, bytes(error))
