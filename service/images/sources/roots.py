"""Which files a `path` source may name."""

import os
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from picledger.errors import PathNotAllowed, quoted
from picledger.platform import paths


@dataclass(frozen=True, slots=True)
class ReadableRoots:
    """A server may read inside `roots`, and never inside its own `home`."""

    roots: Sequence[Path]
    home: Path

    def require_inside(self, real: Path, given: str) -> None:
        if _is_inside(real, real_path(self.home)):
            raise PathNotAllowed(f"the path {quoted(given)} is inside picledger's own home")
        is_in_a_root = any(_is_inside(real, real_path(root)) for root in self.roots)
        if not (is_in_a_root and is_resolved(real)):
            roots = ", ".join(map(str, self.roots)) or "none"
            raise PathNotAllowed(
                f"the path {quoted(given)} is outside the server's roots ({roots}); "
                "send the image as data, or start the server with --root"
            )


def require_plain(path: Path, given: str, trusted: Sequence[Path]) -> None:
    """Refuse Windows's network paths, devices and data streams, without looking anything up.

    `path` comes from `paths.absolute`. A `trusted` folder may be on the network.
    """
    for folder in trusted:
        if path.is_relative_to(folder):
            path = Path("C:/", path.relative_to(folder))  # the rest is judged as a local path
            break
    if kind := paths.special_kind(path):
        remedy = "; copy the file, or add its folder to `roots`" if "network" in kind else ""
        raise PathNotAllowed(f"{quoted(given)} is {kind}, which is not opened{remedy}")


def real_path(path: Path) -> Path:
    """Return the path with links, junctions and short names resolved, as far as it exists."""
    return Path(os.path.realpath(path))


def is_resolved(real: Path) -> bool:
    """Return whether a result of `real_path` has no links left.

    Before Python 3.13 it stops at a loop of links, so `loop/../link/a` comes back as `link/a`.
    """
    return real_path(real) == real


def _is_inside(real: Path, folder: Path) -> bool:
    """Return whether a path is in a folder, also under a spelling that the file system accepts."""
    start = Path(*real.parts[: len(folder.parts)])
    if str(start) == str(folder):
        return True
    with suppress(OSError):
        return _folded(start) == _folded(folder) and start.samefile(folder)
    return False


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()
