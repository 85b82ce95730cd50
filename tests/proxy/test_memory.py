"""A small body that is very large once it is parsed cannot take the server's memory."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from picledger import limits
from tests.support.api import problem
from tests.support.origin import origin
from tests.support.pictures import data_uri, png
from tests.support.processes import peak_megabytes

DOCUMENTED_PEAK_MEGABYTES = 405
URI = data_uri(png())
DATA = URI.partition(",")[2]
SOURCE = {"type": "base64", "media_type": "image/png", "data": DATA}
# For each path: the field that holds the history, and what a message with an image has.
FORMATS = {
    "/chat/completions": ("messages", {"content": [{"type": "image_url", "image_url": URI}]}),
    "/responses": ("input", {"content": [{"type": "input_image", "image_url": URI}]}),
    "/messages": ("messages", {"content": [{"type": "image", "source": SOURCE}]}),
    "/m:generateContent": (
        "contents",
        {"parts": [{"inlineData": {"mimeType": "image/png", "data": DATA}}]},
    ),
    "/api/chat": ("messages", {"images": [DATA]}),
}
PROJECTION = {"sessionId": "s", "provider": "p", "model": "m"}
TINY = b'{"role":"user"},'
THIRTY_MEGABYTES = 30_000_000 // len(TINY)
JUST_READABLE = limits.CONVERSATION_VALUES // 2 - 100


def conversation(fields, history, last, tiny_messages):
    start = json.dumps(fields | {history: []}).removesuffix("]}").encode()
    return start + TINY * tiny_messages + json.dumps({"role": "user", **last}).encode() + b"]}"


@pytest.fixture
def upstream():
    """Yield an upstream's URL, and the list of the bodies that it gets."""
    received = []

    def refuse(handler):
        received.append(handler.read_body())
        handler.answer(401, b"{}")

    with origin(refuse) as url:
        yield url, received


def test_floods_of_tiny_messages_reach_the_provider_within_the_documented_peak(home, upstream):
    server, (url, received) = home.serve(fork=False), upstream
    base = server.upstream(url, "present")
    sizes = [*((path, THIRTY_MEGABYTES) for path in FORMATS), *[("/api/chat", JUST_READABLE)] * 3]
    bodies = [gzip.compress(conversation({}, *FORMATS[path], count), 1) for path, count in sizes]

    def post(path, body):
        headers = {"Content-Encoding": "gzip"}
        answer = httpx.post(base + path, content=body, headers=headers, timeout=120)
        return answer.headers["x-picledger-once"].removeprefix("inlined=1; offloaded=0")

    def project(count):
        body = conversation(PROJECTION, "messages", {}, count)
        return server.api.post("/api/once/project", content=body).status_code

    with ThreadPoolExecutor(len(sizes)) as pool:
        reasons = list(pool.map(post, [path for path, _ in sizes], bodies))
        statuses = list(pool.map(project, [THIRTY_MEGABYTES] * 4 + [JUST_READABLE] * 3))
    assert reasons == ["; reason=unparsed"] * len(FORMATS) + [""] * 3
    assert sorted(received) == sorted(bodies)
    assert statuses == [413] * 4 + [200] * 3
    assert peak_megabytes(server.process.pid) < DOCUMENTED_PEAK_MEGABYTES


def test_long_texts_reach_the_provider_within_the_documented_peak(home, upstream):
    server, (url, received) = home.serve(fork=False), upstream
    base = f"{server.upstream(url, 'present')}/api/chat"
    texts = ["a" * 30_000_000] * 3 + [" 😀" + "a" * 30_000_000, "a" * 40_000_000]
    bodies = [
        gzip.compress(conversation({}, "messages", {"content": text, "images": [DATA]}, 0), 1)
        for text in texts
    ]

    def post(body):
        answer = httpx.post(base, content=body, headers={"Content-Encoding": "gzip"}, timeout=120)
        return answer.headers["x-picledger-once"].endswith("reason=unparsed")

    with ThreadPoolExecutor(len(bodies)) as pool:
        assert list(pool.map(post, bodies)) == [False] * 3 + [True] * 2
    assert sorted(received) == sorted(bodies)
    assert peak_megabytes(server.process.pid) < DOCUMENTED_PEAK_MEGABYTES


def call_with(arguments):
    return {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "a", "arguments": arguments}}],
    }


@pytest.mark.parametrize(
    "body",
    [
        lambda: json.dumps({"messages": [{"role": "user", "images": ["a"] * 5001}]}),
        lambda: json.dumps({"model": "m" * 5000, "messages": []}),
        lambda: (
            json.dumps({"messages": [call_with("[" + "0;" * 500_000 + "0]")], "images": []})
        ).replace(";", "\\u002c"),
    ],
    ids=["many images", "a long model", "values within a string"],
)
def test_other_costly_requests_go_on_unread(app, upstream, body):
    (url, received), sent = upstream, body().encode()
    answer = app.web.post(f"{app.upstream(url)}/api/chat", content=sent)
    assert answer.headers["x-picledger-once"].endswith("reason=unparsed")
    assert received == [sent]


def test_a_projection_cannot_multiply_its_size(app):
    def project(message_id, images):
        content = [{"type": "image", "attachment": {"attachmentId": "a"}}] * images
        messages = [{"id": message_id, "role": "user", "content": content}]
        return app.api.post("/api/once/project", json=PROJECTION | {"messages": messages})

    assert "5,000 images" in problem(project("u", 5001), 413, "too_large")
    assert [len(project("u" * n, 3).json()["inlined"]) for n in (512, 513)] == [3, 0]
