"""Real agent clients, each with an empty home, a clean environment and a dummy key."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.outside import agent
from tests.support.pictures import png_of
from tests.support.service import PICLEDGER
from tests.support.wire_replies import Reply, format_of

PROXY_PAGE = Path(__file__).parents[2] / "docs/proxy.md"


class Agent:
    """It has picledger's MCP server, and sends its model requests to `base_url`."""

    upstream_path = ""
    """What its provider's base URL ends in."""

    def __init__(self, home, model, base_url):
        self.home, self.model, self.base_url = home, model, base_url
        self.program = agent(self.name)
        self.folder = home.work.with_name(f"{self.name}-{id(self)}")
        self.mcp_args = ["mcp", "--home", str(home.path)]
        self._has_session = False
        model.is_aside = self.is_aside

    def is_aside(self, request):
        return not request.body.get("tools")

    def turn(self, *replies):
        """Send one prompt, and return the requests that the model got for it."""
        self.model.queue[:], before = replies, len(self.model.requests)
        path = os.pathsep.join([str(Path(PICLEDGER).parent), os.environ["PATH"]])
        # Whatever it would fetch for itself goes to the scripted model, which refuses it.
        env = {"PATH": path, "HOME": str(self.folder), "HTTPS_PROXY": self.model.url}
        result = subprocess.run(
            [self.program, *self.arguments("Go on." if self._has_session else "Look.")],
            env=env | {"NO_PROXY": "127.0.0.1"} | self.set_up(),
            cwd=self.home.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert not self.model.queue, result.stdout + result.stderr
        self._has_session = True
        return [r for r in self.model.requests[before:] if format_of(r.path)]

    def screenshots(self, count, about_bytes):
        """Replies that make it look at one new file after another."""
        files = [self.home.work / f"shot-{step}.png" for step in range(count)]
        for step, file in enumerate(files):
            file.write_bytes(png_of(step, about_bytes))
        return [*map(self.view, files)]

    def write(self, name, content):
        file = self.folder / name
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else json.dumps(content))


class Codex(Agent):
    """With the settings in `docs/proxy.md`."""

    name, upstream_path = "codex", "/v1"
    offline = (
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "features.plugins=false",
        "features.apps=false",
    )

    def set_up(self):
        config = re.search(r"```toml\n(.*?)```", PROXY_PAGE.read_text(), re.DOTALL)[1]
        config = config.replace("BASE_URL", self.base_url)
        self.write(".codex/config.toml", config.replace('["mcp"]', json.dumps(self.mcp_args)))
        return {"OPENAI_API_KEY": "dummy"}

    def arguments(self, prompt):
        options = [f"--config={setting}" for setting in self.offline]
        resume = ["resume", "--last"] if self._has_session else []
        return [*options, "exec", "--skip-git-repo-check", "--model=vision-1", *resume, prompt]

    def view(self, file):
        return Reply(calls=[("view_image", {"path": str(file)})])


class Opencode(Agent):
    name, upstream_path = "opencode", "/v1"

    def set_up(self):
        vision = {
            "attachment": True,
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.base_url, "apiKey": "dummy"},
            "models": {"vision-1": vision},
        }
        mcp = {
            "picledger": {
                "type": "local",
                "command": ["picledger", *self.mcp_args],
                "timeout": 60_000,
            }
        }
        config = {"model": "mock/vision-1", "provider": {"mock": provider}, "mcp": mcp}
        self.write(".config/opencode/opencode.json", config)
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off}

    def arguments(self, prompt):
        return ["run", *(["--continue"] if self._has_session else []), prompt]

    def view(self, file):
        return Reply(calls=[("read", {"filePath": str(file)})])


class ClaudeCode(Agent):
    name = "claude"

    def set_up(self):
        mcp = {"picledger": {"command": "picledger", "args": self.mcp_args}}
        self.write(".claude.json", {"hasCompletedOnboarding": True, "mcpServers": mcp})
        return {
            "ANTHROPIC_BASE_URL": self.base_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def arguments(self, prompt):
        return [*(["--continue"] if self._has_session else []), "-p", prompt]

    def view(self, file):
        return Reply(calls=[("Read", {"file_path": str(file)})])


class GeminiCli(Agent):
    name = "gemini"

    def set_up(self):
        security = {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}
        settings = {
            "security": security,
            "privacy": {"usageStatisticsEnabled": False},
            "mcpServers": {"picledger": {"command": "picledger", "args": self.mcp_args}},
        }
        self.write(".gemini/settings.json", settings)
        return {
            "GOOGLE_GEMINI_BASE_URL": self.base_url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "1",
        }

    def arguments(self, prompt):
        resume = ["--resume", "latest"] if self._has_session else []
        return ["--yolo", "--model", "gemini-3-pro", *resume, "-p", prompt]

    def view(self, file):
        return Reply(calls=[("read_file", {"file_path": str(file)})])
