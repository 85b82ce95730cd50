"""Running the application as the one server of a home."""

import asyncio
import errno
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import FrameType

import uvicorn

from picledger import __version__
from picledger.addresses import join_host, listening_address
from picledger.admin import health
from picledger.config import home, instance, restart, stores, tokens
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.http.app import App
from picledger.http.protocol import HttpProtocol
from picledger.links import format_base
from picledger.platform import event_loop, processes
from picledger.runtime import Runtime
from picledger.storage.tables import usage

log = logging.getLogger("picledger")

# A stop waits this long for model calls, and after that for any other request.
_MODEL_CALL_SECONDS = 60
_GRACE_SECONDS = 5
# These threads mostly wait for a disk or a bucket.
_THREADS = 32
# uvicorn ticks ten times a second.
_TICKS_PER_HOME_CHECK = 10


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve until told to stop. `announce` gets the address once it answers.

    Raises `Failure` or `StoreError` if it cannot start.
    """
    os.umask(0o077)
    processes.raise_open_file_limit()  # each stream and long-poll holds a socket or two
    processes.return_large_allocations()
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
            health.require_shared_token(store, settings)
        address, port = listener.getsockname()[:2]
        url = format_base("http", address, port)

        def ready() -> None:
            restart.save(settings.home, restart.describe(settings, port))
            roots = ", ".join(map(str, settings.roots)) or "none"
            log.info("picledger %s started; home: %s; roots: %s", __version__, settings.home, roots)
            instance.publish(settings.home, instance.Record(os.getpid(), port, url, __version__))
            announce(url)

        def must_end() -> bool:
            # Without its lock file, `stop` could no longer find this server, nor its port.
            return is_home_lost() or instance.is_stop_requested(settings.home)

        server = _Server(Runtime(settings, store), ready, must_end)
        with asyncio.Runner(loop_factory=event_loop.new_server_loop) as runner:
            runner.run(server.serve([listener]))
        if is_home_lost():
            lock = instance.lock_path(settings.home)
            raise Failure(f"the lock file {lock} was deleted, so the server has stopped")
        log.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, address = listening_address(host, port)
        return socket.create_server(
            address, family=family, backlog=2048, dualstack_ipv6=host == "::"
        )
    except (OSError, ValueError) as error:
        reason = "no such host"
        if isinstance(error, OSError) and not isinstance(error, socket.gaierror):
            said = str(error.strerror).partition(" (while attempting")[0].lower()
            reason = "address already in use" if error.errno == errno.EADDRINUSE else said
        raise Failure(
            f"cannot listen on {join_host(host, port)}: {reason}; choose another --host or --port"
        ) from error


class _Server(uvicorn.Server):
    def __init__(
        self, runtime: Runtime, ready: Callable[[], None], must_end: Callable[[], bool]
    ) -> None:
        app = App(runtime)
        config = uvicorn.Config(
            app,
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
        self._model_calls, self._is_hurried = app.model_calls, False
        self._runtime, self._ready, self._must_end = runtime, ready, must_end

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        await super().startup(sockets)
        if self.started:
            self._ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_HOME_CHECK == 0 and self._must_end():
            self.should_exit = True
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        folder = self._runtime.settings.home
        if (plan := restart.read(folder)) and plan.pid == os.getpid():
            restart.forget(folder)
        self._runtime.begin_shutdown()
        await self._finish_model_calls()
        # A thread that is stuck on a frozen store cannot be ended, and the store survives a crash.
        last_resort = threading.Timer(2 * _GRACE_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        await super().shutdown(sockets)

    async def _finish_model_calls(self) -> None:
        """Take no more requests, wait for running model calls, and cut off the late ones."""
        for server in self.servers:
            server.close()
        for connection in [*self.server_state.connections]:
            connection.shutdown()
        if count := len(self._model_calls):
            waiting = "waiting up to %d s for model calls (%d running); Ctrl-C cuts them off"
            log.info(waiting, _MODEL_CALL_SECONDS, count)
        deadline = time.monotonic() + _MODEL_CALL_SECONDS
        while self._model_calls and not self._is_hurried and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        self._model_calls.cut_off()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second Ctrl-C cuts model calls off. Only a third is uvicorn's, which ends at once."""
        if self.should_exit and sig == signal.SIGINT and not self._is_hurried:
            self._is_hurried = True
        else:
            super().handle_exit(sig, frame)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Handle stop signals as uvicorn does, but let the process end with status 0."""
        for number in processes.STOP_SIGNALS:
            signal.signal(number, self.handle_exit)
        yield
