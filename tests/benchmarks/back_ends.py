"""The same requests on SQLite with a folder, and on PostgreSQL with S3, both on this machine."""

from contextlib import closing

from tests.benchmarks.inputs import screenshot
from tests.benchmarks.measure import Figure, median_ms
from tests.benchmarks.serving import wrk
from tests.support.api import expect
from tests.support.cluster import Cluster
from tests.support.service import Home

COUNT = 60


def measure(name, server, folder):
    links = []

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
    yield Figure(f"{name}: later GETs", wrk(server.url, links, folder), "a second")


def run(folder):
    with Cluster() as cluster:
        for name, settings in {"SQLite": {}, "PostgreSQL and S3": cluster.new_store()}.items():
            with closing(Home(folder / name, **settings)) as home:
                yield from measure(name, home.serve(), folder)
