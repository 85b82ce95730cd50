"""The little that the routes outside Litestar need of raw ASGI."""

from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]


async def start(send: Send, status: int, headers: Headers) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})


async def respond(send: Send, status: int, headers: Headers, body: bytes = b"") -> None:
    await start(send, status, headers)
    await send({"type": "http.response.body", "body": body})


async def hung_up(receive: Receive) -> None:
    """Return when the client has gone. Call it only once the body is read, or of no use."""
    while (await receive())["type"] != "http.disconnect":
        pass
