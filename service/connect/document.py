"""One configuration file in memory, with edits that can be undone in a later run."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import UNSET

from picledger.connect.formats import Keys, format_of, lookup
from picledger.connect.records import Change, FileRecord, Splice
from picledger.errors import Failure
from picledger.storage import platform
from picledger.storage.errors import disk_errors
from picledger.storage.files import digest

PRIVATE = 0o600

_BOM = "\ufeff"


class Document:
    """A file's text and values, with a log of its edits. Only `saving` writes it to disk.

    Its methods raise `Failure` for a file that they cannot parse or edit.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._format = path, format_of(path)
        self.stored: bytes | None = None
        self.stored_mode: int | None = None
        with disk_errors(f"read {path}"), suppress(FileNotFoundError):
            self.stored, self.stored_mode = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
        with self._parsing():
            text = (self.stored or b"").decode()
            self._bom = _BOM if text.startswith(_BOM) else ""
            self._newline = "\r\n" if 0 < text.count("\n") == text.count("\r\n") else "\n"
            self._text = text.removeprefix(_BOM).replace(self._newline, "\n")
            self.values = self.stored_values = self._format.parse(self._text)
        self.changes: list[Change] = []
        self.secrets: set[Keys] = set()
        self.is_new = self.stored is None
        """Whether the file exists only to hold our edits."""
        self._open_mode = PRIVATE if self.stored_mode is None else self.stored_mode
        self.made_folders = [str(up) for up in path.resolve().parents if not up.exists()]
        self._splices: list[Splice] = []

    def content(self) -> bytes | None:
        """Return the bytes to save, or None if there should be no file."""
        if self.is_new and "".join(self._text.split()) in ("", "{}"):
            return None
        return (self._bom + self._text.replace("\n", self._newline)).encode()

    def mode(self) -> int:
        """Return the permissions to save it with, which are private if it holds our secret."""
        if not self.secrets:
            return self._open_mode
        return PRIVATE if platform.is_open_to_others(self.path) else self.stored_mode or PRIVATE

    def get(self, *keys: str | int) -> Any:
        return lookup(self.values, keys)

    def put(self, keys: Keys, value: object, *, secret: bool = False) -> None:
        if secret:
            self.secrets.add(keys)
        if (old := lookup(self.values, keys, UNSET)) != value:
            self._note_missing_parents(keys)
            self.changes.append(Change(keys, old, value))
            self._edit(keys, value)

    def put_default(self, keys: Keys, value: object) -> None:
        if self.get(*keys) is None:
            self.put(keys, value)

    def remove(self, keys: Keys) -> None:
        if (old := lookup(self.values, keys, UNSET)) is not UNSET:
            self.changes.append(Change(keys, old))
            self._edit(keys, UNSET)

    def add_item(self, keys: Keys, item: str) -> None:
        self.put_default(keys, [])
        if not isinstance(items := self.get(*keys), list):
            raise self._refusal(f"{dotted(keys)} is not a list")
        if item not in items:
            self.changes.append(Change(keys, new=item, is_item=True))
            self._edit((*keys, len(items)), item)

    def record(self) -> FileRecord:
        return FileRecord(
            path=str(self.path),
            digest=digest(self._text.encode()),
            splices=self._splices,
            changes=self.changes,
            is_new=self.is_new,
            wider_mode=None if self.mode() == self._open_mode else self._open_mode,
            made_folders=self.made_folders,
        )

    def undo(self, record: FileRecord, owned: Keys | None = None) -> None:
        """Take back the recorded edits, but keep what others have changed since.

        If we made the object at `owned`, it goes even if they have changed it.
        """
        is_untouched = digest(self._text.encode()) == record.digest
        if is_untouched:
            for start, end, old in reversed(record.splices):
                self._set_text(self._text[:start] + old + self._text[end:])
        for change in reversed(record.changes):
            if change.made_container or not is_untouched:
                self._revert(change, is_owned=change.keys == owned)
        # Someone who has edited it since may rely on its being private.
        if is_untouched and record.wider_mode:
            self._open_mode = record.wider_mode
        self.is_new |= record.is_new
        self.made_folders, self._splices = record.made_folders, []
        self.changes = [c for c in record.changes if c.made_container and self.get(*c.keys)]

    def _revert(self, change: Change, *, is_owned: bool) -> None:
        keys, now = change.keys, lookup(self.values, change.keys, UNSET)
        if change.is_item:
            if isinstance(now, list) and change.new in now:
                self._edit((*keys, now.index(change.new)), UNSET)
        elif now is UNSET:
            if change.new is UNSET and isinstance(self.get(*keys[:-1]), dict):
                self._edit(keys, change.old)
        elif now == change.new or (is_owned and change.made_container):
            self._edit(keys, change.old)

    def _note_missing_parents(self, keys: Keys) -> None:
        for parent in (keys[:depth] for depth in range(1, len(keys))):
            found = lookup(self.values, parent, UNSET)
            if found is UNSET:
                self.changes.append(Change(parent, new={}))
            elif found is None:
                self.put(parent, {})
            elif not isinstance(found, dict):
                raise self._refusal(f"{dotted(parent)} is not an object")

    def _edit(self, keys: Keys, value: object) -> None:
        old, editor = self._text, self._format
        with self._parsing():
            new = editor.remove(old, keys) if value is UNSET else editor.put(old, keys, value)
            self._set_text(new)
        start = len(os.path.commonprefix([old, new]))  # noqa: RUF071
        same_end = len(os.path.commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
        self._splices.append(Splice(start, len(new) - same_end, old[start : len(old) - same_end]))

    def _set_text(self, text: str) -> None:
        self._text, self.values = text, self._format.parse(text)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise self._refusal("it is not UTF-8 text") from error
        except (ValueError, RecursionError) as error:
            raise self._refusal(str(error)) from error

    def _refusal(self, reason: str) -> Failure:
        return Failure(f"cannot parse {self.path}, so it was left alone: {reason}")


class Documents(dict[Path, Document]):
    """The documents of one client, by path. Each file is read when it is first asked for."""

    def __missing__(self, path: Path) -> Document:
        self[path] = Document(path)
        return self[path]


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
