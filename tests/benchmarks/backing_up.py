"""Backing up, verifying and restoring a store, beside a plain copy of its folder."""

import os
import subprocess
import time
from contextlib import closing

from tests.benchmarks.measure import Figure, milliseconds
from tests.support import bulk
from tests.support.service import Home

IMAGES, IMAGE_BYTES = 10_000, 100_000


def seconds(work, *arguments):
    return milliseconds(work, *arguments) / 1000


def copy(source, target):
    subprocess.run(["cp", "-a", source, target], check=True)
    os.sync()


def automatic_seconds(home, folder):
    """Return the time from a server's start until it has made one more backup."""
    before = len([*folder.glob("2*")])
    server = home.serve(backup_dir=folder, backup_interval="1s")
    began = time.perf_counter()
    while len([*folder.glob("2*")]) == before:
        time.sleep(0.02)
    took = time.perf_counter() - began
    server.stop()
    return took


def run(folder):
    with closing(Home(folder / "live")) as home, closing(Home(folder / "restored")) as restored:
        bulk.fill(home, IMAGES, size=IMAGE_BYTES)
        os.sync()
        plain = seconds(copy, home.path, folder / "copy")
        yield Figure(f"cp -a and sync, of {IMAGES:,} images of 100 KB", plain, "s")
        first = seconds(home.run, "backup", folder / "backup")
        yield Figure("backup", first, "s")
        yield Figure("backup, against that copy", first / plain, "x")
        yield Figure("backup, again", seconds(home.run, "backup", folder / "backup"), "s")
        yield Figure("verify", seconds(home.run, "verify"), "s")
        yield Figure("restore", seconds(restored.run, "restore", folder / "backup"), "s")
        for which in ("first", "next"):
            yield Figure(f"the {which} automatic one", automatic_seconds(home, folder / "all"), "s")
