"""Requests per second for public image links, beside nginx with the same files."""

import re
import statistics
import subprocess
from contextlib import closing

from tests.benchmarks.measure import Figure
from tests.support.nginx import nginx
from tests.support.outside import program
from tests.support.pictures import png_of
from tests.support.service import Home

# How many images, their bytes, and the least share of nginx's rate.
CASES = {
    "30 KB": (1, 30_000, 0.3),
    "300 KB": (1, 300_000, 0.8),
    "3.6 MB": (1, 3_600_000, 0.9),
    "1,000 of 300 KB": (1000, 300_000, 0.6),
}
ROUNDS, SECONDS = 7, 1


def wrk(base, paths, folder):
    """Return the rate at which 32 connections get `paths` in turn."""
    script = folder / "paths.lua"
    script.write_text(
        f"local paths, requests, at = {{{', '.join(map(repr, paths))}}}, {{}}, 0\n"
        "function init() for i, p in ipairs(paths) do requests[i] = wrk.format(nil, p) end end\n"
        "function request() at = at % #requests + 1 return requests[at] end\n"
    )
    command = [program("wrk"), "-t1", "-c32", f"-d{SECONDS}s", "-s", script, base]
    report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])


def run(folder):
    with closing(Home(folder)) as home:
        server = home.serve()

        def static(port):
            return f"sendfile on; server {{ listen 127.0.0.1:{port}; root {home.path}/images; }}"

        with nginx(folder, static) as port:
            for name, (count, size, target) in CASES.items():
                images = [server.show(png_of(seed, size))["images"][0] for seed in range(count)]
                links = [image["url"].removeprefix(server.url) for image in images]
                files = [f"/{home.file_of(i).relative_to(home.path / 'images')}" for i in images]
                rounds = [
                    (wrk(server.url, links, folder), wrk(f"http://127.0.0.1:{port}", files, folder))
                    for _ in range(ROUNDS)
                ]
                for who, rates in zip(
                    ("picledger", "nginx"), zip(*rounds, strict=True), strict=True
                ):
                    yield Figure(f"{name}, {who}", statistics.median(rates), "req/s")
                ratio = statistics.median(ours / theirs for ours, theirs in rounds)
                yield Figure(f"{name}, against nginx", ratio, "x", at_least=target)
