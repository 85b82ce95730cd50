"""Opening a page for the person at this machine."""

import os
import subprocess
import sys

# In a process of its own, a browser can neither block us nor write to our standard output.
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
_TIMEOUT_SECONDS = 3


def open_page(url: str) -> bool:
    """Whether a browser took it. Never under SSH, where the screen is someone else's."""
    env = dict(os.environ)
    has_desktop = sys.platform in ("darwin", "win32") or any(
        map(env.get, ("DISPLAY", "WAYLAND_DISPLAY"))
    )
    if not has_desktop or any(map(env.get, ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"))):
        return False
    env.pop("TERM", None)  # rules out text browsers
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPEN, url],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        return opener.wait(_TIMEOUT_SECONDS) == 0
    except subprocess.TimeoutExpired:
        return True  # a browser that had not been running stays in the foreground
