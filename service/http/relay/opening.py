"""Waiting for a 200 response to show output or an error, without keeping the client waiting.

An error before any output may be cured by another try, so the start of a response is held back.
But clients give up on a server that sends neither headers nor pings. After a short hold they get
those, and any later try goes on in the same response.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from picledger.http import asgi
from picledger.http.relay import responding
from picledger.http.relay.outbound import NoResponse, UpstreamResponse, UpstreamTarget
from picledger.http.relay.responding import AnswerFollower
from picledger.proxy.formats import openings
from picledger.proxy.formats.openings import OpeningReader

_HOLD_SECONDS = 2


class ClientResponse:
    """The one response that a client gets, however many tries it takes."""

    def __init__(self, target: UpstreamTarget, send: asgi.Send) -> None:
        self._target, self._send = target, send
        self._passed: dict[UpstreamResponse, int] = {}
        """How many bytes of each try's response have been passed on."""
        self._has_announced = False
        self._late_failure: UpstreamResponse | None = None

    async def read_opening(
        self, response: UpstreamResponse, summary: Callable[[], str]
    ) -> OpeningReader:
        """Read a 200 response as far as its first output or error, and pass on what precedes it."""
        reader = OpeningReader()
        reader.has_ended = not _is_plain(response)
        with suppress(TimeoutError):
            async with asyncio.timeout(_HOLD_SECONDS):
                while not reader.has_ended:
                    await _read_more(response, reader)
        while not reader.has_ended:
            if not self._passed:
                await responding.start(response, summary(), self._send, has_length=False)
            if await self._pass_opening(response):
                break
            await _read_more(response, reader)
        if reader.error and response in self._passed:
            self._late_failure = self._late_failure or response
        return reader

    async def finish(
        self, response: UpstreamResponse | NoResponse, summary: str, follower: AnswerFollower | None
    ) -> None:
        """Give the client the try that counts.

        Once it has been sent a 200, an error can reach it only as an event in that response.
        """
        if not self._passed:
            await responding.relay(self._target, response, summary, self._send, follower)
            return
        if isinstance(response, UpstreamResponse) and _is_plain(response):
            await self._pass_opening(response)
        elif self._late_failure:
            response, follower = self._late_failure, None
        else:
            return
        await responding.relay_body(
            self._target, response, self._send, follower, self._passed[response]
        )

    async def _pass_opening(self, response: UpstreamResponse) -> bool:
        """Pass on the pings and announcements so far. Return whether something else follows."""
        head, start = await response.peek(0), self._passed.setdefault(response, 0)
        parts, text = [*openings.opening_parts(head, start)], b""
        for part in filter(None, parts):
            self._passed[response] += len(part.text)
            text += b"" if part.comes_once and self._has_announced else part.text
            self._has_announced |= part.comes_once
        if text:
            await asgi.send_piece(self._send, text)
        return None in parts or not response.media_type.endswith(("json", "event-stream"))


def _is_plain(response: UpstreamResponse) -> bool:
    return response.status == 200 and response.encoding in ("", "identity")


async def _read_more(response: UpstreamResponse, reader: OpeningReader) -> None:
    piece = (await response.peek(reader.size + 1))[reader.size :]
    reader.feed(piece, is_last=response.has_arrived or not piece)
    reader.is_cut = not (piece or response.has_arrived)
