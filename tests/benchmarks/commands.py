"""The commands from start to exit, MCP's tools and the Python API, with the server running."""

import json
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import partial

from tests.benchmarks.inputs import photo, screenshot
from tests.benchmarks.measure import Figure, median_ms, milliseconds
from tests.support.service import PICLEDGER, Home

RUNS = 9
EMPTY_SERVER = """
import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

async def main():
    async with stdio_server() as streams:
        await (server := Server("empty")).run(*streams, server.create_initialization_options())

anyio.run(main)
"""
TIMED_SHOWS = """
import sys, timeit
print([timeit.timeit(lambda: __import__("picledger").show(p), number=1) for p in sys.argv[1:]])
"""
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "a", "version": "1"},
}


def message(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def new_files(home, name, make, size):
    """Files that the server has not seen."""
    paths = [home.work / f"{name}-{run}" for run in range(RUNS)]
    for path in paths:
        path.write_bytes(make(path.name, size))
    return [*map(str, paths)]


@contextmanager
def stdio(home, *command):
    """Yields a function that calls an MCP server, which is started but not yet initialized."""

    def call(method, params):
        print(json.dumps(message(method, params)), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())["result"]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=home.env(), text=True, **pipes) as process:
        yield call


def commands(home, server):
    def run(*command, given=None):
        subprocess.run(
            command, input=given, env=home.env(), cwd=home.work, capture_output=True, check=True
        )

    def dsh_show(path):
        request = json.dumps({"images": [{"image": {"path": path}}]}).encode()
        run(PICLEDGER, "dsh", "call", "show", given=request)

    link = server.show(screenshot("saved", (1280, 800)))["images"][0]["url"]
    ours, small = partial(run, PICLEDGER), (400, 300)
    cases = {
        "show, a small PNG": (partial(ours, "show"), new_files(home, "a", screenshot, small), 12),
        "show, 12 MP": (partial(ours, "show"), new_files(home, "b", photo, (4000, 3000)), None),
        "dsh's call of show_images": (dsh_show, new_files(home, "c", screenshot, small), 12),
        "get": (partial(ours, "get"), [link] * RUNS, None),
        "run, of `true`": (partial(ours, "run", "--provider", "openai"), ["true"] * RUNS, None),
        "--help": (ours, ["--help"] * RUNS, 12),
        "ls": (ours, ["ls"] * RUNS, 35),
        "stats": (ours, ["stats"] * RUNS, 35),
    }
    python = sys.executable, "-S", "-c", "import site"  # without the editable install's hook
    for name, (work, arguments, target) in cases.items():
        pairs = [
            (milliseconds(work, argument), milliseconds(run, *python)) for argument in arguments
        ]
        took, bare = map(statistics.median, zip(*pairs, strict=True))
        yield Figure(name, took, "ms")
        yield Figure(
            f"{name}, against a bare Python ({bare:.0f} ms)", took / bare, "x", at_most=target
        )


def starts(home, server):
    def initialize_ms(*command):
        began = time.perf_counter()
        with stdio(home, *command) as call:
            call("initialize", HELLO)
            return (time.perf_counter() - began) * 1000

    def start():
        server.start()
        server.web.get("/healthz").raise_for_status()

    pairs = [
        (initialize_ms(PICLEDGER, "mcp"), initialize_ms(sys.executable, "-c", EMPTY_SERVER))
        for _ in range(RUNS)
    ]
    ours, empty = map(statistics.median, zip(*pairs, strict=True))
    yield Figure("mcp, until it answers initialize", ours, "ms")
    yield Figure("mcp, against an empty SDK server", ours / empty, "x", at_most=1.1)
    times = [server.stop() or milliseconds(start) for _ in range(5)]
    yield Figure("serve, until /healthz answers", statistics.median(times), "ms", at_most=1000)


def tools(home, server):
    def over_http(method, params):
        headers = {"Accept": "application/json, text/event-stream"}
        return server.api.post("/mcp", json=message(method, params), headers=headers).json()[
            "result"
        ]

    def use(call, tool, **arguments):
        result = call("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    with stdio(home, PICLEDGER, "mcp") as over_stdio:
        over_stdio("initialize", HELLO)
        for way, call in {"stdio": over_stdio, "HTTP": over_http}.items():
            for kind, make, size in [
                ("1280x800", screenshot, (1280, 800)),
                ("12 MP", photo, (4000, 3000)),
            ]:
                ids = []

                def show(path, call=call, ids=ids):
                    shown = use(call, "show_images", images=[{"image": {"path": path}}])
                    ids.append(json.loads(shown)["images"][0]["id"])

                files = new_files(home, way + kind, make, size)
                yield Figure(f"show_images over {way}, {kind}", median_ms(show, files), "ms")
                took = median_ms(lambda one, call=call: use(call, "read_image", id=one), ids)
                yield Figure(f"read_image over {way}, {kind}", took, "ms")


def python_api(home, server):
    for kind, make, size in [("1280x800", screenshot, (1280, 800)), ("12 MP", photo, (4000, 3000))]:
        command = [sys.executable, "-c", TIMED_SHOWS, *new_files(home, kind, make, size)]
        times = json.loads(subprocess.check_output(command, env=home.env()))
        yield Figure(f"picledger.show, {kind}", statistics.median(times) * 1000, "ms")
        yield Figure("  the first call, with its imports", times[0] * 1000, "ms")


def run(folder):
    with closing(Home(folder)) as home:
        server = home.serve()
        for part in (commands, starts, tools, python_api):
            yield from part(home, server)
