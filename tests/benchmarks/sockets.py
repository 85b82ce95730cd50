"""The proxy on a Responses socket: Codex's bytes, a frame's delay, and an open socket's memory."""

import http.client
import json
import secrets
import socket
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import urlsplit

import psutil
from websockets.sync.client import connect

from tests.benchmarks import chats
from tests.benchmarks.looping import SHOT_BYTES
from tests.benchmarks.measure import Figure, milliseconds
from tests.benchmarks.proxying import WARM_UPS, photos
from tests.support.agents import Codex
from tests.support.model import scripted_model
from tests.support.origin import origin
from tests.support.service import Home
from tests.support.sockets import ServerSocket

OPEN_SOCKETS = 200
REPLY = {"role": "assistant", "content": "Fine."}
COMPLETED = json.dumps({"type": "response.completed", "response": {"id": "r", "output": [REPLY]}})


def codex_loop(home, steps, *, proxy):
    """Return the bytes on the wire for a loop and for a resume, as multiples of its images."""
    with scripted_model() as model:
        model.has_sockets, agent = True, Codex(home, model, proxy=proxy)
        requests = agent.turn(*agent.screenshots(steps, SHOT_BYTES))
        assert all(request.whole for request in requests), "Codex fell back to HTTP"
        images = sum(len(data) * 4 / 3 for _, data in requests[-1].whole.pictures)
        assert requests[-1].whole.images == steps
        loop = sum(one.socket.wire_bytes for one in model.sockets)
        agent.turn()
        return loop / images, (sum(one.socket.wire_bytes for one in model.sockets) - loop) / images


def byte_counts(home):
    for steps in (25, 100):
        direct, proxied = (codex_loop(home, steps, proxy=proxy) for proxy in (False, True))
        for at, (what, target) in enumerate([("the loop", 1.05), ("a resume", 0.1)]):
            what = f"codex, {steps} screenshots, {what}"
            yield Figure(f"{what}: direct", direct[at], "x")
            yield Figure(f"{what}: proxied", proxied[at], "x")
            yield Figure(f"{what}: against direct", proxied[at] / direct[at], "x", at_most=target)


class Model:
    """A model that answers requests and frames alike, without reading them."""

    thinks_for = 0

    def respond(self, handler):
        if handler.command == "GET":
            for _ in (websocket := ServerSocket(handler)):
                time.sleep(self.thinks_for)
                websocket.send(COMPLETED)
            return
        handler.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handler.protocol_version, handler.close_connection = "HTTP/1.1", False
        handler.read_body()
        time.sleep(self.thinks_for)
        handler.answer(200, f"data: {COMPLETED}\n\n".encode(), Content_Type="text/event-stream")


def by_request(stack, base):
    url = urlsplit(base)
    connection = stack.enter_context(closing(http.client.HTTPConnection(url.netloc)))

    def send(body):
        connection.request("POST", f"{url.path}/responses", body)
        assert COMPLETED.encode() in connection.getresponse().read()

    return send


def by_frame(stack, base, compression=None):
    address = f"ws{base[4:]}/responses"
    websocket = stack.enter_context(connect(address, proxy=None, compression=compression))

    def send(body):
        websocket.send(body, text=True)
        assert websocket.recv() == COMPLETED

    return send


WAYS = {
    "a request": by_request,
    "a frame": by_frame,
    "a compressed frame": partial(by_frame, compression="deflate"),
}


def create(*items):
    return json.dumps({"type": "response.create", "model": "m", "input": items}).encode()


def ask(text="And?"):
    return {"role": "user", "content": text}


def shot():
    url = chats.look(*photos(1))["content"][-1]["image_url"]["url"]
    image = {"type": "input_image", "image_url": url}
    return {"type": "function_call_output", "call_id": secrets.token_hex(), "output": [image]}


def added(what, direct, ours, new_body, rounds):
    """Return the median time through the proxy less the direct one. All routes take turns."""
    with ExitStack() as stack:
        sends = [way(stack, base) for way in WAYS.values() for base in (direct, ours)]

        def timed(send):
            body = new_body()
            time.sleep(0.02)  # lets the proxy finish its after-work outside the measurement
            return milliseconds(send, body)

        times = [[*map(timed, sends)] for _ in range(rounds)]
    medians = [*map(statistics.median, zip(*times[WARM_UPS:], strict=True))]
    delays = [proxied - alone for alone, proxied in zip(medians[::2], medians[1::2], strict=True)]
    for name, delay in zip(WAYS, delays, strict=True):
        target = round(delays[0], 2) if name == "a frame" else None
        yield Figure(f"{what}: added to {name}", delay, "ms", at_most=target)


def delays(model, direct, ours):
    small, large = (create(ask(*chats.texts(1, size))) for size in (2000, 385_000))
    yield from added("2 KB", direct, ours, lambda: small, 40)
    yield from added("400 KB", direct, ours, lambda: large, 22)
    shots = [shot() for _ in range(12)]
    with ExitStack() as stack:
        by_frame(stack, ours)(create(*shots))
    resumed = create(*shots, REPLY, ask())
    yield from added("4 MB, 12 images seen", direct, ours, lambda: resumed, 14)
    model.thinks_for = 0.2
    yield from added("1 new image, 200 ms upstream", direct, ours, lambda: create(shot()), 14)
    model.thinks_for = 0


def memory(server, ours):
    """Measure the memory of open sockets that have each carried a compressed screenshot."""
    process, body = psutil.Process(server.process.pid), create(shot())
    with ExitStack() as stack:
        sizes = []
        for count in (20, OPEN_SOCKETS):
            for _ in range(count):
                by_frame(stack, ours, "deflate")(body)
            sizes.append(process.memory_info().rss)
    yield Figure("memory for an open socket", (sizes[1] - sizes[0]) / OPEN_SOCKETS / 1e3, "KB")


def run(folder):
    model = Model()
    with closing(Home(folder)) as home, origin(model.respond) as direct:
        server = home.serve()
        ours = server.upstream(direct, "present")
        yield from memory(server, ours)
        yield from delays(model, direct, ours)
        yield from byte_counts(home)
