"""A thousand open long-polls: what they cost, and how soon an answer reaches one."""

import asyncio
import resource
import statistics
import time
from contextlib import closing

import aiohttp
import psutil

from tests.benchmarks.measure import Figure
from tests.support.api import question
from tests.support.service import Home

WAITERS = 1000
IDLE_SECONDS = 10


async def measure(server, picks):
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(server.url, headers=server.auth, connector=connector) as http:

        async def wait(pick):
            async with http.get(f"/api/picks/{pick['id']}?wait=60") as response:
                assert (await response.json())["status"] == "answered"
            return time.perf_counter()

        waits = [asyncio.create_task(wait(pick)) for pick in picks]
        await asyncio.sleep(5)
        process = psutil.Process(server.process.pid)
        process.cpu_percent()
        await asyncio.sleep(IDLE_SECONDS)
        load, delays = process.cpu_percent(), []
        for pick, waiting in zip(picks[:100], waits, strict=False):
            sent = time.perf_counter()
            async with http.post(f"/ask/{pick['id']}/answer", json={"answers": []}):
                delays.append((await waiting - sent) * 1000)
        began = time.perf_counter()
        await asyncio.to_thread(server.stop)
        stop = time.perf_counter() - began
        await asyncio.gather(*waits, return_exceptions=True)
    return load, delays, stop


def run(folder):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with closing(Home(folder)) as home:
        server = home.serve()
        picks = [server.ask(question({"A": None})) for _ in range(WAITERS)]
        load, delays, stop = asyncio.run(measure(server, picks))
    yield Figure("1,000 waiting: share of a core", load, "%", at_most=5)
    yield Figure("from sending an answer to its waiter, median", statistics.median(delays), "ms")
    yield Figure(
        "from sending an answer to its waiter, slowest of 100", max(delays), "ms", at_most=50
    )
    yield Figure("from SIGTERM to exit, with 900 waiting", stop, "s", at_most=2)
