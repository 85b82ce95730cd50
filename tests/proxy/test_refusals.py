"""Real providers' errors, each from a scripted provider that has the limit that it names."""

import re
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.support import outside
from tests.support.pictures import chunk, encoded, noise, png
from tests.support.provider import Provider
from tests.support.sdks import ERRORS, SDKS, User
from tests.support.sockets import SocketChat
from tests.support.talk import LAST, NEXT
from tests.support.threads import BOUND, scripted_claude, switch_threads_on

LINES = outside.refusals()
SIZE = (48, 32)
OLD, NEWEST = png(1, SIZE), png(2, SIZE)
# This is the limit of a provider whose error states none.
UNSTATED_BYTES = 300_000


def heavy(seed, base64_bytes):
    """Return a small picture in a large file, which costs little to make and to decode."""
    image = png(seed, SIZE)
    return image[:-12] + chunk(b"paDd", bytes(base64_bytes * 3 // 4)) + image[-12:]


def blank(width, height):
    return encoded(noise(0, (1, 1)).convert("1").resize((width, height)))


def case_for(line):
    """Return a provider's limits, the images that it takes at first, and those that follow."""
    body = line["body"]
    numbers = [int(number) for number in re.findall(r"[0-9]+", body)]
    most_bytes = next((n for n in reversed(numbers) if n > 10**6), UNSTATED_BYTES)
    match line["cause"]:
        case "bad_image":
            bad = encoded(noise(3, SIZE), "BMP") if "bmp" in body else png(3, SIZE)[:900]
            return {"formats": ("PNG", "JPEG")}, [OLD], [bad, NEWEST]
        case "image_too_small":
            limit, side = ({"min_pixels": 512}, 16) if "512" in body else ({"min_side": 11}, 1)
            return limit, [OLD], [png(3, (side, side)), NEWEST]
        case "image_too_large" if "many-image" in body:
            seen = [png(seed, SIZE) for seed in range(20)]
            return {"many_images": (20, 2000)}, seen, [blank(2400, 40)]
        case "image_too_large" if "pixels" in body:
            return {"max_side": 8000}, [OLD], [blank(8100, 40), NEWEST]
        case "image_too_large" if "patches" in body:
            return {"max_pixels": 30_000 * 32 * 32}, [OLD], [blank(5600, 5600), NEWEST]
        case "image_too_large":
            most_bytes = 5 * 2**20 if most_bytes == UNSTATED_BYTES else most_bytes
            return {"max_image_bytes": most_bytes}, [OLD], [heavy(3, most_bytes + 9000), NEWEST]
        case "request_too_large" if total := re.search(r"([0-9]+)MB", body):
            most = int(total[1]) * 10**6
            seen = [heavy(seed, most * 2 // 5) for seed in range(3)]
            return {"max_total_image_bytes": most}, seen, [heavy(9, most // 6)]
        case "request_too_large":
            images = [heavy(seed, most_bytes * 2 // 7) for seed in range(4)]
            return {"max_request_bytes": most_bytes}, images[:3], images[3:]
        case "too_many":
            most = next((n for n in (100, 50, 20, 5) if n in numbers), 1)
            return {"max_images": most}, [png(9 + seed, SIZE) for seed in range(most)], [NEWEST]
        case "takes_no_images":
            return {"text_only": True}, [], [NEWEST]
    return {}, [OLD], [NEWEST]


class Client:
    """A client without `read_image`, so that only a rescue replaces its images."""

    def __init__(self, server, model, way, closing):
        form = {"http": "chat", "socket": "responses", "thread": "messages"}[way]
        self.model, self.way = model, way
        self.sdk = SDKS[form][0](server.upstream(model.url), streamed=False, tool=None)
        if way == "thread":
            self.sdk = self.sdk.but(model=BOUND)
            switch_threads_on(server, model)
        model.has_sockets = way == "socket"
        self._sender = closing.enter_context(SocketChat(self.sdk)) if way == "socket" else self.sdk

    def say(self, history):
        """Return the history with its reply. `tries` then holds what the provider was sent."""
        before = len(self.model.requests)
        try:
            return [*history, self._sender.send(history)]
        finally:
            self.tries = [r for r in self.model.requests[before:] if vars(r).get("kind") != "probe"]

    @property
    def seen(self):
        """Return all that the model was last given."""
        last = self.tries[-1]
        return last.whole or vars(last).get("seen", last)


@pytest.fixture(params=["http", "socket", "thread"])
def client(request, server):
    with ExitStack() as closing:
        is_thread = request.param == "thread"
        model = (
            closing.enter_context(scripted_claude())
            if is_thread
            else request.getfixturevalue("model")
        )
        yield Client(server, model, request.param, closing)


def lines(is_wanted):
    return pytest.mark.parametrize(
        "line",
        [
            pytest.param(one, id=f"{at} {one['cause']}")
            for at, one in enumerate(LINES, 1)
            if is_wanted(one)
        ]
        or [pytest.param(None, marks=pytest.mark.skip("PICLEDGER_TEST_REFUSALS names no file"))],
    )


def looking_at(images):
    return [User("Look.", image) for image in images]


@lines(lambda line: line["cause"] != "other")
def test_the_chat_goes_on(client, line):
    if client.way != "http":  # limits of 10 MB and more are costly, so they are met only once
        line = line | {"body": re.sub(r"(?<=[0-9]{7})0\b|0(?=MB)", "", line["body"])}
    limits, seen, new = case_for(line)
    wording = line["status"], line["body"].encode()
    client.model.provider = replace(client.model.provider, **limits, wording=wording)
    history = client.say([*looking_at(seen), NEXT])
    history = client.say([*history, *looking_at(new)])
    assert len(client.tries) <= 4
    if limits.get("text_only"):
        assert ["refused" in note for note in client.seen.notes] == [True]
    else:
        assert client.seen.pictures[-1][1] == new[-1]
    if len(new) > 1:
        assert client.seen.pictures[0][1] == OLD, "only the image at fault was edited"
    client.say([*history, LAST])
    assert len(client.tries) == 1


@lines(lambda line: line["cause"] == "other")
def test_another_error_reaches_the_client_and_changes_nothing(client, line):
    healthy = client.model.provider
    history = [*client.say(looking_at([OLD])), *looking_at([NEWEST])]
    wording = line["status"], line["body"].encode()
    client.model.provider = replace(healthy, refuses_all=True, wording=wording)
    for _ in range(2):
        with pytest.raises(ERRORS) as raised:
            client.say(history)
        if client.way == "socket":
            assert (raised.value.status, str(raised.value).encode()) == wording
        elif client.way == "thread":
            assert (
                raised.value.status_code,
                raised.value.body["error"]["message"].encode(),
            ) == wording
        else:
            assert (raised.value.status_code, raised.value.response.content) == wording
    whole = [one for one in client.tries if "previous_response_id" not in one.body]
    assert len(whole) == 1, "the same error does not cost its tries again"
    client.model.provider = healthy
    client.say(history)
    assert ([data for _, data in client.seen.pictures], client.seen.notes) == ([OLD, NEWEST], [])


@pytest.mark.parametrize("wording", [(400, "Zwrk"), (500, "图片处理失败"), (200, "Bildfehler")])
@pytest.mark.parametrize(
    ("limits", "seen", "new"),
    [
        ({"formats": ("PNG",)}, [OLD], [OLD[:900], NEWEST]),
        ({"formats": ("PNG",)}, [OLD], [encoded(noise(3, SIZE), "WEBP"), NEWEST]),
        ({"max_side": 8000}, [OLD], [blank(8100, 40), NEWEST]),
        ({"min_side": 11}, [OLD], [png(3, (1, 1)), NEWEST]),
        ({"max_images": 5}, [png(9 + seed, SIZE) for seed in range(5)], [NEWEST]),
        ({"max_request_bytes": 100_000}, [heavy(1, 50_000)], [heavy(2, 50_000)]),
    ],
    ids=["half", "webp", "wide", "tiny", "count", "bytes"],
)
def test_the_cure_does_not_depend_on_the_words(server, model, wording, limits, seen, new):
    client, model.provider = (
        Client(server, model, "http", None),
        Provider(**limits, wording=wording),
    )
    history = client.say([*client.say(looking_at(seen)), *looking_at(new)])
    assert client.seen.pictures[-1][1] == new[-1]
    client.say([*history, LAST])
    assert len(client.tries) == 1
