"""Reading request bodies: within a limit, and large ones in turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from service import limits
from service.concurrency.budget import Budget
from service.errors import InvalidRequest, TooLarge
from service.http.asgi import Receive, Scope

_SMALL_BYTES = limits.MIB
# A sender that stalls gives its turn up.
_SILENCE_SECONDS = 30


class Bodies:
    def __init__(self) -> None:
        # One request of the largest size leaves room for ordinary ones beside it.
        self._budget = Budget(limits.REQUEST_BYTES + 64 * limits.MIB)

    @asynccontextmanager
    async def read(self, scope: Scope, receive: Receive, limit: int) -> AsyncIterator[bytearray]:
        """The whole body, which counts against the budget until the block ends."""
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        _require_within(declared, limit)
        async with AsyncExitStack() as turn:
            body = bytearray()
            keep, more = None, True
            while more:
                if keep is None and max(declared, len(body)) > _SMALL_BYTES:
                    keep = await turn.enter_async_context(self._budget.take(declared or limit))
                piece, more = await _next_piece(receive)
                body += piece
                _require_within(len(body), limit)
            if keep:
                keep(len(body))
            yield body


async def _next_piece(receive: Receive) -> tuple[bytes, bool]:
    try:
        async with asyncio.timeout(_SILENCE_SECONDS):
            message = await receive()
    except TimeoutError:
        raise InvalidRequest(f"the body stalled for {_SILENCE_SECONDS} s") from None
    if message["type"] != "http.request":
        raise InvalidRequest("the body was cut short")
    return message["body"], message["more_body"]


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body is over this route's limit of {limit // limits.MIB} MiB")
