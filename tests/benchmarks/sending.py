"""The inbox: sending an item and reading it, over HTTP, over MCP and with the commands."""

import json
import subprocess
from contextlib import closing

from tests.benchmarks.commands import HELLO, RUNS, new_files, stdio
from tests.benchmarks.inputs import screenshot
from tests.benchmarks.measure import Figure, median_ms
from tests.support.api import expect
from tests.support.pictures import png
from tests.support.service import PICLEDGER, Home

MARKS = [{"x": 200 * n, "y": 150 * n, "width": 200, "height": 80} for n in (1, 2, 3)]
ITEMS = {
    "a 1280x800 screenshot": ((1280, 800), []),
    "a 2880x1800 screenshot with 3 marks": ((2880, 1800), MARKS),
    "a 1440x9000 page with 3 marks": ((1440, 9000), MARKS),
}
MANY = 2000


def send(server, image, **fields):
    expect(server.api.post("/api/inbox", json={"images": [image], **fields}), 201)


def read(call, item_id=None):
    arguments = {"id": item_id} if item_id else {}
    result = call("tools/call", {"name": "read_inbox", "arguments": arguments})
    assert json.loads(result["content"][0]["text"])["items"], result


def each_kind_of_item(home, server, call):
    for what, (size, marks) in ITEMS.items():
        images = [
            {"image": {"path": path}, "marks": marks}
            for path in new_files(home, what, screenshot, size)
        ]
        yield Figure(f"sending {what}", median_ms(lambda one: send(server, one), images), "ms")
        unread = expect(server.api.get("/api/inbox/unread"))["items"]
        yield Figure(
            "  read_inbox over stdio", median_ms(lambda one: read(call, one), unread), "ms"
        )


def commands(home, server):
    def run(*arguments):
        subprocess.run([PICLEDGER, *arguments], env=home.env(), capture_output=True, check=True)

    files = new_files(home, "sent", screenshot, (400, 300))
    yield Figure("picledger send", median_ms(lambda path: run("send", path), files), "ms")
    unread = expect(server.api.get("/api/inbox/unread"))["items"]
    yield Figure("picledger inbox", median_ms(lambda one: run("inbox", one), unread), "ms")


def crowded(server, call):
    """Every tool looks for unread items, so many of them must not slow the tools down."""
    image = {"id": server.upload(png())["id"]}

    def read_image(_):
        assert not call("tools/call", {"name": "read_image", "arguments": image}).get("isError")

    yield Figure("read_image, with nothing unread", median_ms(read_image, range(RUNS)), "ms")
    for number in range(MANY):
        send(server, {"image": image}, note=f"Note {number}")
    yield Figure(f"read_image, with {MANY:,} unread", median_ms(read_image, range(RUNS)), "ms")
    took = median_ms(lambda _: read(call), range(RUNS))
    yield Figure(f"read_inbox, with {MANY:,} unread", took, "ms")


def run(folder):
    with closing(Home(folder)) as home:
        server = home.serve(roots=home.work)
        with stdio(home, PICLEDGER, "mcp") as call:
            call("initialize", HELLO)
            yield from each_kind_of_item(home, server, call)
            yield from commands(home, server)
            yield from crowded(server, call)
