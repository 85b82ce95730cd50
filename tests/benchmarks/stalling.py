"""What the largest legal inputs cost the server, and everyone else who uses it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
from PIL import Image

from tests.benchmarks.measure import Figure, milliseconds
from tests.benchmarks.storing import watching
from tests.support.pictures import data_uri, encoded, png
from tests.support.processes import peak_megabytes
from tests.support.service import Home


def large_request(folder, route):
    images = [png(seed).ljust(19_000_000, b"\0") for seed in range(5)]
    body = {"images": [{"image": {"data": data_uri(image)}} for image in images]}
    if route == "/mcp":
        call = {"name": "show_images", "arguments": body}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with closing(Home(folder / route.strip("/"))) as home:
        server = home.serve()
        with watching(server.show(png())["images"][0]["url"]) as waits:
            headers = {"Content-Type": "application/json"}
            server.api.post(route, content=json.dumps(body), headers=headers).raise_for_status()
        yield Figure(f"127 MB to {route}: slowest image GET", max(waits), "ms", at_most=250)
        yield Figure(f"127 MB to {route}: peak memory", peak_megabytes(server.process.pid), "MB")


def workers_peak(server, work):
    """Return the most memory that one worker holds while `work` runs."""
    peak = 0
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        while not working.done():
            for worker in psutil.Process(server.process.pid).children():
                with suppress(OSError):
                    peak = max(peak, peak_megabytes(worker.pid))
            time.sleep(0.01)
        working.result()
    return peak


def run(folder):
    for route in ("/api/shows", "/mcp"):
        yield from large_request(folder, route)

    with closing(Home(folder / "pixels")) as home:
        server = home.serve()
        for side in (3100, 5600, 10_000):  # nearly the most that each lane takes
            data = encoded(
                Image.new("RGBA", (side, side), "#8888"), "WEBP", lossless=True, method=0
            )

            def show_with_thumbnail(data=data):
                link = server.show(data)["images"][0]["url"]
                server.web.get(link, params={"size": "thumb"}).raise_for_status()

            peak = workers_peak(server, show_with_thumbnail)
            yield Figure(f"{side**2 / 1e6:.0f} MP WebP and its thumbnail: a worker", peak, "MB")
        own = peak_megabytes(server.process.pid)
        yield Figure("the server itself meanwhile", own, "MB", at_most=300)

        tiffs = [
            encoded(
                Image.new("RGB", (8000, 6000), (shade, 0, 0)), "TIFF", compression="tiff_deflate"
            )
            for shade in range(6)
        ]
        with ThreadPoolExecutor(len(tiffs)) as pool:
            uploads = pool.map(server.upload, tiffs)
            time.sleep(1)
            waited = milliseconds(server.upload, png(1, (16, 16)))
            list(uploads)
        yield Figure("a 16x16 upload behind six 48 MP TIFFs", waited, "ms", at_most=250)
