"""What `connect` changed, kept in the home for `disconnect`. It holds no copy of any file."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Struct

from picledger.connect import command
from picledger.connect.formats import Keys
from picledger.storage.files import digest


class Change(Struct, frozen=True):
    """One edit of a value in a client's file. `UNSET` stands for a value that is absent."""

    keys: Keys
    old: Any = UNSET
    new: Any = UNSET
    is_item: bool = False
    """Whether `new` was added to the list at `keys`."""

    @property
    def made_container(self) -> bool:
        return self.old is UNSET and self.new in ({}, [])


class Splice(NamedTuple):
    """An edit is undone by putting `old` in the place of `text[start:end]`."""

    start: int
    end: int
    old: str


class FileRecord(Struct, frozen=True):
    path: str
    digest: str
    """The hash of the edited text. While it matches, `splices` restore the exact original."""
    splices: list[Splice]
    changes: list[Change]
    is_new: bool
    wider_mode: int | None
    """The file's earlier permissions, if `connect` made it private to hold a secret."""
    made_folders: list[str]


class ProxyRoute(Struct, frozen=True):
    """How a client was pointed at the proxy."""

    upstream: str
    provider_url: str
    variables: dict[str, str] = {}
    """The shell variables from which 0.2.0 took the provider's address. Now always empty."""


class ConnectionRecord(Struct, frozen=True):
    files: list[FileRecord] = []
    approve: bool = False
    route: ProxyRoute | None = None

    def changes(self) -> list[Change]:
        return [change for file in self.files for change in file.changes]


def folder(home: Path) -> Path:
    """Return the folder of the records. It stays when the last record is removed."""
    return home / "connections"


def path(home: Path, client_name: str, client_folder: Path) -> Path:
    """Return a record's path. A user may keep several folders for one client, and connect each."""
    folder_id = digest(os.fsencode(client_folder.resolve()))[:8]
    return folder(home) / f"{client_name}-{folder_id}.json"


def uses_own_proxy(home: Path, client_name: str) -> bool:
    """Return whether the client, in any of its folders, was pointed at this home's own proxy."""
    for record in filter(None, map(read, folder(home).glob(f"{client_name}-*.json"))):
        is_on_team = any(c.keys[-1] == command.URL and c.new is not UNSET for c in record.changes())
        if record.route and not is_on_team:
            return True
    return False


def encode(record: ConnectionRecord) -> bytes:
    """Encode a record with `json`, since msgspec cannot write a lone surrogate in a value."""
    return json.dumps(msgspec.to_builtins(record)).encode()


def read(file: Path) -> ConnectionRecord | None:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), ConnectionRecord)
    except (OSError, ValueError):
        return None
