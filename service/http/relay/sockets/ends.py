"""The two ends of one relayed socket, and the client's right to it."""

import asyncio
from contextlib import ExitStack, suppress

from websockets.frames import CloseCode

from picledger.errors import Unauthorized
from picledger.http.relay.outbound import Outbound, UpstreamResponse, UpstreamTarget
from picledger.http.relay.sockets.frames import SocketClosed
from picledger.http.relay.sockets.messages import MessagePeer
from picledger.http.upgrade import UpgradedConnection
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.runtime import Runtime

_ACCESS_CHECK_SECONDS = 1


class SocketAccess:
    """A base URL that was valid when a socket was opened with it."""

    def __init__(self, runtime: Runtime, account: UpstreamAccount, key: str) -> None:
        self._upstreams, self.account, self.key = runtime.upstreams, account, key

    async def check(self) -> None:
        """Bring `account` up to date, or raise `SocketClosed` if the base URL has ended."""
        with suppress(Unauthorized):
            upstream, _ = await self._upstreams.open(self.account.upstream.name, self.key)
            if upstream.url != self.account.upstream.url:
                raise SocketClosed.because(CloseCode.SERVICE_RESTART, "the upstream has moved")
            self.account = self.account._replace(upstream=upstream)
            return
        raise SocketClosed.because(CloseCode.POLICY_VIOLATION, "this base URL is no longer valid")

    async def watch(self) -> None:
        """Check every second until the base URL ends, which any replica or command may cause."""
        while True:
            await asyncio.sleep(_ACCESS_CHECK_SECONDS)
            await self.check()


class SocketEnds:
    """The client and the upstream. The upstream can be replaced, since a refusal may close it."""

    def __init__(
        self,
        runtime: Runtime,
        outbound: Outbound,
        target: UpstreamTarget,
        client: UpgradedConnection,
        handshake: UpstreamResponse,
    ) -> None:
        self._spooler, self._outbound, self._target = runtime.spooler, outbound, target
        self._handshakes = ExitStack()
        self.client = MessagePeer(client, _extensions(handshake), self._spooler, is_upstream=False)
        self.upstream = self._upstream_of(handshake)

    async def reconnect(self) -> bool:
        """Repeat the client's handshake, and return whether the upstream took it."""
        handshake = await self._outbound.send(self._target, None)
        self._handshakes.close()
        self._handshakes.push(handshake)
        if not (isinstance(handshake, UpstreamResponse) and handshake.is_upgraded):
            return False
        self.upstream = self._upstream_of(handshake)
        return True

    async def close(self, closed: SocketClosed) -> None:
        """Send both ends the same close frame, which is the reply for the one that closed first."""
        with self._handshakes:
            await asyncio.gather(self.client.close(closed), self.upstream.close(closed))

    def _upstream_of(self, handshake: UpstreamResponse) -> MessagePeer:
        extensions = _extensions(handshake)
        return MessagePeer(handshake.take_over(), extensions, self._spooler, is_upstream=True)


def _extensions(handshake: UpstreamResponse) -> str:
    agreed = (v for n, v in handshake.headers if n.lower() == b"sec-websocket-extensions")
    return b",".join(agreed).decode("latin-1")
