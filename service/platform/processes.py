"""Starting, signalling and limiting processes on each operating system."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NoReturn

if sys.platform == "win32":
    import win32api
    import win32con
    import win32job
    import win32process
else:
    import resource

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

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_ALLOCATION_BYTES = 8 * 1024 * 1024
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


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Hand this process's terminal, signals and exit status to a command. Raises `OSError`.

    Windows cannot replace a process, so there this one waits, and leaves Ctrl-C to the command.
    """
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        program = shutil.which(command[0]) or command[0]  # npm's commands are `.cmd` files
        status = subprocess.call([program, *command[1:]], env=environment)
        sys.exit(status - 2**32 if status >= 2**31 else status)  # Python's status has a sign
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], [*command], environment)


def is_running(pid: int) -> bool:
    if sys.platform == "win32":
        with suppress(win32api.error):
            process = win32api.OpenProcess(win32con.PROCESS_QUERY_INFORMATION, False, pid)
            return bool(win32process.GetExitCodeProcess(process) == win32con.STILL_ACTIVE)
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def end_with_parent() -> None:
    """On Linux, have the kernel kill this process when its parent ends. See `tied_to_us`."""
    if sys.platform == "linux":
        import ctypes  # slow to import, and commands do not need it

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


@contextmanager
def tied_to_us(child_pid: int) -> Iterator[None]:
    """If this process dies inside the block, the child is killed, whatever code it is running.

    On Linux only the child can arrange that, by calling `end_with_parent`.
    """
    if sys.platform == "win32":
        job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
        with closing(job):  # Windows closes the handles of a process that dies
            rules = win32job.QueryInformationJobObject(job, kind)
            flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            rules["BasicLimitInformation"]["LimitFlags"] = flags
            win32job.SetInformationJobObject(job, kind, rules)
            with suppress(win32api.error):  # the child has ended already
                rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
                win32job.AssignProcessToJobObject(
                    job, win32api.OpenProcess(rights, False, child_pid)
                )
            yield
    elif sys.platform == "linux":
        yield
    else:
        with watched_by_shell(child_pid):
            yield


@contextmanager
def watched_by_shell(child_pid: int) -> Iterator[None]:
    """Run a shell that kills the child once its input closes, which happens if this process dies.

    A thread in the child could not do that while a decoder holds the interpreter's lock.
    """
    command = ["/bin/sh", "-c", f"read _; kill -9 {child_pid}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env={}, **DETACHED) as shell:
        try:
            yield
        finally:
            shell.kill()


def lower_priority() -> None:
    """Let other processes go before this one."""
    if sys.platform == "win32":
        priority = win32process.BELOW_NORMAL_PRIORITY_CLASS
        win32process.SetPriorityClass(win32api.GetCurrentProcess(), priority)
    else:
        os.nice(5)


def raise_open_file_limit() -> None:
    """Allow this process more open files and sockets, since macOS allows only 256 by default."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (65_536, 10_240):  # macOS refuses more than the second
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < allowed:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                return


def return_large_allocations() -> None:
    """Have glibc give large blocks back when they are freed.

    It would keep those of up to 32 MiB for each thread, so bodies that take turns would add up.
    """
    if sys.platform == "linux":
        import ctypes  # slow to import, and commands do not need it

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none, and needs none
            mallopt(_M_MMAP_THRESHOLD, _LARGE_ALLOCATION_BYTES)
            mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_ALLOCATION_BYTES)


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
