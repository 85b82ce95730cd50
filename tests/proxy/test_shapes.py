"""Requests and replies of unusual shapes."""

import json

import httpx
import pytest

from tests.support.origin import origin
from tests.support.pictures import png
from tests.support.sdks import Responses, Said, User
from tests.support.talk import NEXT, PICTURE, Talk
from tests.support.wire_replies import Reply


@pytest.mark.parametrize(
    ("form", "stop"),
    [("messages", "pause_turn"), ("messages streamed", "max_tokens"), ("responses", "commentary")],
)
@pytest.mark.parametrize("keep", ["batch", "request"])
def test_a_reply_that_is_continued_keeps_its_image(server, model, form, stop, keep):
    talk = Talk(server, model, form)
    talk.set_rule(keep=keep)
    history = [PICTURE, talk.say([PICTURE], Reply("First half,", stop=stop))]
    history.append(talk.say(history, Reply(" and the rest.")))
    assert (talk.sent.images, talk.images([*history, NEXT])) == (1, 0)


def test_a_system_message_without_content(server, model):
    talk = Talk(server, model, "chat")
    history = [Said([{"role": "system"}]), PICTURE]
    assert talk.images([*history, talk.say(history), NEXT]) == 0


def test_a_hosted_tools_output_inside_a_reply(server):
    output = [
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "A"}]},
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "a.txt"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "B"}]},
    ]

    def respond(handler):
        handler.read_body()
        handler.answer(body=json.dumps({"status": "completed", "output": output}).encode())

    sdk = Responses("", streamed=False)
    with origin(respond) as url:
        base = server.upstream(url, "present")
        for items in (sdk.wire([PICTURE]), sdk.wire([PICTURE, Said(output), NEXT])):
            answer = httpx.post(f"{base}/responses", json={"model": "m", "input": items})
    assert answer.headers["x-picledger-once"] == "inlined=0; offloaded=1"


def test_compacting_gets_the_same_rewrite(server, model):
    talk = Talk(server, model, "responses")
    body = {"model": talk.sdk.model, "input": talk.sdk.wire([*talk.opening(), NEXT])}
    body["tools"] = talk.sent.body["tools"]
    headers = {"Authorization": f"Bearer {talk.sdk.key}"}
    httpx.post(f"{talk.sdk.base_url}/v1/responses/compact", json=body, headers=headers)
    assert (talk.sent.images, len(talk.sent.placeholders)) == (0, 1)


def test_gemini_counts_the_tokens_of_the_rewritten_request(server, model):
    talk = Talk(server, model, "gemini")
    talk.sdk = talk.sdk.but(base_url=server.upstream(model.url, "present"))
    contents = talk.sdk.wire([*talk.opening(), User("More.", png(6))])
    with talk.sdk.client() as client:
        client.models.count_tokens(model=talk.sdk.model, contents=contents)
    assert (talk.sent.images, len(talk.sent.placeholders)) == (1, 1)
