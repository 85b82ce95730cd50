"""Writing images into a folder on the client's machine."""

import itertools
from pathlib import Path

from picledger.config import values
from picledger.errors import Failure, PathNotAllowed, quoted
from picledger.images.names import file_name
from picledger.images.sources.roots import is_resolved, require_plain
from picledger.platform import paths


def folder_inside(base: Path, given: str | None) -> Path:
    """Return the folder `given`, made if need be. Raises `PathNotAllowed` if it leaves `base`."""
    base = base.resolve()
    outside = PathNotAllowed(
        f"{quoted(given)} is outside {base}, where images are saved", field="dir"
    )
    try:
        values.require_local(given or "")
        wanted = paths.absolute(base / Path((given or "").strip()).expanduser())
        require_plain(wanted, given or "", [base])
        folder = wanted.resolve()
        if not (folder.is_relative_to(base) and is_resolved(folder)):
            raise outside
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise Failure(f"cannot make the folder {quoted(given)}: {_reason(error)}") from error
    return folder


def write_new(folder: Path, name: str | None, media_type: str, data: bytes) -> Path:
    """Write an image under a name like `name`, with a number added if that is taken."""
    path = first = folder / file_name(name, media_type)
    numbers = itertools.count(2)
    while not create(path, data):
        path = first.with_stem(f"{first.stem}-{next(numbers)}")
    return path


def create(path: Path, data: bytes) -> bool:
    """Write a new file, whole or not at all. Return False if even a dead link has that name."""
    is_ours = False
    try:
        with path.open("xb") as file:
            is_ours = True
            file.write(data)
    except OSError as error:
        if is_ours:
            path.unlink()
        elif isinstance(error, FileExistsError) or path.is_dir():
            return False
        raise Failure(f"cannot write {path}: {_reason(error)}") from error
    return True


def _reason(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
