"""The model calls that are running, which a stop waits for, and cuts off if it must."""

import asyncio
import re
from contextlib import suppress

from picledger.http import asgi
from picledger.http.relay import responding

STOPPING = "picledger is stopping, and had to cut this call off; send it again"

_EVENT_END = re.compile(rb"(\r\n\r\n|\n\n|\r\r)\Z")


class ModelCalls:
    """Tracks the running model calls.

    A WebSocket counts as one call. At a stop it closes by itself once no response is due.
    """

    def __init__(self) -> None:
        self._deadlines: set[asyncio.Timeout] = set()

    def __len__(self) -> int:
        return len(self._deadlines)

    async def run(
        self, app: asgi.App, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        """Run one call, and tell its client if `cut_off` ends it."""
        response, deadline = _ResponseSoFar(send), asyncio.timeout(None)
        path = scope["path"]  # the router changes it
        try:
            async with deadline:
                self._deadlines.add(deadline)
                await app(scope, receive, response.send)
        except TimeoutError:
            if not deadline.expired():
                raise
            await response.cut_off(path, scope["headers"])
        finally:
            self._deadlines.discard(deadline)

    def cut_off(self) -> None:
        for deadline in self._deadlines:
            with suppress(RuntimeError):  # it has expired already
                deadline.reschedule(0)


class _ResponseSoFar:
    """Follows a response far enough to know how an error can still reach the client."""

    def __init__(self, send: asgi.Send) -> None:
        self._send, self._tail = send, b"\n\n"
        self._headers: dict[bytes, bytes] | None = None

    async def send(self, message: asgi.Message) -> None:
        await self._send(message)
        if "status" in message:
            self._headers = dict(message["headers"])
        elif message.get("more_body"):
            self._tail = (self._tail + message["body"][-4:])[-4:]
        else:
            self._tail = b""

    async def cut_off(self, path: str, request_headers: asgi.Headers) -> None:
        """Answer 503. A stream that has begun gets the error as an event, if that can be read.

        It is then left unfinished, so that no client takes half an answer for the whole.
        """
        body = responding.error_body(path, request_headers, STOPPING, 503)
        if (headers := self._headers) is None:
            return await asgi.respond(self._send, 503, responding.ERROR_HEADERS, body)
        media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if b"content-length" in headers or b"content-encoding" in headers:
            return None
        if media_type == b"text/event-stream" and _EVENT_END.search(self._tail):
            # Only Gemini's events have no names, and its SDK looks for an error outside of them.
            is_gemini = path.endswith(":streamGenerateContent")
            event = b"%s\n" if is_gemini else b"event: error\ndata: %s\n\n"
            await asgi.send_piece(self._send, event % body)
        elif media_type == b"application/x-ndjson" and self._tail.endswith(b"\n"):
            await asgi.send_piece(self._send, body + b"\n")
        return None
