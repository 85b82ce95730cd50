"""Creating the home folder, and keeping it private."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from picledger.errors import Failure
from picledger.storage import durable, platform
from picledger.storage.errors import disk_errors

_OUR_NAMES = (
    "config.toml",
    "connections",
    "home.lock",
    "images",
    "ledger.sqlite3",
    "server.",
    "token",
)


def create(home: Path) -> None:
    """Make sure that the home exists, belongs to this user, is private and can be written."""
    with disk_errors(f"create the home {home}"):
        durable.create_folder(home)
    require_own(home)
    if not os.access(home, os.W_OK | os.X_OK):
        raise Failure(f"the home {home} is not writable")
    with disk_errors(f"make the home {home} private"):
        # A folder that serves other purposes too keeps its mode, or its access list.
        is_shared = any(not path.name.startswith(_OUR_NAMES) for path in home.iterdir())
        if not is_shared:
            platform.make_private(home)


def require_own(home: Path) -> None:
    """Refuse another user's home, even to root, since its server could not read our files."""
    with disk_errors(f"read the home {home}"), suppress(FileNotFoundError):
        if (owner := platform.other_owner(home)) is not None:
            raise Failure(
                f"the home {home} belongs to another user (uid {owner}); run this as them"
            )


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Hold the lock under which all processes change the home's small files. Keep it brief."""
    with disk_errors(f"lock the home {home}"), FileLock(home / "home.lock", mode=0o600):
        yield
