"""Reading `path` sources."""

import os
import re
import stat
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from picledger import limits
from picledger.errors import InvalidRequest, PathNotAllowed, SourceUnavailable, quoted
from picledger.images.formats import require_allowed_size
from picledger.images.sources import pasted
from picledger.images.sources.roots import ReadableRoots, real_path, require_plain
from picledger.platform import paths
from picledger.storage import platform

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


class LocalFile(NamedTuple):
    path: Path
    """The path as it was meant: absolute, and with any links still in it."""
    data: bytes


class _Match(NamedTuple):
    reading: str
    path: Path
    real: Path


def read_file(
    given: str, cwd: str | None, readable: ReadableRoots | None, shares: Sequence[Path] = ()
) -> LocalFile:
    """Read the regular file that `given` means. No outcome reveals what is outside the roots.

    Without `readable` it may be any local file, or one on the network if it is inside `shares`.
    """
    if "\0" in given.rstrip("\0") + (cwd or "") or len(given) > limits.PATH_CHARACTERS:
        raise InvalidRequest(f"{quoted(given)} cannot be a path")
    try:
        match = _Search(given, cwd, readable, shares).best_match()
        if not stat.S_ISREG(match.real.stat().st_mode):
            raise SourceUnavailable(f"the path {quoted(given)} is not a regular file")
        with open(match.real, "rb", opener=_open_as_checked) as file:
            data = file.read(limits.IMAGE_BYTES + 1) or b""
    except OSError as error:
        reason = error.strerror
        raise SourceUnavailable(f"cannot read the path {quoted(given)}: {reason}") from error
    require_allowed_size(len(data))
    return LocalFile(match.path, data)


class _Search:
    """Tries the readings of one pasted path. One that is not allowed counts as absent."""

    def __init__(
        self, given: str, cwd: str | None, readable: ReadableRoots | None, shares: Sequence[Path]
    ) -> None:
        self._given, self._readable = given, readable
        self._trusted = [*readable.roots] if readable else [*shares]
        if not readable:
            with suppress(OSError):  # it may have been deleted
                self._trusted.append(Path.cwd())
        self._base = cwd or (readable.roots[0] if readable and readable.roots else "")
        self._refusal: PathNotAllowed | None = None

    def best_match(self) -> _Match:
        """Return the file that takes the fewest steps to find, or the likeliest absent one."""
        given = quoted(self._given)
        likeliest: _Match | Exception | None = None
        for readings in pasted.readings(self._given):
            self._refusal = None
            matches = [match for reading in readings for match in self._matches(reading)]
            found = {match.real: match for match in matches if os.path.lexists(match.real)}
            if len(found) > 1:
                names = ", ".join(sorted(ascii(str(match.path)) for match in found.values()))
                raise SourceUnavailable(f"the path {given} could mean several files: {names}")
            if found:
                return found.popitem()[1]
            # Text with quotes or markup left on reads as a relative path, so those come last.
            ranked = [match for match in matches if Path(match.reading).is_absolute()]
            likeliest = next(filter(None, [*ranked, self._refusal, likeliest, *matches]), None)
        if isinstance(likeliest, _Match) and _is_foreign(self._given, likeliest):
            reason = "it is a Windows path, and its drive or share is not mounted here"
            raise SourceUnavailable(f"cannot read the path {given}: {reason}")
        if isinstance(likeliest, _Match):
            return likeliest
        raise likeliest or InvalidRequest(f"{given} cannot be a path")

    def _matches(self, reading: str) -> list[_Match]:
        """Return the allowed paths that one reading may mean. They need not exist."""
        try:
            path = paths.absolute(Path(*map(os.path.expanduser, (self._base, reading))))
            require_plain(path, self._given, self._trusted)
            real = real_path(path)
            retyped = [] if os.path.lexists(real) else _spellings(real)
        except PathNotAllowed as refusal:
            self._refusal = refusal
            return []
        except ValueError:  # no file can have such a name
            return []
        matches = [_Match(reading, one, real_path(one)) for one in retyped]
        return [*filter(self._is_allowed, matches or [_Match(reading, path, real)])]

    def _is_allowed(self, match: _Match) -> bool:
        try:
            if self._readable:
                self._readable.require_inside(match.real, self._given)
        except PathNotAllowed as refusal:
            self._refusal = refusal
            return False
        return True


def _is_foreign(given: str, likeliest: _Match) -> bool:
    """Return whether `given` is a Windows path that no reading turns into one of this system."""
    return not Path(likeliest.reading).is_absolute() and any(
        _WINDOWS_PATH.match(reading) for group in pasted.readings(given) for reading in group
    )


def _spellings(path: Path) -> list[Path]:
    """Return the existing paths that look like this one, as with another kind of space."""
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


def _open_as_checked(path: str, flags: int) -> int:
    return os.open(path, flags | platform.READ_FLAGS)
