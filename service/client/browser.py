"""Opening a link in the person's browser, or telling them why their browser cannot reach it."""

import os
import subprocess
import sys
from typing import NamedTuple
from urllib.parse import urlsplit

from picledger.addresses import is_loopback, join_host
from picledger.platform import desktop, processes

_BROWSER_SECONDS = 3
# In a process of its own, a browser can neither block us nor write to our standard output.
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


class Obstacle(NamedTuple):
    browser: str
    """The browser that cannot open the link, in words for the person."""
    remedy: str


def open_page(url: str) -> bool:
    """Return whether a browser was started for a link, which does not prove that it came up."""
    if not desktop.has_desktop():
        return False
    env = dict(os.environ)
    env.pop("TERM", None)  # rules out text browsers
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPEN, url],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **processes.DETACHED,
    )
    try:
        return opener.wait(_BROWSER_SECONDS) == 0
    except subprocess.TimeoutExpired:
        return True  # a browser that had not been running stays in the foreground


def find_obstacle(link: str) -> Obstacle | None:
    url = urlsplit(link)
    if not is_loopback(url.hostname or "") or desktop.has_desktop():
        return None
    port = url.port or 80
    if desktop.is_under_ssh():
        there = join_host(url.hostname or "", port)
        remedy = f"Connect with `ssh -L {port}:{there}`, or set public_url."
        return Obstacle("the browser at your end of SSH", remedy)
    if desktop.is_in_container():
        remedy = (
            f"Publish the port with `-p 127.0.0.1:{port}:{port}` and start the server with "
            "`--host 0.0.0.0`, or forward it in your editor, or set public_url."
        )
        return Obstacle("a browser outside this container", remedy)
    return None


def print_hint(link: str) -> None:
    if obstacle := find_obstacle(link):
        hint = f"Links need a forwarded port to open in {obstacle.browser}."
        print(hint, obstacle.remedy, file=sys.stderr, flush=True)
