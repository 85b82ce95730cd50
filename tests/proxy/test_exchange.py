"""The loop of tries needs no HTTP: here it runs over a transport that is a list in memory."""

import json
from contextlib import asynccontextmanager

import pytest

from picledger.proxy.conversation import ModelAnswer, ModelReply
from picledger.proxy.formats import route_for
from picledger.proxy.ledger.identity import UpstreamAccount
from picledger.proxy.rescue.refusals import Cause, Refusal
from picledger.proxy.transport import SendResult
from picledger.storage.tables import upstreams
from tests.support.fail_open import failures
from tests.support.pictures import data_uri, png

REPLY = {"role": "assistant", "content": "Seen."}


class InMemory:
    """A transport that takes at most `max_images`, and responds with the number of the try."""

    def __init__(self, spooler, text, max_images):
        self._spooler, self._text, self._max_images = spooler, text, max_images
        self.sent = []

    @asynccontextmanager
    async def request(self):
        with self._spooler.new() as spool:
            await spool.append(self._text)
            yield spool

    async def send(self, request):
        self.sent.append(bytes(await request.body.read()) if request.body else self._text)
        request.was_sent.set()
        if self.sent[-1].count(b";base64,") <= self._max_images:
            return SendResult(len(self.sent), is_accepted=True)
        refusal = Refusal(Cause.TOO_MANY, f"at most {self._max_images} images")
        return SendResult(len(self.sent), is_accepted=False, refusal=refusal)


@pytest.fixture
def send(app):
    """Return a function that runs an exchange, and gives its result and each try's images."""
    runtime, name = app.runtime, app.upstream("http://127.0.0.1:9", "present").split("/")[-2]

    async def exchange(messages, max_images):
        account = UpstreamAccount(await upstreams.find(runtime.store.ledger, name), "admin", "key")
        text = json.dumps({"model": "m", "messages": messages}).encode()
        transport, route = (
            InMemory(runtime.spooler, text, max_images),
            route_for("/chat/completions"),
        )
        async with runtime.proxy.exchange(account, route, transport) as result:
            if result.record_answer:
                await result.record_answer(ModelAnswer([ModelReply(REPLY["content"])]))
        return result, [body.count(b";base64,") for body in transport.sent]

    return lambda messages, max_images=9: app.portal.call(exchange, messages, max_images)


def look(*seeds):
    images = [{"type": "image_url", "image_url": {"url": data_uri(png(seed))}} for seed in seeds]
    return {"role": "user", "content": images}


def test_a_refusal_is_cured_and_the_cure_and_the_receipts_are_kept(send):
    result, tries = send([look(1, 2, 3)], max_images=2)
    assert (result.response, tries) == (2, [3, 2])
    assert result.summary == "inlined=2; offloaded=0; withheld=1; attempts=2"
    result, tries = send([look(1, 2, 3), REPLY, look(4)], max_images=2)
    assert (result.summary, tries) == ("inlined=1; offloaded=2; withheld=1", [1])


def test_if_nothing_helps_the_first_response_is_returned_and_nothing_is_kept(send):
    result, tries = send([look(1, 2, 3)], max_images=0)
    assert (result.response, result.record_answer, tries[0], min(tries)) == (1, None, 3, 1)
    assert send([look(1, 2, 3), look(4)], max_images=0)[1] == [4], "the error is known by now"
    assert send([look(1, 2, 3)])[1] == [3]


def test_a_worker_that_runs_out_of_time_does_not_mark_an_image_as_damaged(app, send, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(app.runtime._workers, "_time_limit", 0)
        result, _ = send([look(21, 22)], max_images=1)
    assert result.summary == "inlined=1; offloaded=0; withheld=1; attempts=2"
    send([look(22)])
    assert send([look(22), REPLY, look(23)])[0].summary == "inlined=1; offloaded=1"


def test_failing_open_logs_the_frames_but_not_the_conversation(send):
    result, tries = send([look(1), {"role": "user", "content": ["a secret"]}])
    assert (result.summary, tries) == ("inlined=1; offloaded=0; reason=unparsed", [1])
    (entry,) = failures.take()
    assert "AttributeError" in entry
    assert "in read_request" in entry
    assert "secret" not in entry
    assert "has no attribute" not in entry
