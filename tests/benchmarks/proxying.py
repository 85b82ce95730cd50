"""The LLM proxy beside a direct call and LiteLLM's proxy. `litellm` must be on PATH."""

import http.client
import json
import os
import statistics
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from tests.benchmarks.measure import Figure
from tests.support.origin import origin
from tests.support.outside import program
from tests.support.pictures import data_uri, png
from tests.support.processes import end, free_port, is_listening, peak_megabytes, wait_until
from tests.support.service import Home
from tests.support.wire_replies import Reply, chat

SIDE = 290  # a third of a megabyte as base64
SLOW_BYTES_PER_SECOND = 200_000
TEXT = "I see it."


class Model:
    """It only counts the bytes of a request, so its own time hardly depends on them."""

    def __init__(self):
        self.received, self.is_slow = 0, False

    def respond(self, handler):
        self.received = len(handler.read_body())
        time.sleep(self.received / SLOW_BYTES_PER_SECOND if self.is_slow else 0)
        handler.begin_chunks(Content_Type="text/event-stream")
        handler.chunk("".join(chat(Reply(TEXT))[1]).encode())
        handler.chunk(b"")


def request(turns, per_turn=1, ask=False):
    """`turns` messages with images; with `ask`, all are answered and a question follows."""
    messages = []
    for turn in range(turns):
        urls = [data_uri(png(turn * per_turn + n, (SIDE, SIDE))) for n in range(per_turn)]
        content = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        messages += [{"role": "user", "content": content}, {"role": "assistant", "content": TEXT}]
    messages = [*messages, {"role": "user", "content": "And?"}] if ask else messages[:-1]
    return json.dumps({"model": "m", "stream": True, "messages": messages}).encode()


def first_event_ms(base, body):
    url = urlsplit(base)
    headers = {
        "Content-Type": "application/json",
        "Authorization": "Bearer sk-benchmark-only-0123456789",
    }
    with closing(http.client.HTTPConnection(url.netloc)) as connection:
        began = time.perf_counter()
        connection.request("POST", f"{url.path}/chat/completions", body, headers)
        answer = connection.getresponse()
        assert (line := answer.readline()).startswith(b"data:"), line
        took = time.perf_counter() - began
        answer.read()
    time.sleep(0.05)  # lets a proxy finish its after-work outside the next measurement
    return took * 1000


def medians(bases, body, rounds):
    times = [[first_event_ms(base, body) for base in bases] for _ in range(rounds + 2)][2:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


@contextmanager
def litellm(folder, upstream):
    port, config = free_port(), folder / "litellm.yaml"
    target = {"model": "openai/m", "api_base": upstream, "api_key": "dummy"}
    config.write_text(json.dumps({"model_list": [{"model_name": "m", "litellm_params": target}]}))
    command = [program("litellm"), "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    env = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MASTER_KEY": "sk-benchmark-only-0123456789",
    }
    with (folder / "litellm.log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
    try:
        wait_until(lambda: is_listening(port), 120)
        yield f"http://127.0.0.1:{port}"
    finally:
        end(process)


def scaling(server, ours, per_turn):
    """The time to the first event, and the memory taken, for 12 turns that were all seen."""
    first_event_ms(ours, request(12, per_turn))
    server.restart()
    body, idle = request(12, per_turn, ask=True), peak_megabytes(server.process.pid)
    first_event_ms(ours, body)
    grown = peak_megabytes(server.process.pid) - idle
    return medians([ours], body, 9)[0], grown


def run(folder):
    model = Model()
    with closing(Home(folder)) as home, origin(model.respond) as direct:
        server = home.serve()
        ours = server.upstream(direct, "present")
        first_event_ms(ours, request(12))
        body = request(12, ask=True)
        with litellm(folder, direct) as theirs:
            plain, other, own = medians([direct, theirs, ours], body, 30)
        yield Figure(
            f"{len(body) / 1e6:.1f} MB, 12 images seen: fewer bytes upstream",
            100 - 100 * model.received / len(body),
            "%",
            at_least=95,
        )
        yield Figure("first event, direct", plain, "ms")
        yield Figure("added by LiteLLM", other - plain, "ms")
        yield Figure("added by picledger", own - plain, "ms")
        yield Figure("against LiteLLM", (own - plain) / (other - plain), "x", at_most=0.5)

        (small_ms, small_mb), (large_ms, large_mb) = (scaling(server, ours, n) for n in (1, 10))
        yield Figure("40 MB: first event", large_ms, "ms")
        yield Figure("40 MB: times the time at 4 MB", large_ms / small_ms, "x", at_most=13)
        yield Figure("40 MB: memory taken", large_mb, "MB")
        yield Figure("40 MB: times the memory at 4 MB", large_mb / small_mb, "x", at_most=13)

        model.is_slow = True
        for name, base in {"direct": direct, "proxied": server.upstream(direct, "present")}.items():
            waited = sum(first_event_ms(base, request(turns)) for turns in range(1, 13)) / 1000
            yield Figure(f"simulated 200 KB/s, 12 turns, total wait, {name}", waited, "s")
