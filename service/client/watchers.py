"""The running processes that would bring a home's server back after a crash.

Each holds a lock on a file of its own, so one that was killed is never counted.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from picledger.config.home import locked


class Watcher(NamedTuple):
    pid: int
    command: str
    """The program that `picledger run` started, or an empty text for `picledger mcp`."""


@contextmanager
def registered(home: Path, watcher: Watcher) -> Iterator[None]:
    name = f"{watcher.pid}-{quote(watcher.command[:20], safe='', errors='replace')}.lock"
    lock = FileLock(_folder(home) / name, mode=0o600)
    find(home)  # to delete the files of those that have ended
    with locked(home):
        _folder(home).mkdir(mode=0o700, exist_ok=True)
        with suppress(Timeout):  # a `run` inside a `run` has the same process id
            lock.acquire(blocking=False)
    try:
        yield
    finally:
        lock.release()


def find(home: Path) -> list[Watcher]:
    found = []
    for file in sorted(_folder(home).glob("[0-9]*-*.lock")):
        with locked(home):
            try:
                FileLock(file, mode=0o600).acquire(blocking=False).lock.release()
                file.unlink(missing_ok=True)
            except Timeout:
                pid, _, command = file.stem.partition("-")
                found.append(Watcher(int(pid), unquote(command)))
    return found


def _folder(home: Path) -> Path:
    return home / "server.watchers"
