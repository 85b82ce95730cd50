"""Gemini CLI."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from picledger.connect.clients.base import (
    APPROVED_TOOLS,
    SERVER,
    WRITING_TOOL,
    AgentClient,
    CannotProxy,
    folder_from,
)
from picledger.connect.command import Command
from picledger.connect.records import Change
from picledger.connect.routing import Provider

_BASE_URL = "GOOGLE_GEMINI_BASE_URL"
_GOOGLE = "https://generativelanguage.googleapis.com"
_ALLOWED_SERVERS = ("mcp", "allowed")
_LOGIN = ("security", "auth", "selectedType")
_API_KEY_LOGIN = "gemini-api-key"
_POLICY_PATHS = ("policyPaths",)

# Its settings become policy rules too: `mcp.allowed` has priority 100, a server's `trust` 200, and
# `tools.exclude` 400.
_ALLOW_RULE = {"toolName": [*APPROVED_TOOLS], "decision": "allow", "priority": 300}
_ASK_RULE = {
    "toolName": WRITING_TOOL,
    "decision": "ask_user",
    "priority": 150,
    "modes": ["default", "autoEdit"],
}


class Gemini(AgentClient):
    name, title, program = "gemini", "Gemini CLI", "gemini"
    is_terminal = True
    timeout_key = "timeout"
    headless_needs = "`gemini -p` refuses the tools unless a policy allows them"

    @property
    def folder(self) -> Path:
        return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"

    @property
    def config_file(self) -> Path:
        return self.folder / "settings.json"

    @property
    def _variables_file(self) -> Path:
        """Gemini CLI reads only the first `.env` that it finds, so ours must not hide another."""
        own, general = self.folder / ".env", self.folder.parent / ".env"
        return general if general.is_file() and self.files[own].content() is None else own

    def register(self, server: Command) -> None:
        super().register(server)
        # It starts no server that this list lacks, and runs every tool of a listed one unasked.
        if self.config.get(*_ALLOWED_SERVERS):
            self.config.add_item(_ALLOWED_SERVERS, SERVER)
            self._add_rule(_ASK_RULE)

    def approve(self) -> None:
        self._add_rule(_ALLOW_RULE)

    def outdated(self, changes: Iterable[Change]) -> str | None:
        if any(change.keys == ("tools", "allowed") for change in changes):
            return "the tools are approved in tools.allowed, which Gemini CLI 1.0 will not read"
        return None

    def provider(self) -> Provider:
        """Use its `.env`. A shell overrules that, so an alias for another address still works."""
        if (login := self.config.get(*_LOGIN)) is None:
            # With a base URL and no login it stops, and to choose one for the user would overrule
            # GOOGLE_GENAI_USE_VERTEXAI and GOOGLE_GENAI_USE_GCA.
            raise CannotProxy("it has no login yet; choose the API key in its /auth, then connect")
        if login != _API_KEY_LOGIN:
            raise CannotProxy(f"it signs in by {login}, and uses {_BASE_URL} only with an API key")
        file, keys = self._variables_file, (_BASE_URL,)
        above = (up / name for up in Path.home().parents for name in (".gemini/.env", ".env"))
        if not file.exists() and (hidden := next(filter(os.path.isfile, above), None)):
            reason = f"it reads {hidden}, which a new {file} would hide"
            raise CannotProxy(reason, run_options="--provider gemini")
        if url := self.files[file].get(*keys):
            return Provider(None, url, file, keys, _BASE_URL)
        return Provider("gemini", _GOOGLE, file, keys, _BASE_URL, is_default=True)

    def proxy_notes(self) -> list[str]:
        return [
            f"It reads {self._variables_file} only in a trusted folder with no .env of its own. "
            f"Elsewhere, `{self.run_command('--provider gemini')}` uses the proxy to Google."
        ]

    def dotenv_files(self) -> list[Path]:
        here = Path.cwd()
        folders = (here, *here.parents, self.folder.parent)
        return [folder / name for folder in folders for name in (".gemini/.env", ".env")]

    def run_conflicts(self, variables: Mapping[str, str]) -> list[str]:
        if self.config.get(*_LOGIN) == _API_KEY_LOGIN:
            return []
        return [f"Gemini CLI uses {_BASE_URL} only once you choose the API key in its /auth."]

    def shell_conflict(self, base_url: str, provider_url: str) -> str | None:
        if os.environ.get(_BASE_URL, base_url) == base_url:
            return None
        return f"{_BASE_URL} is set in this shell and overrules its file, so it bypasses the proxy"

    def _add_rule(self, rule: Mapping[str, object]) -> None:
        """Add a rule about our tools to a policy file of our own."""
        policy = self.files[self.folder / "policies" / f"{SERVER}.toml"]
        rules = given if isinstance(given := policy.get("rule"), list) else []
        if (ours := {"mcpName": SERVER, **rule}) not in rules:
            policy.put(("rule",), [*rules, ours])
        if self.config.get(*_POLICY_PATHS):  # it then reads those in place of its policies folder
            self.config.add_item(_POLICY_PATHS, str(policy.path))
