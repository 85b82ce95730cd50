"""Running the application as the one server of a home."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import uvicorn

from service import __version__
from service.addresses import join_host
from service.admin import replicas
from service.config import home, instance, stores, tokens
from service.config.settings import Settings
from service.errors import Failure
from service.http.app import App
from service.http.protocol import HttpProtocol
from service.links import format_base
from service.runtime import Runtime
from storage.tables import usage

log = logging.getLogger("picledger")

# How long a stop waits for requests that are still running.
_GRACE_SECONDS = 5
# These threads mostly wait for a disk or a bucket.
_THREADS = 32
# The second is for macOS, which refuses more.
_OPEN_FILES = (65_536, 10_240)
# uvicorn ticks ten times a second.
_TICKS_PER_HOME_CHECK = 10


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve until told to stop. `announce` gets the address once it answers.

    Raises `Failure` or `StoreError` if it cannot start.
    """
    os.umask(0o077)
    _raise_open_file_limit()
    home.create(settings.home)
    with (
        instance.claim(settings.home, os.getpid()) as is_home_lost,
        _listen(settings.host, settings.port) as listener,
        stores.locate(settings) as store,
    ):
        store.prepare()
        tokens.load(settings)
        if store.ledger.read_sync(usage.max_bytes) != settings.max_storage:
            store.ledger.write_sync(usage.set_max_bytes, settings.max_storage)
        if settings.database_url:
            replicas.require_shared_token(store, settings)
        address, port = listener.getsockname()[:2]
        url = format_base("http", address, port)

        def ready() -> None:
            instance.publish(settings.home, instance.Record(os.getpid(), port, url))
            roots = ", ".join(map(str, settings.roots)) or "none"
            log.info("picledger %s started; home: %s; roots: %s", __version__, settings.home, roots)
            announce(url)

        _Server(Runtime(settings, store), ready, is_home_lost).run([listener])
        if is_home_lost():
            lock = instance.lock_path(settings.home)
            raise Failure(f"the lock file {lock} was deleted, so the server has stopped")
        log.info("stopped")


def _raise_open_file_limit() -> None:
    """Each stream and long-poll holds a socket or two, and macOS allows 256 by default."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in _OPEN_FILES:
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < allowed:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                return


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
    def __init__(
        self, runtime: Runtime, ready: Callable[[], None], is_home_lost: Callable[[], bool]
    ) -> None:
        config = uvicorn.Config(
            App(runtime),
            interface="asgi3",
            lifespan="on",
            http=HttpProtocol,
            ws="none",
            proxy_headers=False,  # it would replace the peer that `trusted_proxies` judges
            server_header=False,
            access_log=False,
            log_config=None,
            timeout_keep_alive=75,  # outlasts a proxy's idle connections
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._runtime, self._ready, self._is_home_lost = runtime, ready, is_home_lost

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        await super().startup(sockets)
        if self.started:
            self._ready()

    async def on_tick(self, counter: int) -> bool:
        """Exit if the lock is deleted. `stop` could no longer find this server, nor its port."""
        if counter % _TICKS_PER_HOME_CHECK == 0 and self._is_home_lost():
            return True
        return await super().on_tick(counter)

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
