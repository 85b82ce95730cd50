"""Uploading 12-megapixel JPEGs: one, the same again, and thirty at once."""

import multiprocessing
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import psutil

from tests.benchmarks.inputs import photo
from tests.benchmarks.measure import Figure, median_ms, milliseconds
from tests.support.pictures import opened, png
from tests.support.processes import peak_megabytes
from tests.support.service import Home


def _watch(link, stop, results):
    with httpx.Client() as client:
        results.put(client.get(link).status_code)
        waits = []
        while not stop.wait(0.005):
            waits.append(milliseconds(lambda: client.get(link).raise_for_status()))
    results.put(waits)


@contextmanager
def watching(link):
    """Time GETs from another process, which the uploading threads cannot hold up."""
    stop, results, waits = multiprocessing.Event(), multiprocessing.Queue(), []
    watcher = multiprocessing.Process(target=_watch, args=(link, stop, results), daemon=True)
    watcher.start()
    assert results.get() == 200
    yield waits
    stop.set()
    waits += results.get()
    watcher.join()


def run(folder):
    files = [photo(seed) for seed in range(41)]
    warm_up, singles, burst = files[0], files[1:11], files[11:]
    with closing(Home(folder)) as home:
        server = home.serve()
        server.upload(warm_up)
        decode = median_ms(opened, singles)
        first, again = median_ms(server.upload, singles), median_ms(server.upload, singles)
        yield Figure(f"Pillow decodes one ({len(warm_up) / 1e6:.1f} MB)", decode, "ms")
        yield Figure("storing it", first, "ms")
        yield Figure("storing it, against the decode", first / decode, "x", at_most=1.5)
        yield Figure("storing it again", again, "ms")
        yield Figure("storing it again, against the decode", again / decode, "x", at_most=0.33)

        link = server.show(png(1, (100, 100)))["images"][0]["url"]
        with ThreadPoolExecutor(len(burst)) as pool, watching(link) as waits:
            assert len({image["id"] for image in pool.map(server.upload, burst)}) == len(burst)
        yield Figure(
            "30 at once: peak memory", peak_megabytes(server.process.pid), "MB", at_most=1000
        )
        workers = psutil.Process(server.process.pid).children()
        yield Figure(
            "30 at once: its workers' peak memory",
            sum(peak_megabytes(w.pid) for w in workers),
            "MB",
        )
        yield Figure("30 at once: median image GET meanwhile", statistics.median(waits), "ms")
        yield Figure("30 at once: slowest image GET meanwhile", max(waits), "ms", at_most=250)
