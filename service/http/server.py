"""Running the application as the one server of a home."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn

from service import __version__
from service.addresses import join_host
from service.config import home, instance, stores
from service.config.settings import Settings
from service.errors import Failure
from service.http.app import App
from service.links import format_base
from service.runtime import Runtime

log = logging.getLogger("picledger")

# How long a stop waits for requests that are still at work.
_GRACE_SECONDS = 5
# These threads mostly wait, for the ledger or a disk.
_THREADS = 32


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve until told to stop. `announce` gets the address once it answers.

    Raises `Failure` or `StoreError` if it cannot start.
    """
    os.umask(0o077)
    home.create(settings.home)
    with (
        instance.claim(settings.home, os.getpid()),
        _listen(settings.host, settings.port) as listener,
        stores.locate(settings) as store,
    ):
        store.prepare()
        home.token(settings)
        if settings.database_url and not settings.token:
            log.warning(
                "no `token` is set, so this server accepts only its own home's; "
                "replicas need the same one in PICLEDGER_TOKEN"
            )
        address, port = listener.getsockname()[:2]
        url = format_base("http", address, port)

        def ready() -> None:
            instance.publish(settings.home, instance.Record(os.getpid(), port, url))
            roots = ", ".join(map(str, settings.roots)) or "none"
            log.info("picledger %s started; home: %s; roots: %s", __version__, settings.home, roots)
            announce(url)

        _Server(Runtime(settings, store), ready).run([listener])
        log.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first, so that `localhost` means what the default means.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(
            address, family=family, backlog=2048, dualstack_ipv6=host == "::"
        )
    except (OSError, ValueError) as error:
        code = getattr(error, "errno", None) or 0
        reason = os.strerror(code).lower() if code > 0 else "no such host"
        raise Failure(
            f"cannot listen on {join_host(host, port)}: {reason}; choose another --host or --port"
        ) from error


class _Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            App(runtime),
            interface="asgi3",
            lifespan="on",
            ws="none",
            proxy_headers=False,  # it would replace the peer that `trusted_proxies` judges
            server_header=False,
            access_log=False,
            log_config=None,
            timeout_keep_alive=75,  # outlasts a proxy's idle connections
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._runtime, self._ready = runtime, ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        await super().startup(sockets)
        if self.started:
            self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.begin_shutdown()
        # A thread that is stuck on a frozen store cannot be ended, and the store survives a crash.
        last_resort = threading.Timer(2 * _GRACE_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """As uvicorn's own, but a stop that was asked for ends with status 0."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        yield
