"""Holding back the events that announce a response, so that a failed try stays unseen."""

import asyncio
from contextlib import ExitStack

from picledger.http.relay.sockets.messages import MessagePeer, SocketMessage

_MOST_EVENTS = 16


class HeldEvents:
    """The events of one try that have not gone on to the client yet."""

    def __init__(self, client: MessagePeer) -> None:
        self._client = client
        self._messages: list[SocketMessage] | None = None
        self._closing, self._releasing = ExitStack(), asyncio.Lock()

    def start(self) -> None:
        """Hold events back from now until `release` or `discard`."""
        self._messages = []

    def take(self, message: SocketMessage, owned: ExitStack) -> bool:
        """Hold a message and take over closing it, or return False if it must go on now."""
        if self._messages is None or len(self._messages) >= _MOST_EVENTS:
            return False
        self._messages.append(message)
        self._closing.push(owned.pop_all())
        return True

    async def release(self) -> None:
        """Send the client all that is held, and return once it has gone."""
        async with self._releasing:
            messages, self._messages = self._messages or [], None
            with self._closing:
                for message in messages:
                    await self._client.send(message)

    def discard(self) -> None:
        self._messages = None
        self._closing.close()
