"""How each operating system reads a path."""

import glob
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

DEVICE_NAME = r"(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[0-9¹²³]) *(?:\.|$)"
"""A pattern for the start of a file name that Windows takes for a device, in any letter case."""
_SPECIAL_PATHS = {
    "a device path": rf"^\\\\[?.]\\|\\{DEVICE_NAME}[^\\]*$",
    "a network path": r"^\\\\",
    "an alternate data stream": r"^.:.*:",
}
_SYSTEM_FOLDER = re.compile(
    r"""(/private)?(
        (/(bin|sbin|boot|dev|etc|lib\w*|proc|snap|sys|System|Library|Applications)
         | /usr(/local)?/(bin|sbin|etc|include|lib\w*|share)
         | /var/(cache|db|log|spool))(/.*)?
        | /(home|Users|media|mnt|Volumes|opt|run|srv|usr|usr/local|var|var/lib) | )""",
    re.VERBOSE,
)
_WINDOWS_FOLDERS = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMDATA")


def may_be_project(folder: Path) -> bool:
    """Return whether a resolved folder is not the root, a system folder, the home or above it."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    if folder == folder.parent or home.is_relative_to(folder):
        return False
    if sys.platform == "win32":
        named = filter(None, map(os.environ.get, _WINDOWS_FOLDERS))
        system = [*map(Path, named), home / "AppData"]
        is_temporary = folder.is_relative_to(home / "AppData/Local/Temp")
        return is_temporary or not any(map(folder.is_relative_to, system))
    return not _SYSTEM_FOLDER.fullmatch(str(folder))


def absolute(path: Path) -> Path:
    """Return the absolute path as the system will read it, without touching any file."""
    # Windows drops `..`, and a name's last dots and spaces, before it follows links.
    return Path(os.path.abspath(path)) if sys.platform == "win32" else path.absolute()  # noqa: PTH100


def special_kind(path: Path) -> str | None:
    """Name the kind of an `absolute` path that must not even be looked up, or return None.

    Looking up a network path sends the user's credentials to the host that it names.
    """
    kinds = _SPECIAL_PATHS if sys.platform == "win32" else {}
    return next((kind for kind in kinds if re.search(kinds[kind], str(path), re.IGNORECASE)), None)


def expand_wildcards(argument: str) -> list[str]:
    """Return the files that an argument names. Shells on Windows leave wildcards to the program."""
    if sys.platform == "win32" and re.search(r"[*?]", argument):
        with suppress(ValueError, RuntimeError):
            pattern = Path(argument.replace("[", "[[]")).expanduser()
            if not special_kind(absolute(pattern)):
                return sorted(glob.glob(str(pattern))) or [argument]  # noqa: PTH207
    return [argument]


def may_be_in_wsl(distribution: str) -> bool:
    """Return whether this may be that WSL distribution. Some clients drop the name's variable."""
    own = os.environ.get("WSL_DISTRO_NAME", distribution)
    return sys.platform == "linux" and own.lower() == distribution.lower()


def drive_folder(letter: str) -> Path | None:
    """Return a Windows drive's root, or its mount point under WSL, or None if it has neither."""
    if sys.platform == "win32":
        folder = Path(f"{letter.upper()}:\\")
    else:
        folder = Path("/mnt", letter.lower())
        # Mounts look like `C:\134 /mnt/c drvfs rw` and `drvfs /c 9p rw,aname=drvfs;path=C:\;uid=0`.
        drive = rf"{letter}:(?:\\134|\\)?"
        mount = rf"^(?:{drive} |(?=.*\bpath={drive}[;,])\S+ )(\S+)"
        with suppress(OSError):
            table = os.fsdecode(Path("/proc/mounts").read_bytes())
            if found := re.search(mount, table, re.IGNORECASE | re.MULTILINE):
                folder = Path(found[1].replace("\\040", " "))
    return folder if sys.platform == "win32" or os.path.isdir(folder) else None  # noqa: PTH112
