"""Writing files so that they are private, and whole after a power cut."""

import os
import secrets
from pathlib import Path


def write_new(path: Path, data: bytes) -> None:
    """Create and sync a file that only its owner can read. A failure leaves no file."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise


def replace(path: Path, data: bytes) -> None:
    """Give a file new content; a reader or a crash sees the old or the new, never a mix."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    write_new(temporary, data)
    temporary.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make the renames in a folder durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
