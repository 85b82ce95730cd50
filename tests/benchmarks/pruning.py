"""Pruning half of a large store with the real command, while a client keeps writing."""

import itertools
import os
import time
from contextlib import closing

from tests.benchmarks.measure import Figure, milliseconds
from tests.support import bulk
from tests.support.load import repeating
from tests.support.pictures import png
from tests.support.processes import peak_megabytes
from tests.support.service import Home


def prune_half(folder, count):
    with closing(Home(folder / str(count))) as home:
        bulk.fill(home, count, session_of=lambda index: f"half-{index % 2}")
        os.sync()
        server, seeds, waits = home.serve(), itertools.count(), []

        def write():
            waits.append(milliseconds(server.show, png(next(seeds))))
            time.sleep(0.02)

        server.show(png(-1))
        with repeating(write):
            began, peak, log = time.perf_counter(), 0, 0
            with home.start("prune", "--session", "half-0", "--yes") as process:
                while process.poll() is None:
                    peak = peak_megabytes(process.pid) or peak
                    log = max(log, (home.path / "ledger.sqlite3-wal").stat().st_size / 1e6)
                    time.sleep(0.05)
                assert f"{count // 2:,} images" in process.stdout.read()
            return time.perf_counter() - began, peak, max(waits), log


def run(folder):
    small, *_ = prune_half(folder, 10_000)
    large, peak, wait, log = prune_half(folder, 100_000)
    yield Figure("half of 10,000 images", small, "s")
    yield Figure("half of 100,000 images", large, "s", at_most=20)
    yield Figure("ten times the images, times the time", large / small, "x", at_most=13)
    yield Figure("peak memory of the command", peak, "MB", at_most=200)
    yield Figure("slowest write meanwhile", wait, "ms", at_most=250)
    yield Figure("largest write-ahead log meanwhile", log, "MB", at_most=64)
