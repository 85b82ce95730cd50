"""Whether a home's server is running, and where.

The server holds `server.lock` for as long as it lives. `server.json` is only trusted while that
lock is held, so a record that a crash left behind never names an unrelated process. Both are
touched under `home.locked`, so that a client that tests the lock is not taken for a server.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from picledger.config.home import locked
from picledger.errors import Failure
from picledger.platform import processes
from picledger.storage import durable
from picledger.storage.errors import disk_errors


class Record(msgspec.Struct, frozen=True):
    """What `server.json` says of the server that runs, or that ran last."""

    pid: int
    port: int | None = None
    """Where the server listens, or listened last."""
    url: str | None = None
    """The server's address, or None until it accepts connections."""
    version: str | None = None
    """The server's release, published with `url`."""


class AlreadyRunning(Failure):
    def __init__(self, home: Path, record: Record | None) -> None:
        where = f" (pid {record.pid}, {record.url or 'starting'})" if record else ""
        super().__init__(f"a server is already running for the home {home}{where}")


def running(home: Path) -> Record | None:
    """Return the record of this home's server, or None if none is running."""
    if not _record_path(home).exists():
        return None
    with locked(home):
        try:
            with _server_lock(home).acquire(blocking=False):
                return None
        except Timeout:
            return _read(home)


def last_port(home: Path) -> int | None:
    """Return the port that this home's server used last, which its links therefore hold."""
    record = _read(home)
    return record.port if record else None


def last_url(home: Path) -> str | None:
    """Return the address of this home's last server, which may have ended since."""
    record = _read(home)
    return record.url if record else None


@contextmanager
def claim(home: Path, pid: int) -> Iterator[Callable[[], bool]]:
    """Make this process the home's one server for the block. Raises `AlreadyRunning`.

    Yields a function that tells whether the lock file has been deleted since.
    """
    lock = _server_lock(home)
    with locked(home):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise AlreadyRunning(home, _read(home)) from None
        held = Path(lock.lock_file).stat()
        _stop_path(home).unlink(missing_ok=True)
        publish(home, Record(pid, last_port(home)))

    def is_lost() -> bool:
        try:
            return not os.path.samestat(held, Path(lock.lock_file).stat())
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    try:
        yield is_lost
    finally:
        with suppress(OSError):
            _stop_path(home).unlink()
        lock.release()


def publish(home: Path, record: Record) -> None:
    with disk_errors(f"write to the home {home}"):
        durable.replace(_record_path(home), msgspec.json.encode(record))


def request_stop(home: Path, record: Record) -> None:
    """Ask a running server to finish its requests and end. Raises `OSError`."""
    if processes.SIGTERM_IS_GRACEFUL:
        os.kill(record.pid, signal.SIGTERM)
    else:
        _stop_path(home).touch()


def is_stop_requested(home: Path) -> bool:
    """Return whether `request_stop` has left a file, as it does where there are no signals."""
    return os.path.exists(_stop_path(home))  # noqa: PTH110  (this one never raises)


def lock_path(home: Path) -> Path:
    return home / "server.lock"


def _read(home: Path) -> Record | None:
    try:
        return msgspec.json.decode(durable.read(_record_path(home)), type=Record)
    except (OSError, msgspec.DecodeError):
        return None


def _record_path(home: Path) -> Path:
    return home / "server.json"


def _stop_path(home: Path) -> Path:
    return home / "server.stop"


def _server_lock(home: Path) -> FileLock:
    return FileLock(lock_path(home), mode=0o600)
