"""Starting and stopping a home's server."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from picledger import __version__
from picledger.client import watchers
from picledger.config import home, instance, restart
from picledger.config.instance import Record
from picledger.config.restart import RestartPlan
from picledger.config.settings import ENV_PREFIX, Settings
from picledger.errors import Failure
from picledger.platform import processes
from picledger.storage.errors import disk_errors

# `-P` keeps a folder named `picledger` in the working directory from shadowing ours.
COMMAND = (sys.executable, "-P", "-m", "picledger")

_START_SECONDS = 300  # a migration of a large ledger is part of a start
_STOP_SECONDS = 80  # the server waits a minute for model calls
_SLOW_STOP_SECONDS = 2
_POLL_SECONDS = 0.03


def log_path(folder: Path) -> Path:
    return folder / "server.log"


def ensure_running(settings: Settings) -> str:
    """Return the address of this home's server, which is started on its last port if none runs.

    A crashed server that a watcher is about to bring back comes back with its own settings.
    """
    folder = settings.home
    home.require_own(folder)
    if (plan := find_crash(folder)) and not plan.missing_secrets() and watchers.find(folder):
        with restart_lock(folder):
            return start(folder, plan.flags(), plan.environment())
    return detach(settings, ["--port", str(instance.last_port(settings.home) or settings.port)])


def detach(settings: Settings, flags: Sequence[str]) -> str:
    """Start a server that outlives this process, unless one runs, and return its address."""
    home.require_own(settings.home)
    return start(settings.home, flags, os.environ)


def start(folder: Path, flags: Sequence[str], environment: Mapping[str, str]) -> str:
    """Start a server in the given environment, unless one runs, and return its address.

    A server that is stopping is waited for first.
    """
    if (record := instance.running(folder)) and record.url:
        if record.version != __version__:
            raise Failure(
                f"the server at {record.url} is not of this release ({__version__}); "
                "after an upgrade, run `picledger stop`, start it again, and restart your agents"
            )
        if restart.read(folder):
            return record.url
        _wait_for_end(folder, record)
    home.create(folder)
    with tempfile.TemporaryFile() as stderr:
        starter = processes.start_daemon(
            [*COMMAND, "serve", "--detached", *flags],
            env={**environment, f"{ENV_PREFIX}HOME": str(folder)},
            stderr=stderr,
        )
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            # The starter ends once our server answers, fails, or finds that another was quicker.
            ended = starter.poll() is not None
            record = instance.running(folder) if ended else None
            if record and record.url:
                return record.url
            if ended and record is None:
                stderr.seek(0)
                lines = stderr.read().decode(errors="replace").strip().splitlines()
                reason = lines[-1] if lines else "the server ended at once"
                raise Failure(reason.removeprefix("picledger: "))
            time.sleep(_POLL_SECONDS)
    raise Failure(f"the server did not start in time; see {log_path(folder)}")


def find_crash(folder: Path) -> RestartPlan | None:
    """Return how to restart this home's server, if it has ended without being told to."""
    if restart.read(folder) and not instance.running(folder):
        return restart.read(folder)  # again, since it may have stopped cleanly just now
    return None


@contextmanager
def restart_lock(folder: Path) -> Iterator[None]:
    """Let one process at a time deal with a crash."""
    with (
        disk_errors(f"lock the home {folder}"),
        FileLock(folder / "server.restart.lock", mode=0o600),
    ):
        yield


def stop(folder: Path, if_slow: Callable[[], None] = lambda: None) -> Record | None:
    """End this home's server and wait for it. Returns None if none was running.

    One that has just crashed is kept from coming back.
    """
    home.require_own(folder)
    if restart.read(folder):
        with restart_lock(folder):
            if find_crash(folder):
                restart.forget(folder)
    record = instance.running(folder)
    if record is None:
        return None
    try:
        instance.request_stop(folder, record)
    except OSError as error:
        raise Failure(f"cannot stop the server (pid {record.pid}): {error.strerror}") from error
    if not _has_ended(folder, record, _SLOW_STOP_SECONDS):
        if_slow()
        _wait_for_end(folder, record)
    if (plan := restart.read(folder)) and (plan.pid == record.pid or not record.url):
        restart.forget(folder)  # it ended before it could do so itself
    return record


def _wait_for_end(folder: Path, record: Record) -> None:
    if not _has_ended(folder, record, _STOP_SECONDS):
        raise Failure(f"the server (pid {record.pid}) has not ended after {_STOP_SECONDS} s")


def _has_ended(folder: Path, record: Record, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while (still := instance.running(folder)) and still.pid == record.pid:
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
