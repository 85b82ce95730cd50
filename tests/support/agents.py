"""Real agent clients, each with an empty home, a clean environment and a dummy key."""

import base64
import json
import os
import subprocess

from tests.support.outside import agent
from tests.support.pictures import png_of
from tests.support.service import PICLEDGER
from tests.support.wire_replies import Reply, format_of


class Agent:
    """A real agent whose provider is the scripted model, set up by `picledger connect` alone."""

    def __init__(self, home, model, *, proxy=True):
        self.home, self.model, self.proxy = home, model, proxy
        self.program = agent(self.name)
        self.folder = home.work.with_name(f"{self.name}-{id(self)}")
        self.folder.mkdir()
        self._has_session = False
        model.is_aside = self.is_aside
        self.name_provider()
        ours = {"PICLEDGER_HOME": str(home.path), "PICLEDGER_PORT": "0"}
        flags = ["--approve", *(["--proxy"] if proxy else [])]
        self._run([PICLEDGER, "connect", self.client, *flags], ours)

    def is_aside(self, request):
        return not request.body.get("tools")

    def turn(self, *replies, **shell):
        """Send one prompt, and return the requests that the model got for it."""
        self.model.queue[:], before = replies, len(self.model.requests)
        prompt = "Go on." if self._has_session else "Look."
        # Whatever it would fetch for itself goes to the scripted model, which refuses it.
        offline = {"HTTPS_PROXY": self.model.url, "NO_PROXY": "127.0.0.1"}
        output = self._run(
            [self.program, *self.arguments(prompt)], self.variables() | offline | shell
        )
        assert not self.model.queue, output
        self._has_session = True
        return [r for r in self.model.requests[before:] if format_of(r.path)]

    def call(self, tool, **arguments):
        """Return a reply that calls one of picledger's tools."""
        return Reply(calls=[(self.tool_prefix + tool, arguments)])

    def screenshots(self, count, about_bytes):
        """Return replies that make the agent look at one new file after another."""
        files = [self.home.work / f"shot-{step}.png" for step in range(count)]
        for step, file in enumerate(files):
            file.write_bytes(png_of(step, about_bytes))
        return [*map(self.view, files)]

    def write(self, name, values):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(values if isinstance(values, str) else json.dumps(values))

    def _run(self, command, variables):
        result = subprocess.run(
            command,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder)} | variables,
            cwd=self.home.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr


class Codex(Agent):
    name, client, tool_prefix = "codex", "codex", "mcp__picledger."
    offline = (
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "features.plugins=false",
        "features.apps=false",
    )

    def name_provider(self):
        """The built-in provider uses a WebSocket if the model has one, and else HTTP."""
        self.write(".codex/config.toml", f'openai_base_url = "{self.model.url}/v1"\n')

    def variables(self):
        return {"CODEX_API_KEY": "dummy"}

    def arguments(self, prompt):
        options = [f"--config={setting}" for setting in self.offline]
        resume = ["resume", "--last"] if self._has_session else []
        return [*options, "exec", "--skip-git-repo-check", "--model=vision-1", *resume, prompt]

    def view(self, file):
        return Reply(calls=[("view_image", {"path": str(file)})])


class ChatGptCodex(Codex):
    """Codex under a made-up ChatGPT login. `accounts_url` must serve `answer_for_accounts`."""

    def __init__(self, home, model, accounts_url):
        self.offline = (*self.offline, f'chatgpt_base_url="{accounts_url}/backend-api"')
        super().__init__(home, model)

    @staticmethod
    def answer_for_accounts(handler):
        account = {
            "id": "account",
            "workspace_backend_origin": "https://127.0.0.1:9",
            "account_routing_override": "NO_CONSTRAINT",
        }
        if not handler.path.endswith("/accounts/check"):
            return handler.answer(404)
        return handler.answer(body=json.dumps({"accounts": [account]}).encode())

    def name_provider(self):
        self.write(".codex/config.toml", f'openai_base_url = "{self.model.url}/backend-api/codex"')
        self.log_in("first")

    def log_in(self, token_id):
        account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"}
        claims = {"jti": token_id, "exp": 4_000_000_000, "https://api.openai.com/auth": account}
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
        tokens = dict.fromkeys(("id_token", "access_token", "refresh_token"), f"e30.{payload}.x")
        login = {"auth_mode": "chatgpt", "last_refresh": "2099-01-01T00:00:00Z"}
        self.write(".codex/auth.json", login | {"tokens": tokens | {"account_id": "account"}})

    def variables(self):
        return {}


class Opencode(Agent):
    name, client, tool_prefix = "opencode", "opencode", "picledger_"

    def name_provider(self):
        """Configure a provider, and a rule by which our tools need approval."""
        vision = {
            "attachment": True,
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"},
            "models": {"vision-1": vision},
        }
        config = {
            "model": "mock/vision-1",
            "provider": {"mock": provider},
            "permission": {"*": "ask", "read": "allow"},
            "experimental": {"continue_loop_on_deny": True},
        }
        self.write(".config/opencode/opencode.json", config)

    def variables(self):
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off}

    def arguments(self, prompt):
        return ["run", *(["--continue"] if self._has_session else []), prompt]

    def view(self, file):
        return Reply(calls=[("read", {"filePath": str(file)})])


class ClaudeCode(Agent):
    name, client, tool_prefix = "claude", "claude-code", "mcp__picledger__"

    def name_provider(self):
        self.write(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": self.model.url}})

    def variables(self):
        return {
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def arguments(self, prompt):
        return [*(["--continue"] if self._has_session else []), "-p", prompt]

    def view(self, file):
        return Reply(calls=[("Read", {"file_path": str(file)})])


class GeminiCli(Agent):
    name, client, tool_prefix = "gemini", "gemini", "mcp_picledger_"

    def name_provider(self):
        login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        self.write(".gemini/settings.json", login)
        self.write(".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={self.model.url}\n")

    def variables(self):
        return {
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def arguments(self, prompt):
        resume = ["--resume", "latest"] if self._has_session else []
        return ["--model", "gemini-3-pro", *resume, "-p", prompt]

    def view(self, file):
        return Reply(calls=[("read_file", {"file_path": str(file)})])
