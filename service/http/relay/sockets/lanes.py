"""A socket of the Responses API, whose requests go through the proxy.

Each `stream_id` is a lane, on which the provider answers one request after another. Its events
name no request, so one is followed only if its lane was free. No message ever waits for another's
answer, and whatever is not understood is relayed as it is.
"""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass

from picledger.concurrency.spool import Spool
from picledger.http.relay.sockets import events
from picledger.http.relay.sockets.calls import SocketCall, SocketContext
from picledger.http.relay.sockets.ends import SocketAccess, SocketEnds
from picledger.http.relay.sockets.events import ClientEvent, ServerEvent
from picledger.http.relay.sockets.following import SocketChains
from picledger.http.relay.sockets.frames import SocketClosed
from picledger.http.relay.sockets.messages import SocketMessage
from picledger.proxy.chains import ChainReader
from picledger.proxy.formats import ApiRoute

# Requests on further lanes are relayed unread.
_BUSY_LANES = 256


@dataclass
class _Lane:
    """What is under way on one `stream_id`."""

    call: SocketCall | None = None
    unfollowed: int = 0
    """How many responses are due after the call's."""
    is_steered: bool = False
    """Whether the provider is about to start a response by itself, after a `response.steer`."""

    @property
    def is_free(self) -> bool:
        return (self.call is None or self.call.is_over) and not (self.unfollowed or self.is_steered)

    def note(self, event: ServerEvent, *, is_followed: bool) -> None:
        if event.type.startswith("response.steer."):
            self.is_steered = event.type == "response.steer.accepted"
        elif not is_followed and event.type == "response.created":
            self.unfollowed += self.is_steered or not self.unfollowed
            self.is_steered = False
        elif not is_followed and event.is_end:
            self.unfollowed = max(0, self.unfollowed - 1)


class ResponsesSocket:
    """Relays a Responses socket. `read_client` and `read_upstream` run until one raises."""

    def __init__(
        self, reader: ChainReader, route: ApiRoute, ends: SocketEnds, access: SocketAccess
    ) -> None:
        self._ends, self._access, self._memory = ends, access, reader.proxy.memory
        self._context = SocketContext(
            reader, route, ends.client, self._send_upstream, SocketChains()
        )
        self._lanes: dict[str | None, _Lane] = {}
        self._is_idle, self._is_connected = asyncio.Event(), asyncio.Event()
        self._is_idle.set()
        self._is_connected.set()

    async def read_client(self) -> None:
        try:
            async with asyncio.TaskGroup() as calls:
                while True:
                    message = await self._ends.client.receive(lambda: self._ends.upstream)
                    await self._take_from_client(message, calls)
        except* SocketClosed as closed:
            raise closed.exceptions[0] from None

    async def read_upstream(self) -> None:
        while True:
            try:
                message = await self._ends.upstream.receive(lambda: self._ends.client)
            except SocketClosed as closed:
                if not await self._reconnects_after(closed):
                    raise
            else:
                await self._take_from_upstream(message)

    async def wait_until_idle(self, after: asyncio.Event) -> None:
        await after.wait()
        await self._is_idle.wait()

    async def _take_from_client(self, message: SocketMessage, calls: asyncio.TaskGroup) -> None:
        """Relay a message, and return once it is on its way, so that all arrive in order."""
        with ExitStack() as owned:
            owned.push(message)
            event = await events.read(ClientEvent, message, self._memory)
            await self._access.check()
            if event.type != "response.create" or not (lane := self._lane(event.stream_id)):
                await self._send_upstream(message, None)
                return
            owned.pop_all()
        call = SocketCall(self._context, self._access.account, event, message)
        if lane.is_free:
            lane.call = call
        else:
            lane.unfollowed, call.is_followed = lane.unfollowed + 1, False
            if lane.call:
                lane.call.may_retry = False  # its answer would come after this request's
        running = calls.create_task(call.run())
        running.add_done_callback(lambda _: message.close())
        running.add_done_callback(lambda _: self._tidy(event.stream_id))
        await call.has_begun.wait()

    async def _take_from_upstream(self, message: SocketMessage) -> None:
        with ExitStack() as owned:
            owned.push(message)
            event = await events.read(ServerEvent, message, self._memory)
            lane = self._lane(event.stream_id) or _Lane()
            call = lane.call if lane.call and lane.call.was_sent and not lane.call.is_over else None
            lane.note(event, is_followed=call is not None)
            if call:
                await call.relay(event, message, owned)
            else:
                self._context.chains.note_unfollowed(event)
                await self._ends.client.send(message)
        self._tidy(event.stream_id)

    def _lane(self, stream_id: str | None) -> _Lane | None:
        if stream_id not in self._lanes and len(self._lanes) < _BUSY_LANES:
            self._lanes[stream_id] = _Lane()
            self._is_idle.clear()
        return self._lanes.get(stream_id)

    def _tidy(self, stream_id: str | None) -> None:
        if (lane := self._lanes.get(stream_id)) and lane.is_free:
            del self._lanes[stream_id]
        if not self._lanes:
            self._is_idle.set()

    async def _send_upstream(self, message: SocketMessage, edited: Spool | None) -> bool:
        await self._is_connected.wait()
        return await self._ends.upstream.send(message, edited)

    async def _reconnects_after(self, closed: SocketClosed) -> bool:
        """Open a new socket to the upstream, if it closed on a request that is to be tried again.

        With any other response under way the client must learn of the close, or it would hang.
        """
        lane, *others = [*self._lanes.values()] or [_Lane()]
        call = lane.call
        if not call or not call.was_sent or call.is_accepted or call.is_over:
            return False
        call.may_retry &= not others and not lane.unfollowed
        self._is_connected.clear()
        self._ends.upstream.abort()
        await call.interrupt(closed)
        if call.is_over or others or not await self._ends.reconnect():
            return False
        self._is_connected.set()
        return True
