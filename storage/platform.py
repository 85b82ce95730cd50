"""What differs between Linux, macOS and Windows. No other module asks which one it is on."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import ctypes

    _BELOW_NORMAL_PRIORITY = 0x4000
    _THIS_PROCESS = ctypes.c_void_p(-1)

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
    HANG_UP_SIGNALS = ()  # closing a console sends SIGBREAK
    # A hidden console, not none: a child of a process without one would open a window.
    DETACHED: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    }
else:
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
    """The signals that ask a process to end."""
    HANG_UP_SIGNALS = (signal.SIGHUP,)
    """Those that say that its terminal has closed."""
    DETACHED: dict[str, Any] = {"start_new_session": True}
    """`Popen` options for a child that has no window, and ignores our terminal and its Ctrl-C."""


def lower_priority() -> None:
    """Let other processes go before this one."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(_THIS_PROCESS, _BELOW_NORMAL_PRIORITY)
    else:
        os.nice(5)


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
