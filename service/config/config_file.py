"""Reading and editing `config.toml`, keeping its comments and order."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from picledger.config import home as homes
from picledger.errors import Failure
from picledger.storage import durable
from picledger.storage.errors import disk_errors

if TYPE_CHECKING:
    from tomlkit import TOMLDocument


def path(home: Path) -> Path:
    return home / "config.toml"


def read(home: Path) -> dict[str, object]:
    """Return the values in a home's file, if it has one. Raises `Failure` if it is unreadable."""
    with suppress(OSError):
        if not path(home).exists():  # most homes have none, and need not import the parser
            return {}
    return parse(home).unwrap()


def parse(home: Path) -> "TOMLDocument":
    import tomlkit.exceptions  # slow to import

    try:
        return tomlkit.parse(durable.read(path(home)).decode("utf-8-sig").replace("\r\n", "\n"))
    except (FileNotFoundError, NotADirectoryError):
        return tomlkit.document()
    except OSError as error:
        raise Failure(f"cannot read {path(home)}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Failure(f"{path(home)} is not UTF-8 text; save it as UTF-8") from error
    except tomlkit.exceptions.TOMLKitError as error:
        raise Failure(
            f"{path(home)} is not valid TOML (text needs quotes, and a path with backslashes "
            f"single ones): {error}"
        ) from error


def update(home: Path, changes: Mapping[str, object]) -> None:
    """Save these values in a home's file. A value of None removes its setting."""
    homes.create(home)
    with homes.locked(home):
        document = parse(home)
        for name, value in changes.items():
            if value is None:
                document.pop(name, None)
            else:
                document[name] = value
        write(home, document)


def write(home: Path, document: "TOMLDocument") -> None:
    with disk_errors(f"write {path(home)}"):
        durable.replace(path(home).resolve(), document.as_string().encode())
