"""Requests per second for one image: picledger, Starlette's FileResponse and nginx."""

import os
import re
import statistics
import subprocess
import sys
from contextlib import closing, contextmanager

from starlette.applications import Starlette
from starlette.responses import FileResponse
from starlette.routing import Route

from tests.benchmarks.measure import Figure
from tests.support.nginx import nginx
from tests.support.outside import program
from tests.support.pictures import png
from tests.support.processes import end, free_port, is_listening, wait_until
from tests.support.service import Home

SIDES = {"30 KB": 100, "300 KB": 316}
ROUNDS = 3


async def file_response(request):
    return FileResponse(f"{os.environ['FILES']}/{request.path_params['name']}")


app = Starlette(routes=[Route("/{name}", file_response)])


@contextmanager
def starlette(folder):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        f"{__name__}:app",
        f"--port={port}",
        "--log-level=error",
    ]
    process = subprocess.Popen(command, env=os.environ | {"FILES": str(folder)})
    try:
        wait_until(lambda: is_listening(port))
        yield port
    finally:
        end(process)


def wrk(url):
    report = subprocess.check_output([program("wrk"), "-t1", "-c32", "-d3s", url], text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])


def run(folder):
    def static(port):
        return f"sendfile on; server {{ listen 127.0.0.1:{port}; root {folder}; }}"

    with (
        closing(Home(folder)) as home,
        starlette(folder) as theirs,
        nginx(folder, static) as native,
    ):
        server = home.serve()
        for size, side in SIDES.items():
            data = png(1, (side, side))
            (folder / f"{side}.png").write_bytes(data)
            urls = {
                "picledger": server.show(data)["images"][0]["url"],
                "Starlette": f"http://127.0.0.1:{theirs}/{side}.png",
                "nginx": f"http://127.0.0.1:{native}/{side}.png",
            }
            rounds = [{name: wrk(url) for name, url in urls.items()} for _ in range(ROUNDS)]
            rate = {name: statistics.median(one[name] for one in rounds) for name in urls}
            for name in urls:
                yield Figure(f"{size}, {name}", rate[name], "req/s")
            ours = rate["picledger"]
            yield Figure(f"{size}, against Starlette", ours / rate["Starlette"], "x", at_least=5)
            target = 0.5 if size == "300 KB" else None
            yield Figure(f"{size}, against nginx", ours / rate["nginx"], "x", at_least=target)
