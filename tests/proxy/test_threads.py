"""With `--threads`, Claude is sent only what is new, and still sees what the client sent."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import httpx
import pytest

from tests.support.agents import ClaudeCode
from tests.support.pictures import png, png_of
from tests.support.provider import Provider
from tests.support.sdks import PLAIN, Messages
from tests.support.service import PICLEDGER
from tests.support.talk import Talk
from tests.support.threads import (
    BOUND,
    OpencodeOnClaude,
    Rejected,
    RichReply,
    as_seen,
    scripted_claude,
    switch_threads_on,
)
from tests.support.wire_replies import Reply

HTTP = httpx.Client(**PLAIN)
MARKER = {"cache_control": {"type": "ephemeral"}}
CALL = Reply("Zooming.", [("zoom", {"level": 2, "cache_control": "mine", "area": None})])
CITED = {
    "type": "text",
    "text": "It is blue.",
    "citations": [
        {
            "type": "char_location",
            "cited_text": "blue",
            "document_index": 0,
            "document_title": "Sky",
            "start_char_index": 0,
            "end_char_index": 4,
        }
    ],
}


@pytest.fixture
def claude():
    with scripted_claude() as model:
        yield model


@pytest.fixture
def chat(server, claude):
    return Chat(server, claude)


def text(words, **more):
    return {"type": "text", "text": words, **more}


def picture(seed):
    return Messages("", False).image(png(seed))


class Chat:
    """A conversation that checks that the model saw each request as it was posted."""

    def __init__(self, server, model):
        self.model, self.url = model, server.upstream(model.url)
        switch_threads_on(server, model)
        self.headers = {"x-api-key": "first", "anthropic-beta": "one, two"}
        tools = [{"name": "read_image", "input_schema": {"properties": {"id": {}}}}]
        self.messages = []
        self.body = {"model": BOUND, "max_tokens": 99, "system": [text("Be brief.")]}
        self.body |= {"tools": tools, "thinking": {"type": "adaptive"}, "messages": self.messages}

    def post(self, path="/v1/messages"):
        """Return the kind and status of each request that the provider got."""
        before = len(self.model.requests)
        self.answer = HTTP.post(self.url + path, json=self.body, headers=self.headers)
        return [f"{one.kind} {one.status}" for one in self.model.requests[before:]]

    def say(self, *blocks, reply=None, is_edited=False):
        self.model.queue[:] = [reply] * 2 if reply else []
        self.messages += [{"role": "user", "content": [*blocks]}] if blocks else []
        tries = self.post()
        assert self.answer.status_code == 200, self.answer.text
        assert is_edited or as_seen(self.model.requests[-1].seen.body) == as_seen(self.body)
        self.messages.append({"role": "assistant", "content": self.answer.json()["content"]})
        return tries

    def opened(self, reply=None):
        assert self.say(text("Look."), picture(1), reply=reply) == ["probe 404", "create 200"]
        return self

    def go_on(self, **options):
        return self.say(text("And?"), **options)


def sdk_talk(server, model, form, threads=True):
    talk = Talk(server, model, form)
    if threads:
        switch_threads_on(server, model)
    return talk


@pytest.mark.parametrize("form", ["messages", "messages streamed"])
def test_each_image_of_the_sdks_loop_is_sent_once_and_counted(server, claude, form):
    talk, saved = sdk_talk(server, claude, form), server.once_report()["saved"]
    history = talk.loop([png_of(step, 20_000) for step in range(6)], model=BOUND)
    assert [one.kind for one in claude.requests] == ["probe", "create", *["continue"] * 6]
    assert [one.images for one in claude.requests] == [0, 0, *[1] * 6]
    assert talk.sent.seen.body["messages"] == talk.sdk.wire(history[:-1])
    assert claude.provider.dropped == 0
    report = server.once_report()
    held = [data for one in claude.requests[1:] for _, data in one.seen.pictures[:-1]]
    assert report["saved"]["images"] - saved["images"] == len(held) == 15
    size = report["saved"]["bytes"] - saved["bytes"]
    assert size == pytest.approx(sum(map(len, held)) * 4 / 3, rel=0.001)
    assert [k["reason"] for k in report["kept"] if k["provider"] == talk.provider_name] == [
        "unseen"
    ]


@pytest.mark.parametrize("form", ["messages", "messages streamed"])
def test_citations_and_hidden_thinking_come_back_from_the_sdk_as_they_were(server, claude, form):
    talk = sdk_talk(server, claude, form)
    hidden = {"type": "redacted_thinking", "data": "secret"}
    claude.otherwise = lambda _: RichReply("Well \U0001f433", blocks=[hidden, CITED])
    history = talk.loop([], model=BOUND)
    history = talk.loop([], [*history, history[0]], model=BOUND)
    assert talk.sent.kind == "continue"
    history[-1].items[0]["content"][-1]["citations"][0]["cited_text"] = "red"
    talk.loop([], [*history, history[0]], model=BOUND)
    assert talk.sent.kind == "create"


CHANGES = {
    "an earlier word": lambda c: c.messages[0]["content"][0].update(text="Look. "),
    "an earlier image": lambda c: c.messages[0]["content"][1].update(picture(2)),
    "a space in the reply": lambda c: c.messages[1]["content"][1].update(text="Zooming. "),
    "the thinking": lambda c: c.messages[1]["content"][0].update(thinking="Oh."),
    "the signature": lambda c: c.messages[1]["content"][0].update(signature="other"),
    "no thinking": lambda c: c.messages[1]["content"].pop(0),
    "the call's id": lambda c: c.messages[1]["content"][2].update(id="toolu_x"),
    "a number's type": lambda c: c.messages[1]["content"][2]["input"].update(level=2.0),
    "a null in the input": lambda c: c.messages[1]["content"][2]["input"].pop("area"),
    "input like a marker": lambda c: c.messages[1]["content"][2]["input"].pop("cache_control"),
    "more of the reply": lambda c: c.messages.append({"role": "assistant", "content": "More."}),
    "the system prompt": lambda c: c.body.update(system=[text("Be long.")]),
    "no tools": lambda c: c.body.pop("tools"),
    "the effort": lambda c: c.body.update(output_config={"effort": "low"}),
    "an unknown field": lambda c: c.body.update(novelty=1),
    "skills": lambda c: c.body.update(container={"skills": [{"skill_id": "pdf"}]}),
    "a beta": lambda c: c.headers.update({"anthropic-beta": "one"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_starts_a_new_thread_at_the_first_try(chat, claude, change):
    claude.provider = Provider()
    CHANGES[change](chat.opened(CALL))
    assert chat.go_on() == ["create 200"]
    assert chat.go_on() == ["continue 200"]


def test_other_spellings_of_the_same_history_continue(chat, claude):
    chat.messages.append({"role": "user", "content": "Hello."})
    chat.opened(RichReply(CALL.text, CALL.calls, blocks=[text("")]))
    chat.messages[0]["content"] = [text("Hello.", **MARKER)]
    chat.messages[2]["content"].pop()
    chat.messages[2]["content"][1] |= {"citations": None}
    chat.messages[2]["content"][2] |= {"caller": {"type": "direct"}}
    chat.messages.append({"role": "user", "content": "And?"})
    chat.body = json.loads(json.dumps(chat.body, sort_keys=True))
    chat.body |= {"system": "Be brief.", "max_tokens": 5, "metadata": {"user_id": "u"}}
    chat.headers["anthropic-beta"] = "two,one"
    assert chat.post() == ["continue 200"]


def test_another_key_or_model_has_its_own_probe_and_threads(chat):
    chat.opened().headers["x-api-key"] = "second"
    assert chat.go_on() == ["probe 404", "create 200"]
    chat.body["model"] = "claude-opus-5-7"
    assert chat.go_on() == ["probe 404", "create 200"]


def test_moved_cache_markers_continue_within_the_limit_of_four(chat, claude):
    chat.body["system"][0] |= MARKER
    chat.body["tools"][0] |= MARKER
    chat.say(text("One.", **MARKER))
    assert chat.say(text("Two.", **MARKER)) == ["continue 200"]
    for message in chat.messages:
        message["content"][0].pop("cache_control", None)
    del chat.body["system"][0]["cache_control"], chat.body["tools"][0]["cache_control"]
    assert chat.say(*[text("The thread still has two.", **MARKER)] * 3) == ["create 200"]


def test_a_marker_in_the_part_that_is_not_sent_moves_to_the_end(chat, claude):
    chat.say(text("A long document.", **MARKER))
    assert chat.go_on() == ["continue 200"]
    assert claude.requests[-1].body["messages"][0]["content"] == [text("And?", **MARKER)]


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_paused_turn_goes_on_with_no_messages(chat, claude, is_joined):
    claude.provider = Provider()
    chat.opened(Reply("Searching.", stop="pause_turn"))
    assert chat.say() == ["continue 200"]
    assert claude.requests[-1].body["messages"] == []
    if is_joined:
        chat.messages[1]["content"] += chat.messages.pop()["content"]
    assert chat.go_on() == ["continue 200"]


def test_a_prefill_is_sent_whole(chat):
    assert chat.opened(Reply("It is", stop="max_tokens")).say() == ["create 200"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply("No.", stop="refusal"),
        Reply("So", stop="server_timeout"),
        Reply("So", CALL.calls, stop="max_tokens"),
        RichReply("Yes.", usage={"iterations": [{"type": "fallback_message"}]}),
    ],
)
def test_a_reply_that_the_thread_may_not_hold_is_not_continued(chat, reply):
    assert chat.opened(reply).go_on() == ["create 200"]


def test_tokens_that_a_hosted_tool_counted_twice_are_no_lost_history(chat, claude):
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    chat.opened(RichReply("Found.", blocks=[found], usage={"input_tokens": 150}))
    assert chat.go_on() == ["continue 200"]
    assert sum(v for k, v in chat.answer.json()["usage"].items() if "input" in k) < 150


def test_a_branch_and_a_concurrent_request_start_their_own_threads(chat, claude):
    chat.opened().messages.append({"role": "user", "content": "And?"})
    both = threading.Barrier(2, timeout=20)
    claude.otherwise = lambda _: Reply(f"Branch {both.wait()}.")
    with ThreadPoolExecutor() as pool:
        post = {"json": chat.body, "headers": chat.headers}
        answers = [*pool.map(lambda _: HTTP.post(f"{chat.url}/v1/messages", **post), "ab")]
    assert sorted(one.kind for one in claude.requests[2:]) == ["continue", "create"]
    trunk, claude.otherwise = deepcopy(chat.messages), lambda _: Reply("Fine.")
    for answer in answers:
        chat.messages[:] = [*trunk, {"role": "assistant", "content": answer.json()["content"]}]
        assert chat.go_on() == ["continue 200"]


def test_a_client_that_hangs_up_and_asks_again_gets_a_new_thread(chat, claude):
    chat.opened().messages.append({"role": "user", "content": "And?"})
    post = {"json": chat.body | {"stream": True}, "headers": chat.headers}
    with HTTP.stream("POST", f"{chat.url}/v1/messages", **post):
        pass
    assert chat.say() == ["create 200"]


@pytest.mark.parametrize(
    "code", ["not_found", "already_continued", "continue_in_flight", "fingerprint_mismatch"]
)
@pytest.mark.parametrize("compresses", [False, True])
def test_a_lost_thread_is_replaced_unseen(chat, claude, code, compresses):
    claude.compresses, status = compresses, 404 if code == "not_found" else 400
    chat.opened()
    claude.failures = [Rejected(status, "Lost", f"thread_{code}")]
    assert chat.go_on() == [f"continue {status}", "create 200"]
    assert chat.go_on() == ["continue 200"]


def test_a_conversation_that_cannot_be_stored_goes_without_threads(chat, claude):
    claude.stores = False
    assert chat.opened().go_on() == ["continue 404", "create 200"]
    assert chat.go_on() == ["continue 404", "plain 200"]
    assert chat.go_on() == ["plain 200"]
    chat.messages.clear()
    assert chat.go_on() == ["create 200"]


@pytest.mark.parametrize(
    ("fields", "probe"),
    [
        ({"gateway": "ignores"}, 200),
        ({"gateway": "refuses"}, 400),
        ({"unsupported": lambda _: ["hipaa"]}, 400),
    ],
)
def test_an_upstream_without_threads_costs_one_probe(chat, claude, fields, probe):
    vars(claude).update(fields)
    assert [chat.go_on(), chat.go_on()] == [[f"probe {probe}", "plain 200"], ["plain 200"]]
    assert claude.requests[0].body["messages"] == [{"role": "user", "content": "Hi"}]
    assert claude.requests[-1].raw == chat.answer.request.content
    assert claude.requests[-1].headers["anthropic-beta"] == "one, two"


def test_a_probe_that_proves_nothing_is_repeated(chat, claude):
    claude.failures = [Rejected(529, "Overloaded")]
    assert [chat.go_on(), chat.go_on()] == [["probe 529", "plain 200"], ["probe 404", "create 200"]]


@pytest.mark.parametrize("form", ["messages", "messages streamed"])
@pytest.mark.parametrize("is_tool_result", [False, True])
def test_a_gateway_that_begins_to_ignore_threads_is_caught(server, claude, form, is_tool_result):
    def answer(request):
        claude.gateway = "ignores"
        return Reply(f"I was given {len(request.seen.body['messages'])} messages.", CALL.calls)

    talk = sdk_talk(server, claude, form)
    history = talk.loop([], model=BOUND)
    history = talk.loop([png(1)], [*history, history[0]], model=BOUND)
    history = [*history, history[0], talk.say([*history, history[0]], CALL, model=BOUND)]
    claude.gateway, claude.otherwise, before = "ignores", answer, len(claude.requests)
    history.append(type(history[4])(history[-1], png(2)) if is_tool_result else history[0])
    said = talk.say(history, model=BOUND)
    assert said.items[0]["content"][1]["text"] == f"I was given {len(history)} messages."
    talk.say([*history, said, history[0]], model=BOUND)
    assert [one.kind for one in claude.requests[before:]] == ["continue", "plain", "plain"]


def test_settings_that_the_provider_does_not_support_cost_one_try(chat, claude):
    claude.unsupported = lambda body: ["fallbacks"] if "fallbacks" in body else None
    chat.body["fallbacks"] = [{"model": "claude-opus-5-7"}]
    assert chat.go_on() == ["probe 404", "create 400", "plain 200"]
    chat.messages.clear()
    chat.body["system"] = "Another conversation."
    assert chat.go_on() == ["plain 200"]
    del chat.body["fallbacks"]
    chat.messages.clear()
    assert chat.go_on() == ["create 200"]


@pytest.mark.parametrize(
    "fields",
    [
        {"thread": {"type": "create"}},
        {"compaction": {"type": "summarize"}},
        {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}},
        {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}},
        {"resumption": {"type": "enabled", "token": "t"}},
        {"system": [text("Five markers.", **MARKER)] * 5},
    ],
)
def test_a_request_that_is_not_ours_to_thread_goes_on_as_it_came(chat, claude, fields):
    chat.body |= fields
    chat.messages.append({"role": "user", "content": "Hello."})
    assert len(chat.post()) == 1
    assert claude.requests[-1].raw == chat.answer.request.content


@pytest.mark.may_fail_open("a request")
@pytest.mark.parametrize(
    "last",
    [
        {"role": "user", "content": [text("Odd marker.", cache_control="yes")]},
        {"role": "user", "content": "Half a pair: \ud83d"},
        {"role": "user", "content": []},
        {"role": "user"},
        {"content": "No role."},
        None,
    ],
)
def test_a_malformed_message_gets_the_providers_own_error(chat, claude, last):
    chat.opened().messages.append(last)
    claude.failures = [Rejected(400, "That is malformed") for _ in range(2)]
    body = json.dumps(chat.body).encode()
    answer = HTTP.post(f"{chat.url}/v1/messages", content=body, headers=chat.headers)
    assert answer.json()["error"]["message"] == "That is malformed"
    assert claude.requests[-1].raw == body


def test_counting_tokens_sends_everything_and_leaves_the_thread(chat, claude):
    chat.opened().messages.append({"role": "user", "content": "And?"})
    assert chat.post("/v1/messages/count_tokens") == ["other 200"]
    assert claude.requests[-1].raw == chat.answer.request.content
    assert chat.say() == ["continue 200"]
    assert chat.answer.headers["x-picledger-once"] == "inlined=0; offloaded=0; threaded=1"


def test_a_compressed_request_continues(chat, claude):
    chat.opened().messages.append({"role": "user", "content": "And?"})
    headers = chat.headers | {"content-encoding": "gzip"}
    body = gzip.compress(json.dumps(chat.body).encode())
    assert HTTP.post(f"{chat.url}/v1/messages", content=body, headers=headers).is_success
    assert claude.requests[-1].kind == "continue"
    assert claude.requests[-1].headers["content-encoding"] == "gzip"
    assert as_seen(claude.requests[-1].seen.body) == as_seen(chat.body)


def test_a_busy_provider_is_the_clients_to_retry_and_the_thread_stays(chat, claude):
    chat.opened().messages.append({"role": "user", "content": "And?"})
    claude.failures = [Rejected(429, "Slow down")]
    assert (chat.post(), chat.answer.status_code) == (["continue 429"], 429)
    assert chat.say() == ["continue 200"]


def test_a_refusal_in_a_thread_is_rescued_and_the_edited_history_is_a_new_thread(chat, claude):
    claude.provider.max_images = 2
    chat.opened().say(picture(2))
    assert chat.say(picture(3), is_edited=True)[0] == "continue 400"
    assert chat.go_on(is_edited=True)[-1].endswith("200")
    assert chat.go_on(is_edited=True) == ["continue 200"]
    assert claude.requests[-1].seen.images == 1


def test_a_404_that_is_not_about_threads_is_checked_only_once(chat, claude):
    claude.provider = Provider(text_only=True, wording=(404, "Zwrk"))
    broken = Messages("", False).image(png(4)[:99])
    tries = chat.say(picture(1), broken, is_edited=True)
    assert tries == ["probe 404", "create 404", "plain 404", "create 404", "plain 200"]


def test_a_learned_limit_on_bytes_spares_a_continuation_but_not_a_new_thread(chat, claude):
    def heavy(seed):
        return Messages("", False).image(png_of(seed, 20_000))

    claude.provider.max_request_bytes = 70_000
    for conversation in range(2):  # the first teaches the limit
        chat.messages.clear()
        dropped = claude.provider.dropped
        tries = [chat.say(heavy(10 * conversation + step)) for step in range(4)]
        assert (tries[1:], claude.provider.dropped) == ([["continue 200"]] * 3, dropped)
        chat.body["novelty"] = conversation
        statuses = [one.split()[1] for one in chat.go_on(is_edited=True)]
        assert statuses == ["413", "200"][conversation:]


def test_a_repair_of_the_new_image_alone_stays_in_the_thread(chat, claude):
    claude.provider.formats = ("PNG",)
    broken = Messages("", False).image(png(4)[:99])
    assert chat.opened().say(broken, is_edited=True) == ["continue 400", "continue 200"]
    assert chat.go_on(is_edited=True) == ["continue 200"]


@pytest.mark.parametrize("keep", ["batch", "request"])
def test_a_model_whose_history_is_edited_is_never_sent_more(server, claude, keep):
    claude.provider, sizes, last = Provider(), [], []
    for threads in (False, True):
        claude.requests.clear()
        talk = sdk_talk(server, claude, "messages", threads)
        talk.set_rule(keep=keep)
        talk.loop([png_of(step, 3000) for step in range(13)])
        sizes.append(sum(len(one.raw) for one in claude.requests))
        last.append(talk.sent.seen.images)
    assert last[0] == last[1] < 13
    assert sizes[1] <= sizes[0] * {"batch": 0.5, "request": 1}[keep]


def test_the_remedy_offers_threads_only_while_they_are_off(server, claude):
    def remedy():
        kept = server.once_report()["kept"]
        return next(one["remedy"] for one in kept if one["provider"] == talk.provider_name)

    talk = sdk_talk(server, claude, "messages", threads=False)
    talk.loop([png(1)], model=BOUND)
    assert {one.kind for one in claude.requests} == {"plain"}
    assert f"add {talk.provider_name} {claude.url} --threads" in remedy()
    assert "zero data retention" in remedy()
    switch_threads_on(server, claude)
    assert "--threads" not in remedy()


def test_the_option_is_offered_where_it_would_help_and_is_kept(server):
    def add(name, url, *options):
        return server.home.run("upstreams", "add", name, url, *options).stdout

    def has_threads():
        listed = server.home.json("upstreams")
        return next(one for one in listed if one["name"] == "main").get("threads", False)

    claude = ("main", "https://api.anthropic.com")
    (line,) = (line for line in add(*claude).splitlines() if "--threads" in line)
    assert "zero data retention" in line
    assert "--threads" not in add("gpt", "https://api.openai.com/v1")
    assert "--threads" not in add("claude", "https://bedrock-mantle.us-east-1.api.aws/anthropic")
    add(*claude, "--threads")
    assert "--threads" not in add(*claude, "--read-image", "absent")
    assert has_threads()
    assert "--threads" not in add(*claude, "--no-threads")
    assert not has_threads()


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.parametrize("kind", [OpencodeOnClaude, ClaudeCode])
def test_a_real_agent_sends_each_image_once_and_loses_no_thinking(home, claude, kind):
    server, agent = home.serve(), kind(home, claude)
    assert "--threads" in agent._run(
        [PICLEDGER, "connect", agent.client], {"PICLEDGER_HOME": str(home.path)}
    )
    switch_threads_on(server, claude)
    requests = [*agent.turn(*agent.screenshots(4, 20_000)), *agent.turn()]
    requests = [one for one in requests if one.kind != "probe"]
    assert [one.kind for one in requests] == ["create", *["continue"] * 5]
    assert [one.images for one in requests] == [0, 1, 1, 1, 1, 0]
    assert requests[-1].seen.images == 4
    assert claude.provider.dropped == 0
