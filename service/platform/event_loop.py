"""The server's event loop on each operating system."""

import asyncio
import socket
import sys
from typing import Any


def new_server_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":

        class Proactor(asyncio.IocpProactor):
            def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
                return asyncio.ensure_future(self._accept_next(listener))

            async def _accept_next(self, listener: socket.socket) -> Any:
                """Accept despite errors such as a reset, at which asyncio would stop listening."""
                while True:
                    try:
                        return await super().accept(listener)
                    except OSError as error:
                        if listener.fileno() < 0:
                            raise
                        await asyncio.sleep(0 if is_hang_up(error) else 0.1)

        def is_hang_up(error: object) -> bool:
            codes = (59, 64, 10057)  # ERROR_UNEXP_NET_ERR, ERROR_NETNAME_DELETED, WSAENOTCONN
            return isinstance(error, ConnectionError) or getattr(error, "winerror", 0) in codes

        def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            if not is_hang_up(context.get("exception")):
                loop.default_exception_handler(context)

        loop = asyncio.ProactorEventLoop(Proactor())
        loop.set_exception_handler(report)
    else:
        import uvloop

        loop = uvloop.new_event_loop()
    return loop
