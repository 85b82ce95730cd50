"""Models that sign their thinking over the history, and so refuse an edited one."""

import httpx
import pytest

from tests.support.pictures import png
from tests.support.provider import BINDING_BETA, Provider
from tests.support.sdks import Said, User
from tests.support.talk import LAST, NEXT, PICTURE, Talk

BOUND = "claude-opus-5-6"
THINKING = {"type": "adaptive"}


class Thinker:
    """A client that posts Messages requests itself, to read our header and to set any field."""

    def __init__(self, server, model, model_name=BOUND, **fields):
        self.talk, self.model = Talk(server, model, "messages"), model
        self.fields = {"model": model_name, "thinking": THINKING} | fields
        self.history, self.beta = [], "another-beta"
        model.provider = Provider(binding_model=BOUND)

    def say(self, user):
        """Send the user's turn, and return the proxy's header and the status of each try."""
        sdk, before = self.talk.sdk, len(self.model.requests)
        tools = [{"name": "read_image", "input_schema": {"properties": {"id": {}}}}]
        body = {"tools": tools, "messages": sdk.wire([*self.history, user]), **self.fields}
        headers = {"anthropic-beta": self.beta}
        answer = httpx.post(f"{sdk.base_url}/v1/messages", json=body, headers=headers)
        if answer.is_success:
            said = {"role": "assistant", "content": answer.json()["content"]}
            self.history += [user, Said([said])]
        statuses = [request.status for request in self.model.requests[before:]]
        return answer.headers["x-picledger-once"], statuses


def test_the_scripted_model_checks_signatures(server, model):
    thinker = Thinker(server, model)
    thinker.say(PICTURE)
    thinker.history[0] = User("Edited.")
    assert thinker.say(NEXT)[1] == [400]


def test_a_limit_edits_the_history_and_drops_the_thinking(server, model):
    thinker = Thinker(server, model)
    model.provider.max_images = 2
    assert [thinker.say(User("Look.", png(seed))) for seed in range(4)] == [
        ("inlined=1; offloaded=0; reason=bound_reasoning", [200]),
        ("inlined=2; offloaded=0; reason=bound_reasoning", [200]),
        (
            "inlined=1; offloaded=2; attempts=2; thinking=dropped; reason=bound_reasoning",
            [400, 200],
        ),
        ("inlined=2; offloaded=2; thinking=dropped; reason=bound_reasoning", [200]),
    ]
    assert model.requests[-1].headers["anthropic-beta"].startswith("another-beta,")


def test_an_upstream_that_refuses_the_option_is_not_sent_it_again(server, model):
    thinker = Thinker(server, model)
    model.provider = Provider(refuses_betas=True)
    thinker.beta = ""
    thinker.talk.set_rule(force=[BOUND])
    thinker.say(PICTURE)
    assert [thinker.say(user)[1] for user in (NEXT, LAST)] == [[400, 200], [200]]


def test_force_drops_the_thinking_at_the_first_try(server, model):
    thinker = Thinker(server, model)
    thinker.talk.set_rule(force=[BOUND])
    thinker.say(PICTURE)
    assert thinker.say(NEXT) == ("inlined=0; offloaded=1; thinking=dropped", [200])


@pytest.mark.parametrize("answers_as", [BOUND, None])
def test_a_bound_model_behind_an_alias_or_a_fallback_is_left_alone(server, model, answers_as):
    fallbacks = {} if answers_as else {"fallbacks": [{"model": BOUND}]}
    thinker = Thinker(server, model, model_name="smart", **fallbacks)
    model.provider.binding_model = answers_as or "smart"
    thinker.say(PICTURE)
    assert thinker.say(NEXT) == ("inlined=1; offloaded=0; reason=bound_reasoning", [200])


def test_an_alias_that_hides_its_model_is_refused_only_once(server, model):
    thinker = Thinker(server, model, model_name="smart")
    model.provider.binding_model = "smart"
    thinker.say(PICTURE)
    assert [thinker.say(user)[1] for user in (NEXT, LAST)] == [[400, 200], [200]]


def test_the_callers_own_behaviour_stands(server, model):
    thinking = THINKING | {"block_binding": {"prefix_mismatch_behavior": "error"}}
    thinker = Thinker(server, model, model_name="smart")
    model.provider.binding_model = "smart"
    thinker.say(PICTURE)
    thinker.fields["thinking"], thinker.beta = thinking, BINDING_BETA
    assert thinker.say(NEXT)[1] == [400]
    assert model.requests[-1].body["thinking"] == thinking


def test_an_error_that_names_no_image_never_edits_the_history(server, model):
    thinker = Thinker(server, model)
    thinker.say(PICTURE)
    model.provider.refuses_all = True
    assert thinker.say(User("And this.", png(2)))[1] == [400, 400]
    assert model.requests[-1].raw == model.requests[-2].raw


def test_thinking_between_tools_is_removed_from_the_edited_turn_to_the_edit(server, model):
    thinker = Thinker(server, model, thinking={"type": "between_tools"})
    model.provider.max_images = 2
    users = [NEXT, *(User("Look.", png(seed)) for seed in range(3)), NEXT, LAST]
    tries = [thinker.say(user) for user in users]
    assert [statuses for _, statuses in tries] == [[200]] * 3 + [[400, 200]] + [[200]] * 2
    assert "thinking=dropped" in tries[-1][0]
    replies = model.requests[-1].body["messages"][1::2]
    has_thinking = [reply["content"][0]["type"] == "thinking" for reply in replies]
    assert has_thinking == [True, False, False, True, True]
    assert model.requests[-1].body["thinking"] == {"type": "between_tools"}


def test_claudes_thinking_is_removed_behind_chat_completions(server, model):
    talk, history = Talk(server, model, "chat"), []
    model.provider = Provider(binding_model=BOUND, max_images=2)
    for user in [NEXT, *(User("Look.", png(seed)) for seed in range(3)), NEXT, LAST]:
        (message,) = talk.say([*history, user], model=BOUND).items
        thinking = {"type": "thinking", "signature": model.provider.sign(talk.sent)["signature"]}
        history += [user, Said([message | {"thinking_blocks": [thinking]}])]
    assert len(model.requests) - len(model.accepted) == 1
    replies = talk.sent.body["messages"][2::2]
    assert ["thinking_blocks" in reply for reply in replies] == [True, False, False, True, True]


def test_thinking_that_was_bound_to_a_forgotten_edit_is_dropped(server, model):
    thinker = Thinker(server, model)
    model.provider.max_images = 1
    for seed in range(2):
        thinker.say(User("Look.", png(seed)))
    reset = {"provider": thinker.talk.provider_name, "changes": None}
    server.api.patch("/api/once/config", json=reset).raise_for_status()
    model.provider.max_images = None
    assert [thinker.say(user)[1] for user in (NEXT, LAST)] == [[400, 200], [200]]
