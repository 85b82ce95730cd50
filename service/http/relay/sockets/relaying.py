"""Relaying a socket, from its handshake to its close.

The handshake passes from end to end, so the client and the upstream agree on the subprotocol and
the compression as they would without us.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from websockets.frames import CloseCode, Opcode

from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.http import asgi, upgrade
from picledger.http.relay import passing, responding
from picledger.http.relay.draining import STOPPING
from picledger.http.relay.outbound import Outbound, UpstreamResponse, UpstreamTarget
from picledger.http.relay.sockets.ends import SocketAccess, SocketEnds
from picledger.http.relay.sockets.frames import FINAL, Peer, SocketClosed, copy_frames
from picledger.http.relay.sockets.lanes import ResponsesSocket
from picledger.proxy import formats
from picledger.proxy.chains import ChainReader
from picledger.proxy.formats import responses
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.runtime import Runtime
from picledger.schemas import documents

_UPGRADE = [(b"connection", b"Upgrade"), (b"upgrade", b"websocket")]
_LAST_FRAME_SECONDS = 1
# At a stop, an upstream gets this long to begin an answer, and may pause this long within one.
_ANSWER_SECONDS, _PAUSE_SECONDS = 10, 2
_POLL_SECONDS = 0.1

_Jobs = Sequence[Coroutine[Any, Any, object]]


class SocketRelay:
    """Relays sockets, and holds what they share."""

    def __init__(self, runtime: Runtime, outbound: Outbound) -> None:
        self._runtime, self._outbound = runtime, outbound
        self._chains = ChainReader(runtime.proxy)
        self._watches = SingleFlight[None](BackgroundTasks())

    async def relay(
        self, account: UpstreamAccount, key: str, target: UpstreamTarget, call: asgi.Call
    ) -> None:
        """Relay a handshake, and then the socket or the upstream's refusal."""
        scope, receive, send = call
        target = target._replace(headers=[*target.headers, *_UPGRADE])
        with await asgi.while_connected(receive, self._outbound.send(target, None)) as response:
            if not (isinstance(response, UpstreamResponse) and response.is_upgraded):
                await asgi.while_connected(receive, responding.relay(target, response, "", send))
                return
            client: upgrade.UpgradedConnection = scope[upgrade.TAKE_OVER]()
            await asgi.start(send, response.status, [])  # only the request log gets this
            ends = SocketEnds(self._runtime, self._outbound, target, client, response)
            await ends.client.accept([*_UPGRADE, *passing.response_headers(response.headers)])
            access = SocketAccess(self._runtime, account, key)
            route = formats.route_for(target.url.path)
            watch = self._watches.run_while_wanted((key, account.upstream.url), access.watch)
            if route and route.format is responses and ends.client.is_readable:
                socket = ResponsesSocket(self._chains, route, ends, access)
                idle = socket.wait_until_idle(after=client.is_stopping)
                jobs = [socket.read_client(), socket.read_upstream(), idle, watch]
                await _run_until_closed(ends, jobs, takes_error_events=True)
            else:
                up = copy_frames(ends.client, ends.upstream)
                down = copy_frames(ends.upstream, ends.client)
                jobs = [up, down, _wait_until_quiet(ends, after=client.is_stopping), watch]
                await _run_until_closed(ends, jobs, takes_error_events=False)


async def _wait_until_quiet(ends: SocketEnds, after: asyncio.Event) -> None:
    """Return once a socket whose messages we do not read seems to have no response under way."""
    await after.wait()
    while True:
        asked, answered = ends.client.heard_at, ends.upstream.heard_at
        quiet_at = asked + _ANSWER_SECONDS if asked > answered else answered + _PAUSE_SECONDS
        if time.monotonic() >= quiet_at:
            return
        await asyncio.sleep(_POLL_SECONDS)


async def _run_until_closed(ends: SocketEnds, jobs: _Jobs, *, takes_error_events: bool) -> None:
    """Run until one job ends: by raising `SocketClosed`, or by returning because of a stop.

    A stop that can no longer wait for a response cancels this.
    """
    closed = SocketClosed.because(CloseCode.SERVICE_RESTART, "the server is stopping")
    tasks = [*map(asyncio.create_task, jobs)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    except SocketClosed as error:
        closed = SocketClosed(error.payload)
    except asyncio.CancelledError:
        if takes_error_events:
            with suppress(TimeoutError):
                await asyncio.wait_for(_report_cut_off(ends.client), _LAST_FRAME_SECONDS)
        raise
    except Exception:
        closed = SocketClosed.because(CloseCode.INTERNAL_ERROR, "see the server's log")
        raise
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await ends.close(closed)


async def _report_cut_off(client: Peer) -> None:
    text = documents.dump({"type": "error", "status": 503} | responses.error_body(STOPPING, 503))

    async def pieces() -> AsyncIterator[bytes]:
        yield text

    await client.write(FINAL | Opcode.TEXT, len(text), pieces())
