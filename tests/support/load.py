"""Work that goes on in the background while a test does something else."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.processes import end

# Starting the command for each run would leave too little time in which to collide.
PRUNE_LOOP = """
import time
from picledger.config import settings, stores
from picledger.storage.admin import prune
with stores.existing(settings.load()) as store:
    while True:
        plan = prune.plan(store, prune.Filters(), untracked=True)
        if removed := prune.execute(store, plan).images:
            print(removed, end=" ", flush=True)
        else:
            time.sleep(0.01)  # lets the writers make something to collide over
"""


@contextmanager
def repeating(*steps):
    """Call each step over and over, in a thread of its own. A failure in one fails the test."""
    done = threading.Event()

    def loop(step):
        while not done.is_set():
            step()

    with ThreadPoolExecutor(len(steps)) as pool:
        loops = [pool.submit(loop, step) for step in steps]
        try:
            yield
        finally:
            done.set()
            for one in loops:
                one.result()


@contextmanager
def pruning(home, processes=2):
    """Prune over and over in other processes. Yield a function that counts the images removed."""
    report = home.work / "pruned.txt"
    with report.open("a") as out:
        command = [sys.executable, "-c", PRUNE_LOOP]
        loops = [subprocess.Popen(command, env=home.env(), stdout=out) for _ in range(processes)]

    def removed():
        assert [loop.poll() for loop in loops] == [None] * processes, "a prune has failed"
        return sum(map(int, report.read_text().split()))

    try:
        yield removed
        removed()
    finally:
        for loop in loops:
            end(loop)
