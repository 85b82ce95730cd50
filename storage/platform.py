"""What differs between Linux, macOS and Windows. No other module asks which one it is on."""

import errno
import glob
import importlib.util
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio

if sys.platform == "win32":
    import ctypes
    import msvcrt

    import pywintypes
    import win32api
    import win32process
    import win32security
else:
    import fcntl
    import resource

T = TypeVar("T")

# Processes

if sys.platform == "win32":
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
    HANG_UP_SIGNALS = ()  # closing a console sends SIGBREAK
    # A hidden console, not none: the child of a process without one would open a window.
    DETACHED: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    }
else:
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
    """The signals that ask a process to end."""
    HANG_UP_SIGNALS = (signal.SIGHUP,)
    """The signals that say that a process's terminal has closed."""
    DETACHED: dict[str, Any] = {"start_new_session": True}
    """`Popen` options for a child that has no window, and ignores our terminal and its Ctrl-C."""

SIGTERM_IS_GRACEFUL = sys.platform != "win32"
"""Whether another process can handle a SIGTERM that we send. Windows ends it on the spot."""
PROGRAM_SUFFIX = ".exe" if sys.platform == "win32" else ""

_DAEMON_PARENT = (
    "import subprocess as s, sys; s.Popen(sys.argv[1:], stdout=s.PIPE).stdout.readline()"
)


def start_daemon(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that outlives this one, even if an MCP client ends all our descendants.

    Returns its parent, which ends as soon as the daemon prints a line, or ends.
    """
    parent = [sys.executable, "-I", "-S", "-c", _DAEMON_PARENT, *command]
    options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    if sys.platform == "win32":
        flags = DETACHED["creationflags"] | subprocess.CREATE_BREAKAWAY_FROM_JOB
        with suppress(PermissionError):  # we are in a job object that lets no process leave
            return subprocess.Popen(parent, creationflags=flags, **options)
    return subprocess.Popen(parent, **DETACHED, **options)


def lower_priority() -> None:
    """Let other processes go before this one."""
    if sys.platform == "win32":
        priority = win32process.BELOW_NORMAL_PRIORITY_CLASS
        win32process.SetPriorityClass(win32api.GetCurrentProcess(), priority)
    else:
        os.nice(5)


def raise_open_file_limit() -> None:
    """macOS allows 256 files and sockets by default. Windows has no such limit."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (65_536, 10_240):  # macOS refuses more than the second
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < allowed:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                return


@contextmanager
def memory_limit(most_bytes: int) -> Iterator[None]:
    """Make allocations past this total fail. Only Linux counts large ones toward a limit."""
    if sys.platform == "linux":
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > most_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, hard))
        yield
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
    else:
        yield


def new_server_loop() -> "asyncio.AbstractEventLoop":
    if sys.platform == "win32":
        import asyncio

        class Proactor(asyncio.IocpProactor):
            def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
                return asyncio.ensure_future(self._accept_next(listener))

            async def _accept_next(self, listener: socket.socket) -> Any:
                """asyncio would close the listener at the first error, such as a client's reset."""
                while True:
                    try:
                        return await super().accept(listener)
                    except OSError as error:
                        if listener.fileno() < 0:
                            raise
                        await asyncio.sleep(0 if is_hang_up(error) else 0.1)

        def is_hang_up(error: object) -> bool:
            codes = (59, 64, 10057)  # ERROR_UNEXP_NET_ERR, ERROR_NETNAME_DELETED, WSAENOTCONN
            return isinstance(error, ConnectionError) or getattr(error, "winerror", 0) in codes

        def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            if not is_hang_up(context.get("exception")):
                loop.default_exception_handler(context)

        loop = asyncio.ProactorEventLoop(Proactor())
        loop.set_exception_handler(report)
    else:
        import uvloop

        loop = uvloop.new_event_loop()
    return loop


@contextmanager
def bundled_libmagic() -> Iterator[str]:
    """Inside, `import magic` loads the library from our wheels. Yields its database's path."""
    environment = os.environ.copy()
    try:
        if sys.platform == "win32":
            # It would prefer a DLL in the working folder or on PATH, and libmagic cannot open a
            # path that is not ASCII.
            package = importlib.util.find_spec("magic")
            assert package
            assert package.origin
            os.environ["PATH"] = ""
            with chdir(Path(package.origin).parent):
                yield "magic.mgc"
        else:
            import pylibmagic  # edits the library search path

            yield str(pylibmagic.data / "magic.mgc")
    finally:
        os.environ.clear()
        os.environ.update(environment)


# The desktop and the terminal


def has_desktop() -> bool:
    """Whether the person can see a window. Never under SSH, where the screen is someone else's."""
    if any(map(os.environ.get, ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"))):
        return False
    return sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))
    )


def desktop_config_folder() -> Path:
    """Where desktop applications keep a user's settings, each in a folder of its own."""
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def font_folders() -> list[Path]:
    """Where the system's fonts and the user's own are installed."""
    if sys.platform == "win32":
        folders = ["$SYSTEMROOT/Fonts", "~/AppData/Local/Microsoft/Windows/Fonts"]
    elif sys.platform == "darwin":
        folders = ["/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"]
    else:
        folders = ["/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"]
    # `Path.expanduser` raises where there is no home.
    return [Path(os.path.expanduser(os.path.expandvars(name))) for name in folders]  # noqa: PTH111


def is_terminal(descriptor: int) -> bool:
    answer = os.isatty(descriptor)
    if sys.platform == "win32" and answer:  # there, NUL counts as one too
        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.c_ulong()
        answer = bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)))
    return answer


# Files

if sys.platform == "win32":
    READ_FLAGS = 0
    IN_USE: tuple[type[OSError], ...] = (PermissionError,)
    SUBFOLDER_MODE = 0o777  # it inherits its parent's access list
else:
    READ_FLAGS = os.O_NONBLOCK | os.O_NOFOLLOW
    """For `os.open`: never wait for a pipe, nor follow a link that was swapped in after a check."""
    IN_USE: tuple[type[OSError], ...] = ()
    """What is raised on replacing or deleting an open file, or opening one that is being moved."""
    SUBFOLDER_MODE = 0o700
    """Makes a folder private, inside one that is."""


def retry_while_in_use(action: Callable[[], T]) -> T:
    """Call `action`, for up to two seconds. Readers and virus scanners hold a file only briefly."""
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
    """The uid of its owner, if that is not this user. On Windows, access lists decide instead."""
    if sys.platform != "win32" and (owner := path.stat().st_uid) != os.geteuid():
        return owner
    return None


def is_open_to_others(path: Path) -> bool:
    """Whether it exists, and its mode or its access list lets in another user."""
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


if sys.platform == "win32":
    _ACCESS_LIST = win32security.DACL_SECURITY_INFORMATION

    def _own_accounts() -> tuple[str, ...]:
        """This user, a file's owner, the system and the administrators, who can take any file."""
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


# Paths

DEVICE_NAME = r"(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[0-9¹²³]) *(?:\.|$)"
"""Matches the start of a file name that Windows takes for a device, in any letter case."""
_SPECIAL_PATHS = {
    "a device path": rf"^\\\\[?.]\\|\\{DEVICE_NAME}[^\\]*$",
    "a network path": r"^\\\\",
    "an alternate data stream": r"^.:.*:",
}


def absolute(path: Path) -> Path:
    """The path as the system will read it, found without touching any file."""
    # Windows drops `..`, and a name's last dots and spaces, before it follows links.
    return Path(os.path.abspath(path)) if sys.platform == "win32" else path.absolute()  # noqa: PTH100


def special_kind(path: Path) -> str | None:
    """What an `absolute` path is, if it is no plain local one and must not even be looked up.

    Looking up a network path sends the user's credentials to the host that it names.
    """
    kinds = _SPECIAL_PATHS if sys.platform == "win32" else {}
    return next((kind for kind in kinds if re.search(kinds[kind], str(path), re.IGNORECASE)), None)


def expand_wildcards(argument: str) -> list[str]:
    """The files that a command's argument names. Shells on Windows leave that to the program."""
    if sys.platform == "win32" and re.search(r"[*?]", argument):
        with suppress(ValueError, RuntimeError):
            pattern = Path(argument.replace("[", "[[]")).expanduser()
            if not special_kind(absolute(pattern)):
                return sorted(glob.glob(str(pattern))) or [argument]  # noqa: PTH207
    return [argument]


def may_be_in_wsl(distribution: str) -> bool:
    """Whether this is that WSL distribution, as far as we know: some clients drop the variable."""
    own = os.environ.get("WSL_DISTRO_NAME", distribution)
    return sys.platform == "linux" and own.lower() == distribution.lower()


def drive_folder(letter: str) -> Path | None:
    """Where a Windows drive is: under WSL, where it is mounted. None if it is nowhere here."""
    if sys.platform == "win32":
        folder = Path(f"{letter.upper()}:\\")
    else:
        folder = Path("/mnt", letter.lower())
        # Such as `C:\134 /mnt/c drvfs rw` and `drvfs /c 9p rw,aname=drvfs;path=C:\;uid=0`.
        drive = rf"{letter}:(?:\\134|\\)?"
        mount = rf"^(?:{drive} |(?=.*\bpath={drive}[;,])\S+ )(\S+)"
        with suppress(OSError):
            table = os.fsdecode(Path("/proc/mounts").read_bytes())
            if found := re.search(mount, table, re.IGNORECASE | re.MULTILINE):
                folder = Path(found[1].replace("\\040", " "))
    return folder if sys.platform == "win32" or os.path.isdir(folder) else None  # noqa: PTH112
