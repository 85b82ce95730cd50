"""Writing files so that they are private, and whole after a power cut."""

import os
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

from picledger.storage import platform


def create_folder(path: Path) -> None:
    """Make a private folder, with its parents. One that exists stays as it is."""
    if not path.is_dir():
        path.mkdir(mode=platform.SUBFOLDER_MODE, parents=True, exist_ok=True)
        _try_to_make_private(path)


def write_new(path: Path, data: bytes) -> None:
    """Create and sync a file. A failure leaves none. On Windows it is as private as its folder."""
    file = open(path, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115
    try:
        with file:
            file.write(data)
            file.flush()
            platform.sync(file.fileno())
    except BaseException:
        path.unlink()
        raise


def replace(path: Path, data: bytes) -> None:
    """Give a file new, private content; a reader or a crash sees the old or the new, not a mix."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    write_new(temporary, data)
    try:
        _try_to_make_private(temporary)
        rename(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    platform.sync_path(path.parent)


def rename(source: Path, target: Path) -> None:
    """Move a file over another, once nobody has either open. Sync the folder afterwards."""
    try:
        platform.retry_while_in_use(partial(source.replace, target))
    except platform.IN_USE as error:
        reason = f"{target.name} is open in another program, or is read-only"
        raise PermissionError(error.errno, reason) from error


def read(path: Path) -> bytes:
    """Return the content of a file that another process may be replacing."""
    return platform.retry_while_in_use(path.read_bytes)


def _try_to_make_private(path: Path) -> None:
    with suppress(PermissionError):  # a memory card or a network share may decide that itself
        platform.make_private(path)
