"""The desktop, its fonts and the terminal on each operating system."""

import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import ctypes
    import msvcrt


def is_under_ssh() -> bool:
    return any(map(os.environ.get, ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY")))


def is_in_container() -> bool:
    """Return whether Docker, Podman, systemd or Kubernetes says that this is a container."""
    has_file = any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))
    return has_file or any(map(os.environ.get, ("container", "KUBERNETES_SERVICE_HOST")))


def has_desktop() -> bool:
    """Return whether the person can see a window. Under SSH the screen is someone else's."""
    if is_under_ssh():
        return False
    return sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))
    )


def desktop_config_folder() -> Path:
    """Return the folder in which desktop applications keep a user's settings."""
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def font_folders() -> list[Path]:
    """Return the folders in which the system's fonts and the user's own are installed."""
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
    if sys.platform == "win32" and answer:  # `isatty` is true for NUL too
        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.c_ulong()
        answer = bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)))
    return answer
