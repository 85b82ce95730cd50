"""The same requests on SQLite with a folder, and on PostgreSQL with S3, both on this machine."""

import statistics
from contextlib import ExitStack, closing

from tests.benchmarks.inputs import screenshot
from tests.benchmarks.measure import Figure, median_ms
from tests.benchmarks.serving import ROUNDS, wrk
from tests.support.api import expect
from tests.support.cluster import Cluster
from tests.support.service import Home

COUNT = 60


def measure(name, server, links):
    """Yield one back end's times, and add the links of the shows that it makes to `links`."""

    def show(data):
        links.append(server.show(data)["images"][0]["url"].removeprefix(server.url))

    def get(link):
        server.web.get(link).raise_for_status()

    def search(text):
        expect(server.api.get("/api/shows", params={"q": text}))

    files = [screenshot(f"{name} {n}", (1280, 800)) for n in range(COUNT)]
    yield Figure(f"{name}: a show of a screenshot", median_ms(show, files), "ms")
    yield Figure(f"{name}: its first GET", median_ms(get, links), "ms")
    yield Figure(f"{name}: a page of 50 shows", median_ms(search, [""] * 9), "ms")


def run(folder):
    with Cluster() as cluster, ExitStack() as homes:
        served = {}
        for name, settings in {"SQLite": {}, "PostgreSQL and S3": cluster.new_store()}.items():
            server, links = (
                homes.enter_context(closing(Home(folder / name, **settings))).serve(),
                [],
            )
            yield from measure(name, server, links)
            served[name] = server.url, links
        rounds = [[wrk(*one, folder) for one in served.values()] for _ in range(ROUNDS)]
    for name, rates in zip(served, zip(*rounds, strict=True), strict=True):
        yield Figure(f"{name}: later GETs", statistics.median(rates), "a second")
    ratio = statistics.median(shared / local for local, shared in rounds)
    yield Figure("later GETs, against SQLite", ratio, "x", at_least=0.6)
