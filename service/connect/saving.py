"""Writing several files, so that either all of them change or none."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from picledger.connect.document import PRIVATE, Document
from picledger.errors import Failure
from picledger.storage import durable
from picledger.storage.errors import disk_errors


class Version(NamedTuple):
    content: bytes | None
    """The file's bytes, or None if there is no file."""
    mode: int | None = None
    """The file's permissions, or None to make it private."""


class Write(NamedTuple):
    path: Path
    old: Version
    new: Version

    @classmethod
    def of(cls, document: Document) -> Self:
        old, content = Version(document.stored, document.stored_mode), document.content()
        if content is None:
            return cls(document.path, old, Version(None))
        if document.values == document.stored_values and document.stored is not None:
            content = document.stored  # the values are the same, so the layout stays
        return cls(document.path, old, Version(content, document.mode()))


def apply(writes: Sequence[Write]) -> None:
    with ExitStack() as rollback:
        for path, old, new in writes:
            if old.content is not None and not os.access(path, os.W_OK):
                raise Failure(f"{path} is read-only, so nothing was changed")
            _store(path, new)
            rollback.callback(_store, path, old)
        rollback.pop_all()


def remove_empty_folders(folders: Sequence[str]) -> None:
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            Path(folder).rmdir()


def _store(path: Path, version: Version) -> None:
    """Write or delete a file. A symbolic link stays a link, and its target changes."""
    with disk_errors(f"write {path}"):
        target = path.resolve()
        if version.content is None:
            target.unlink(missing_ok=True)
            return
        durable.create_folder(target.parent)
        durable.replace(target, version.content)
        target.chmod(version.mode or PRIVATE)
