"""The home folder: its privacy and its token."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from service.config.settings import Settings
from service.errors import Failure
from storage import durable
from storage.errors import disk_errors

_OUR_NAMES = ("config.toml", "home.lock", "images", "ledger.sqlite3", "server.", "token")


def create(home: Path) -> None:
    """Make sure that the home exists, is ours, is private and can be written."""
    with disk_errors(f"create the home {home}"):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    require_own(home)
    if not os.access(home, os.W_OK | os.X_OK):
        raise Failure(f"the home {home} is not writable")
    with disk_errors(f"make the home {home} private"):
        # A folder that serves other purposes too keeps its mode; our files are private anyway.
        is_shared = any(not path.name.startswith(_OUR_NAMES) for path in home.iterdir())
        if home.stat().st_mode & 0o077 and not is_shared:
            home.chmod(0o700)


def require_own(home: Path) -> None:
    """Refuse another user's home, root included: its server could not read what we write."""
    with disk_errors(f"read the home {home}"), suppress(FileNotFoundError):
        if hasattr(os, "geteuid") and (owner := home.stat().st_uid) != os.geteuid():
            raise Failure(
                f"the home {home} belongs to another user (uid {owner}); run this as them"
            )


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Keep other processes from the home's small files, for a moment."""
    with disk_errors(f"lock the home {home}"), FileLock(home / "home.lock", mode=0o600):
        yield


def token_path(home: Path) -> Path:
    return home / "token"


def token(settings: Settings) -> str:
    """The configured token, or else the home's, which is made on first use."""
    if settings.token:
        return settings.token
    path = token_path(settings.home)
    with disk_errors(f"use {path}"):
        if not (found := _read_token(path)):
            create(settings.home)
            with locked(settings.home):
                if not (found := _read_token(path)):
                    found = secrets.token_hex(32)
                    durable.replace(path, f"{found}\n".encode())
    return found


def _read_token(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""
