"""Reading `path` sources."""

import os
import re
import stat
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import url2pathname

from service import limits
from service.errors import InvalidRequest, PathNotAllowed, SourceUnavailable, quoted
from service.images.sources import size

_FILE_URL = re.compile(r"file:(?://(?:localhost)?)?(/.*)", re.IGNORECASE | re.DOTALL)
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
# A pipe must not block the opening, and a link swapped in after the check must not be followed.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)


@dataclass(frozen=True, slots=True)
class ReadableRoots:
    """Where a server may read: inside `roots`, and never inside its own `home`."""

    roots: Sequence[Path]
    home: Path

    def require_inside(self, real: Path, given: str) -> None:
        if real.is_relative_to(_real(self.home)):
            raise PathNotAllowed(f"the path {quoted(given)} is inside picledger's own home")
        if not any(real.is_relative_to(_real(root)) for root in self.roots):
            roots = ", ".join(map(str, self.roots)) or "none"
            raise PathNotAllowed(
                f"the path {quoted(given)} is outside the server's roots ({roots}); "
                "send the image as data, or start the server with --root"
            )


def read(given: str, cwd: str | None, readable: ReadableRoots | None) -> bytes:
    """The bytes of a regular file. No error reveals whether a file outside the roots exists."""
    first_root = readable.roots[0] if readable and readable.roots else None
    matches = locate(given, cwd or first_root)
    if readable:
        for match in matches:
            readable.require_inside(match, given)
    if len(matches) > 1:
        names = ", ".join(ascii(match.name) for match in matches)
        raise SourceUnavailable(f"the path {quoted(given)} could mean several files: {names}")
    try:
        if not stat.S_ISREG(matches[0].stat().st_mode):
            raise SourceUnavailable(f"the path {quoted(given)} is not a regular file")
        with os.fdopen(os.open(matches[0], _OPEN_FLAGS), "rb") as file:
            data = file.read(limits.IMAGE_BYTES + 1) or b""
    except OSError as error:
        foreign = os.name != "nt" and _WINDOWS_PATH.match(given)
        reason = "it is a Windows path, and this is not Windows" if foreign else error.strerror
        raise SourceUnavailable(f"cannot read the path {quoted(given)}: {reason}") from error
    size.require_allowed(len(data))
    return data


def locate(given: str, cwd: str | Path | None) -> list[Path]:
    """The real paths that `given` may mean: at least one, which need not exist."""
    file_url = _FILE_URL.fullmatch(given)
    name = url2pathname(file_url[1]) if file_url else given
    path = Path(os.path.expanduser(cwd or ""), os.path.expanduser(name)).absolute()  # noqa: PTH111
    if "\0" in str(path) or len(str(path)) > limits.PATH_CHARACTERS:
        raise InvalidRequest(f"{quoted(given)} cannot be a path")
    return sorted({_real(match) for match in _spellings(path) or [path]})


def _spellings(path: Path) -> list[Path]:
    """The existing paths that read like this one, such as with a narrow space for a plain one."""
    found = [Path(path.anchor)]
    for part in path.parts[1:]:
        found = [match for folder in found for match in _entries_like(folder, part)]
    return found


def _entries_like(folder: Path, name: str) -> list[Path]:
    if os.path.lexists(folder / name):
        return [folder / name]
    wanted = unicodedata.normalize("NFKC", name)
    with suppress(OSError):
        return [p for p in folder.iterdir() if unicodedata.normalize("NFKC", p.name) == wanted]
    return []


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
