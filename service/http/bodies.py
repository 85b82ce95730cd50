"""Receiving request bodies."""

import asyncio
from collections.abc import AsyncIterator

from picledger import limits
from picledger.concurrency.spool import Spool
from picledger.errors import InvalidRequest, TooLarge
from picledger.http.asgi import ClientDisconnected, Receive, Scope

_SILENCE_SECONDS = 30


async def receive_into(spool: Spool, scope: Scope, receive: Receive, limit: int) -> None:
    async for piece in pieces(scope, receive, limit):
        await spool.append(piece)


async def pieces(scope: Scope, receive: Receive, limit: int) -> AsyncIterator[bytes]:
    """Yield a body as it arrives. Raises `TooLarge`, or `InvalidRequest` if the sender stalls."""
    _require_within(int(dict(scope["headers"]).get(b"content-length", 0)), limit)
    size, more = 0, True
    while more:
        try:
            async with asyncio.timeout(_SILENCE_SECONDS):
                message = await receive()
        except TimeoutError:
            raise InvalidRequest(f"the body stalled for {_SILENCE_SECONDS} s") from None
        if message["type"] != "http.request":
            raise ClientDisconnected
        piece, more = message.get("body", b""), message.get("more_body", False)
        _require_within(size := size + len(piece), limit)
        yield piece


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body is over this route's limit of {limit // limits.MIB} MiB")
