"""Reading, syncing and protecting files on Linux, macOS and Windows."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

if sys.platform == "win32":
    import pywintypes
    import win32api
    import win32security
else:
    import fcntl

T = TypeVar("T")

if sys.platform == "win32":
    READ_FLAGS = 0
    IN_USE: tuple[type[OSError], ...] = (PermissionError,)
    SUBFOLDER_MODE = 0o777  # it inherits its parent's access list
else:
    READ_FLAGS = os.O_NONBLOCK | os.O_NOFOLLOW
    """These flags keep `os.open` from waiting for a pipe, or following a swapped-in link."""
    IN_USE: tuple[type[OSError], ...] = ()
    """These are raised on replacing or deleting an open file, or opening one that is moving."""
    SUBFOLDER_MODE = 0o700
    """This mode makes a folder private, inside one that is."""


def retry_while_in_use(action: Callable[[], T]) -> T:
    """Call `action`, and retry for up to two seconds while its file is open elsewhere.

    Readers and virus scanners hold a file only briefly.
    """
    for pause in (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6):
        with suppress(*IN_USE):
            return action()
        time.sleep(pause)
    return action()


def read_cached(descriptor: int, start: int, stop: int) -> bytes:
    """Read a range that the system has in memory. Raises `BlockingIOError` if it has not.

    Only Linux can tell, and not on every file system. Elsewhere the error is `EOPNOTSUPP`.
    """
    if sys.platform == "linux" and hasattr(os, "RWF_NOWAIT"):
        # Only the last byte is tested: reading all of it with `preadv` would need a second copy.
        os.preadv(descriptor, [bytearray(1)], stop - 1, os.RWF_NOWAIT)
        return os.pread(descriptor, stop - start, start)
    raise OSError(errno.EOPNOTSUPP, "this system cannot tell what it has cached")


def sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        with suppress(OSError):  # network file systems lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_path(path: Path) -> None:
    """Make a file's content, or the renames in a folder, durable."""
    flags, is_optional = os.O_RDONLY, False
    if sys.platform == "win32":
        # It syncs only what is open for writing. Some file systems refuse that for a folder.
        obtain_folder = 0x2000  # the C runtime's _O_OBTAIN_DIR
        flags, is_optional = os.O_WRONLY | obtain_folder, path.is_dir()
    with suppress(OSError) if is_optional else nullcontext():
        descriptor = os.open(path, flags)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def other_owner(path: Path) -> int | None:
    """Return the uid of a path's owner, or None if that is this user.

    On Windows it is always None, since access lists decide there.
    """
    if sys.platform != "win32" and (owner := path.stat().st_uid) != os.geteuid():
        return owner
    return None


def is_open_to_others(path: Path) -> bool:
    """Return whether a path exists, and its mode or its access list lets in another user."""
    with suppress(OSError):
        if sys.platform == "win32":
            with _as_os_error():
                facts = win32security.GetFileSecurity(str(path), _ACCESS_LIST)
            rules, own = facts.GetSecurityDescriptorDacl(), _own_accounts()
            return rules is None or any(
                win32security.ConvertSidToStringSid(rules.GetAce(at)[-1]) not in own
                for at in range(rules.GetAceCount())
            )
        return bool(path.stat().st_mode & 0o077)
    return False


def make_private(path: Path) -> None:
    """Shut other users out of a file or a folder, unless they are already. Raises `OSError`."""
    if not is_open_to_others(path):
        return
    if sys.platform == "win32":
        inherit = "OICI" if path.is_dir() else ""
        text = "D:" + "".join(f"(A;{inherit};FA;;;{account})" for account in _own_accounts())
        facts = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(text, 1)
        parts = _ACCESS_LIST | win32security.PROTECTED_DACL_SECURITY_INFORMATION
        kind, rules = win32security.SE_FILE_OBJECT, facts.GetSecurityDescriptorDacl()
        with _as_os_error(ignored=(1, 50)):  # the file system has no access lists
            win32security.SetNamedSecurityInfo(str(path), kind, parts, None, None, rules, None)
    else:
        path.chmod(path.stat().st_mode & 0o700)


def protect_new_file(path: Path) -> None:
    """Do on Windows what the mode 0600 does elsewhere. There a file is as open as its folder."""
    if sys.platform == "win32":
        with suppress(OSError):  # a memory card or a network share may decide that itself
            make_private(path)


if sys.platform == "win32":
    _ACCESS_LIST = win32security.DACL_SECURITY_INFORMATION

    def _own_accounts() -> tuple[str, ...]:
        """Return the SIDs of this user, a file's owner, the system and the administrators."""
        process = win32api.GetCurrentProcess()
        token = win32security.OpenProcessToken(process, win32security.TOKEN_QUERY)
        user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
        return win32security.ConvertSidToStringSid(user), "S-1-3-4", "S-1-5-18", "S-1-5-32-544"

    @contextmanager
    def _as_os_error(ignored: Sequence[int] = ()) -> Iterator[None]:
        try:
            yield
        except pywintypes.error as error:
            if error.winerror not in ignored:
                raise OSError(0, error.strerror, None, error.winerror) from error
