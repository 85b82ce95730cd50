"""Helpers for the routes that stream, and so speak ASGI themselves."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any, TypeVar

from picledger.errors import Problem

T = TypeVar("T")

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Call = tuple[Scope, Receive, Send]
Headers = Sequence[tuple[bytes, bytes]]

ANSWER_GRACE_SECONDS = 3
"""A person may close the page as soon as they have sent their answer, and it must still count."""


async def start(send: Send, status: int, headers: Headers) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})


async def send_piece(send: Send, piece: bytes) -> None:
    await send({"type": "http.response.body", "body": piece, "more_body": True})


async def end(send: Send) -> None:
    await send({"type": "http.response.body"})


async def respond(send: Send, status: int, headers: Headers, body: bytes = b"") -> None:
    await start(send, status, headers)
    await send({"type": "http.response.body", "body": body})


class ClientDisconnected(Problem):
    """The client has gone, so nobody reads this answer. Its status is nginx's, for the log."""

    status, code = 499, "client_disconnected"

    def __init__(self) -> None:
        super().__init__("the client disconnected")


async def while_connected(receive: Receive, work: Awaitable[T], grace: float = 0) -> T:
    """Await `work`, but cancel it and raise `ClientDisconnected` if the client goes.

    The work may go on for `grace` seconds after that.
    """
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(wait_for_disconnect(receive))
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if grace and not task.done():
            await asyncio.wait([task], timeout=grace)
        if task.done():
            return task.result()
        raise ClientDisconnected
    finally:
        gone.cancel()
        task.cancel()
        await asyncio.wait([task])


async def wait_for_disconnect(receive: Receive) -> None:
    """Return when the client has gone. Call it only once the body is read, or of no use."""
    while (await receive())["type"] != "http.disconnect":
        pass
