"""Codex."""

from collections.abc import Mapping
from pathlib import Path

from picledger.connect.clients.base import (
    SERVER,
    WRITING_TOOL,
    AgentClient,
    CannotProxy,
    folder_from,
)
from picledger.connect.command import Command
from picledger.connect.routing import Provider

_OPENAI, _CHATGPT = "https://api.openai.com/v1", "https://chatgpt.com/backend-api/codex"
_START_SECONDS = 60
_SYSTEM_FILE = Path("/etc/codex/config.toml")  # the user's own file overrules it

# Codex gives an MCP server only a few variables, and those that its entry names.
_FORWARDED = """
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_CURRENT_DESKTOP
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS BROWSER WSL_INTEROP SSH_CONNECTION SSH_CLIENT
    SSH_TTY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_ENDPOINT_URL
    AWS_ENDPOINT_URL_S3
""".split()  # noqa: SIM905


class Codex(AgentClient):
    name, title, program = "codex", "Codex", "codex"
    is_terminal = True
    entry = ("mcp_servers", SERVER)
    timeout_key, timeout_units_per_second = "tool_timeout_sec", 1
    headless_needs = "`codex exec` cancels each show and question"

    @property
    def folder(self) -> Path:
        return folder_from("CODEX_HOME", Path.home() / ".codex")

    @property
    def config_file(self) -> Path:
        return self.folder / "config.toml"

    def register(self, server: Command) -> None:
        super().register(server)
        given = self.config.get(*self.entry, "env_vars")
        own = given if isinstance(given, list) else []
        self.config.put((*self.entry, "env_vars"), own + [n for n in _FORWARDED if n not in own])
        self.config.put_default((*self.entry, "startup_timeout_sec"), _START_SECONDS)
        # Otherwise its models call our tools from a script, which they then poll every 10 s.
        self.config.put_default((*self.entry, "omit_tools_from"), ["code_mode"])

    def approve(self) -> None:
        self.config.put((*self.entry, "default_tools_approval_mode"), "approve")
        self._wait_for_us()
        self.config.put_default((*self.entry, "tools", WRITING_TOOL, "approval_mode"), "prompt")

    def provider(self) -> Provider:
        """Keep the provider's name, since Codex files its sessions and its login under that."""
        config, for_all = self.config, self.files[_SYSTEM_FILE]
        for key in ("model_provider", "openai_base_url", "chatgpt_base_url"):
            if for_all.get(key) and not config.get(key):
                raise CannotProxy(f"its {key} comes from {for_all.path}")
        in_profile = config.get("profiles", str(config.get("profile")), "model_provider")
        name = str(in_profile or config.get("model_provider") or "openai")
        if name == "openai":
            return self._openai()
        keys = ("model_providers", name, "base_url")
        if not (url := config.get(*keys)):
            raise CannotProxy(f"its provider {name} has no base_url in {config.path}")
        return Provider(name, str(url), config.path, keys)

    def use_proxy(self, provider: Provider, base_url: str) -> None:
        super().use_proxy(provider, base_url)
        self._wait_for_us()

    def proxy_notes(self) -> list[str]:
        return ["Connect again if you change its provider, or between a key and a ChatGPT login."]

    def run_conflicts(self, variables: Mapping[str, str]) -> list[str]:
        return ["Codex ignores OPENAI_BASE_URL. Use `picledger connect codex --proxy` instead."]

    def run_command(self, options: str) -> None:
        return None

    def _wait_for_us(self) -> None:
        """Make Codex wait for our MCP server.

        Otherwise its first request may lack our tools, and find the proxy not yet started.
        """
        self.config.put_default((*self.entry, "required"), True)

    def _openai(self) -> Provider:
        config, keys = self.config, ("openai_base_url",)
        if url := config.get(*keys):
            return Provider(None, str(url), config.path, keys)
        login = self._login()
        if login == "chatgpt":
            if config.get("chatgpt_base_url"):
                raise CannotProxy(f"chatgpt_base_url in {config.path} may change its address")
            return Provider("chatgpt", _CHATGPT, config.path, keys, is_default=True)
        # Codex 0.177 ignores the variable. But with no login its key is the shell's, and a shell
        # that names an address holds a key for that address.
        variable = None if login else "OPENAI_BASE_URL"
        return Provider("openai", _OPENAI, config.path, keys, variable, is_default=True)

    def _login(self) -> str | None:
        if forced := self.config.get("forced_login_method"):
            return str(forced)
        if stored := self.files[self.folder / "auth.json"].values:
            mode = stored.get("auth_mode") or ("api" if stored.get("OPENAI_API_KEY") else "chatgpt")
            return "chatgpt" if str(mode).startswith("chatgpt") else "api"
        if self.config.get("cli_auth_credentials_store") in ("keyring", "auto"):
            raise CannotProxy(
                "its login is in the keyring, so its address is unknown; "
                f'set forced_login_method to "chatgpt" or "api" in {self.config_file}'
            )
        return None
