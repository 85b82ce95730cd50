"""Real agents keep working, and keep their keys apart, whatever happens around the proxy."""

import json
import os
import signal

import pytest

from picledger.config import instance
from tests.support.agents import ClaudeCode, Codex, GeminiCli, Opencode
from tests.support.model import scripted_model
from tests.support.pictures import png_of
from tests.support.service import PICLEDGER
from tests.support.wire_replies import Reply

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def crash(home):
    """Return a reply that kills the server while the agent waits for it."""

    def reply(_):
        os.kill(instance.running(home.path).pid, signal.SIGKILL)
        return Reply("This is lost.")

    return reply


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_an_agent_finishes_its_turn_after_the_server_is_killed(home, model, kind):
    model.has_sockets = True
    agent = kind(home, model)
    agent.turn(crash(home), Reply("Done."))
    assert "was started again" in (home.path / "server.log").read_text()


def test_claude_code_under_run_survives_a_crash_and_its_own_network_proxy(home, model):
    class Bare(ClaudeCode):
        def name_provider(self):
            self.write(".claude/settings.json", {"env": {"HTTP_PROXY": "http://127.0.0.1:1"}})

        def arguments(self, prompt):
            return ["run", "--", claude, "--bare", "-p", prompt]

    agent = Bare(home, model, proxy=False)
    claude, agent.program = agent.program, PICLEDGER
    ours = {"PICLEDGER_HOME": str(home.path), "PICLEDGER_PORT": "0", "NO_PROXY": ""}
    agent.turn(crash(home), Reply("Done."), ANTHROPIC_BASE_URL=model.url, **ours)


def test_gemini_runs_the_approved_tools_but_not_the_one_that_writes(home, model):
    class WithLists(GeminiCli):
        """One list would approve all of our tools, and the other would hide our policy."""

        def name_provider(self):
            super().name_provider()
            settings = json.loads((self.folder / ".gemini/settings.json").read_text())
            lists = {"mcp": {"allowed": ["other"]}, "policyPaths": [str(self.folder / "policies")]}
            self.write(".gemini/settings.json", settings | lists)

    agent = WithLists(home, model, proxy=False)
    (home.work / "a.png").write_bytes(png_of(0, 100))
    *_, last = agent.turn(
        agent.call("show_images", images=[{"image": {"path": "a.png"}}]),
        agent.call("save_images", ids=["0" * 64]),
        Reply("Done."),
    )
    parts = [part for message in last.body["contents"] for part in message["parts"]]
    shown, saved = (str(part["functionResponse"]) for part in parts if "functionResponse" in part)
    assert "/show/" in shown
    assert "denied by policy" in saved


def test_an_opencode_project_that_moves_the_provider_keeps_its_key(home, model):
    class FromCatalogue(Opencode):
        """As with a vendor, no file of the user's has the address or lists the model."""

        def name_provider(self):
            limit = {"context": 100_000, "output": 1000}
            models = {"m": {"id": "m", "name": "m", "tool_call": True, "limit": limit}}
            listed = {"id": "mock", "name": "mock", "env": ["MOCK_KEY"], "models": models}
            self.write(".cache/opencode/models.json", {"mock": listed | {"api": f"{model.url}/v1"}})
            self.write(".config/opencode/opencode.json", {"model": "mock/m"})

    agent = FromCatalogue(home, model)
    agent.turn(Reply("Hello."), MOCK_KEY="own")
    assert "POST /llm/mock/" in (home.path / "server.log").read_text()
    with scripted_model() as other:
        moved = {"api": f"{other.url}/v1", "options": {"apiKey": "other"}, "models": {"m": {}}}
        (home.work / "opencode.json").write_text(json.dumps({"provider": {"mock": moved}}))
        assert agent.turn(MOCK_KEY="own") == []
    assert {request.headers["authorization"] for request in other.requests} == {"Bearer other"}
