"""Real agents take screenshots through the proxy, with default settings."""

import re

import pytest

from tests.support.agents import ClaudeCode, Codex, GeminiCli, Opencode
from tests.support.provider import Provider
from tests.support.wire_replies import Reply

pytestmark = pytest.mark.timeout(300)

STEPS = 12


def start(kind, home, model):
    return kind(home, model, home.serve().upstream(model.url + kind.upstream_path))


@pytest.mark.parametrize("kind", [Codex, Opencode])
def test_a_loop_holds_at_most_ten_images_and_the_next_turn_none(home, model, kind):
    agent = start(kind, home, model)
    requests = agent.turn(*agent.screenshots(STEPS, 20_000))
    assert [request.images for request in requests] == [*range(11), 3, 4]
    (later,) = agent.turn()
    assert (later.images, len(later.placeholders)) == (0, STEPS)
    assert home.json("once")["saved"]["images"] == 8 + 8 + STEPS


def test_gemini_clis_images_are_counted_and_replaced(home, model):
    agent = start(GeminiCli, home, model)
    requests = [*agent.turn(*agent.screenshots(3, 20_000)), *agent.turn()]
    assert [request.images for request in requests] == [0, 1, 2, 3, 0]
    assert len(requests[-1].placeholders) == home.json("once")["saved"]["images"] == 3


def test_codex_looks_again(home, model):
    def look_again(request):
        image_id = re.search("[0-9a-f]{64}", request.placeholders[0])[0]
        return Reply(calls=[("mcp__picledger.read_image", {"id": image_id})])

    agent = start(Codex, home, model)
    first = agent.turn(*agent.screenshots(1, 20_000))
    again = agent.turn(look_again)
    assert [request.images for request in (*first, *again)] == [0, 1, 0, 1]


def test_claude_code_passes_the_size_limit_and_the_chat_goes_on(home, model):
    model.provider = Provider(max_request_bytes=1_000_000, binding_model="claude-opus-5-6")
    agent = start(ClaudeCode, home, model)
    requests = [*agent.turn(*agent.screenshots(STEPS, 100_000)), *agent.turn()]
    refused = [at for at, request in enumerate(requests) if request.status != 200]
    assert [requests[at].status for at in refused] == [413]
    assert not any(request.placeholders for request in requests[: refused[0]])
    assert requests[-1].placeholders
    assert model.provider.dropped
    assert "no_read_image" not in home.run("once").stdout
