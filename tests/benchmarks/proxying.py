"""The delay that the LLM proxy adds to a direct call, beside Portkey's gateway and LiteLLM's.

`node`, `gateway` and `litellm` must be on PATH. Replies are not streamed, since Portkey 1.15.2
fails on a streamed one under Node 20.
"""

import http.client
import json
import secrets
import socket
import statistics
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from tests.benchmarks import chats, gateways
from tests.benchmarks.chats import answered, ask, look, request
from tests.benchmarks.gateways import Gateway
from tests.benchmarks.inputs import photo
from tests.benchmarks.measure import Figure
from tests.support.origin import origin
from tests.support.processes import peak_megabytes
from tests.support.service import Home
from tests.support.wire_replies import Reply, chat

SIZE = (1184, 888)  # a third of a megabyte as base64
WARM_UPS = 3
SLOW_BYTES_PER_SECOND = 5_000_000


class Model:
    """A model that only counts a request's bytes, so that its own time hardly depends on them."""

    def __init__(self):
        self.received, self.waited = 0, 0
        self.thinks_for, self.is_slow, self.max_bytes = 0, False, None

    def respond(self, handler):
        handler.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handler.protocol_version, handler.close_connection = "HTTP/1.1", False
        self.received = len(handler.read_body())
        if self.max_bytes and self.received > self.max_bytes:
            error = {"error": {"message": "Request entity too large"}}
            return handler.answer(413, json.dumps(error).encode(), Content_Type="application/json")
        began = time.perf_counter()
        time.sleep(self.received / SLOW_BYTES_PER_SECOND if self.is_slow else self.thinks_for)
        self.waited = time.perf_counter() - began
        reply = json.dumps(chat(Reply(chats.REPLY))[0]).encode()
        return handler.answer(200, reply, Content_Type="application/json")


class Client:
    """A client that keeps its connection, as the SDKs do."""

    def __init__(self, gateway, key=gateways.KEY):
        url = urlsplit(gateway.base)
        self._connection = http.client.HTTPConnection(url.netloc)
        self._path = f"{url.path}/chat/completions"
        self._headers = dict(gateway.headers) | {"Content-Type": "application/json"}
        self._headers["Authorization"] = f"Bearer {key}"
        self.summary = None

    def close(self):
        self._connection.close()

    def milliseconds(self, body):
        """Send a request, and return the time until its reply has ended."""
        began = time.perf_counter()
        self._connection.request("POST", self._path, body, self._headers)
        response = self._connection.getresponse()
        reply = response.read()
        took = time.perf_counter() - began
        assert chats.REPLY.encode() in reply, reply
        self.summary = response.getheader("X-Picledger-Once")
        time.sleep(0.02)  # lets a gateway finish its after-work outside the next measurement
        return took * 1000


def photos(count):
    return [photo(secrets.randbits(32), SIZE) for _ in range(count)]


def once(gateway, body):
    with closing(Client(gateway)) as client:
        return client.milliseconds(body)


def added(model, routes, bodies):
    """Return each route's median time less the first one's. They take turns with each body."""
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(Client(route))) for route in routes.values()]
        times = [[c.milliseconds(b) - model.waited * 1000 for c in clients] for b in bodies]
    direct, *others = map(statistics.median, zip(*times[WARM_UPS:], strict=True))
    return {name: ms - direct for name, ms in zip([*routes][1:], others, strict=True)}


def compared(what, delays, **targets):
    for name, ms in delays.items():
        yield Figure(f"{what}: added by {name}", ms, "ms")
    for peer in [name for name in delays if name != "picledger"]:
        ratio = delays["picledger"] / delays[peer]
        yield Figure(f"{what}: against {peer}", ratio, "x", at_most=targets.get(peer))


def seen(ours, messages):
    """Return the next request of a conversation whose images the model has answered."""
    once(ours, request(answered(messages)[:-1]))
    return request([*answered(messages), ask()])


def side_by_side(model, routes):
    ours = routes["picledger"]
    plain = {
        "400 KB, an agent's turn": (chats.agent(steps=80, result_length=4000), 0.25),
        "400 KB, one string": (request([ask(*chats.texts(1, 385_000))]), 0.25),
        "400 KB, 4,000 messages": (request([*chats.talk(4000, 65), ask()]), 0.25),
        "2 KB": (request([ask(*chats.texts(1, 2000))]), None),
    }
    for what, (body, target) in plain.items():
        yield from compared(what, added(model, routes, [body] * 22), Portkey=target)

    body = seen(ours, [look(one) for one in photos(12)])
    what = f"{len(body) / 1e6:.0f} MB, 12 images seen"
    yield from compared(what, added(model, routes, [body] * 22), Portkey=0.15, LiteLLM=0.5)
    fewer = 100 - 100 * model.received / len(body)
    yield Figure(f"{what}: fewer bytes upstream", fewer, "%", at_least=95)

    body = seen(ours, [*(ask(text) for text in chats.texts(1000, 300)), look(*photos(1))])
    delays = added(model, routes, [body] * 15)
    yield from compared("2,000 messages, 1 image seen", delays, Portkey=0.5)

    model.thinks_for = 0.2
    bodies = [request([look(one)]) for one in photos(14)]
    yield from compared("1 new image, 200 ms upstream", added(model, routes, bodies), Portkey=0.5)
    model.thinks_for = 0


def rescues(model, ours):
    """Time rescues, each with a key of its own, since the proxy learns the limit of each key."""
    model.max_bytes, times = 1_000_000, []
    for _ in range(3):
        body = request([look(photo(secrets.randbits(32), (2400, 1800)))])
        with closing(Client(ours, key=secrets.token_hex())) as client:
            mended = client.milliseconds(body)
            assert "attempts=2" in client.summary, client.summary
            times.append((mended, client.milliseconds(body)))
    model.max_bytes = None
    mended, again = map(statistics.median, zip(*times, strict=True))
    yield Figure("rescue: a 4 MP photo is refused, shrunk and sent again", mended, "ms")
    yield Figure("rescue: the same request once more", again, "ms")


def scaling(server, ours):
    def time_and_memory(per_turn):
        body = seen(ours, [look(*photos(per_turn)) for _ in range(12)])
        server.restart()
        idle = peak_megabytes(server.process.pid)
        once(ours, body)
        grown = peak_megabytes(server.process.pid) - idle
        return statistics.median(once(ours, body) for _ in range(7)), grown

    (small_ms, small_mb), (large_ms, large_mb) = map(time_and_memory, (1, 10))
    yield Figure("40 MB: the whole reply", large_ms, "ms")
    yield Figure("40 MB: times the time at 4 MB", large_ms / small_ms, "x", at_most=13)
    yield Figure("40 MB: memory taken", large_mb, "MB")
    yield Figure("40 MB: times the memory at 4 MB", large_mb / small_mb, "x", at_most=13)


def slow_link(model, routes):
    model.is_slow, history = True, answered([look(one) for one in photos(12)])
    for name in ("direct", "picledger"):
        waited = sum(once(routes[name], request(history[:end])) for end in range(1, 24, 2))
        yield Figure(f"simulated 40 Mbit/s, 12 turns, total wait, {name}", waited / 1000, "s")
    model.is_slow = False


def run(folder):
    model = Model()
    with closing(Home(folder)) as home, origin(model.respond) as direct:
        server = home.serve()
        ours = Gateway(server.upstream(direct, "present"))
        with gateways.portkey(folder, direct) as portkey, gateways.litellm(folder, direct) as lite:
            peers = {"Portkey": portkey, "LiteLLM": lite}
            routes = {"direct": Gateway(direct), **peers, "picledger": ours}
            yield from side_by_side(model, routes)
        yield from rescues(model, ours)
        yield from slow_link(model, routes)
        yield from scaling(server, ours)
