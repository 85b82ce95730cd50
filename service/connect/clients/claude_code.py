"""Claude Code."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import UNSET

from picledger.connect import routing
from picledger.connect.clients.base import (
    APPROVED_TOOLS,
    SERVER,
    AgentClient,
    CannotProxy,
    folder_from,
    is_on,
)
from picledger.connect.records import Change
from picledger.connect.routing import Provider
from picledger.proxy import base_urls

LOSSES = (
    "Remote Control, its organisation's managed settings and its way of sending each message once"
)
"""What Claude Code gives up behind any base URL but Anthropic's own."""

_BASE_URL = "ANTHROPIC_BASE_URL"
_BACK_END_SWITCHES = (
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    # This one does read the base URL, but as the address of an organisation's sign-in and policy.
    "CLAUDE_CODE_USE_GATEWAY",
)
_NETWORK_VARIABLE = re.compile(r"(?:https?|all|no)_proxy|NODE_EXTRA_CA_CERTS", re.IGNORECASE)


def is_anthropics_own(url: str) -> bool:
    return base_urls.is_under(url.lower(), "https://api.anthropic.com")


class ClaudeCode(AgentClient):
    name, title, program = "claude-code", "Claude Code", "claude"
    is_terminal = True
    reads_both_exception_lists = True
    entry_type = "stdio"
    timeout_key = "timeout"
    headless_needs = "`claude -p` refuses the tools unless --allowedTools names them"

    @property
    def folder(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")

    @property
    def config_file(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"

    @property
    def _settings_file(self) -> Path:
        return self.folder / "settings.json"

    def approve(self) -> None:
        for tool in APPROVED_TOOLS:
            rule = f"mcp__{SERVER}__{tool}"
            self.files[self._settings_file].add_item(("permissions", "allow"), rule)

    def speaks_messages(self) -> bool:
        return True

    def provider(self) -> Provider:
        """Accept only an address that is in its settings already, since they overrule a shell."""
        own = self._own_variables()
        if reason := self.reason_to_keep(_BASE_URL):
            raise CannotProxy(reason)
        url = own.get(_BASE_URL, os.environ.get(_BASE_URL, "")).strip()
        if not url or is_anthropics_own(url):
            raise CannotProxy(
                f"it is on Anthropic's own API. Behind any base URL it would lose {LOSSES}",
                run_options=None if _BASE_URL in own else "--provider anthropic",
            )
        if _BASE_URL not in own:
            raise CannotProxy.only_in_shell(_BASE_URL)
        return Provider(None, url, self._settings_file, ("env", _BASE_URL))

    def use_proxy(self, provider: Provider, base_url: str) -> None:
        super().use_proxy(provider, base_url)
        # It then waits for our MCP server, which starts the proxy, before its first request.
        self.config.put_default((*self.entry, "alwaysLoad"), True)
        self._add_exception(base_url)

    def proxy_notes(self) -> list[str]:
        if (name := _list_begun_by(self.files[self._settings_file].changes)) is None:
            return []
        return [
            f"Its settings name a network proxy, so they now have a {name} with our host and this "
            "shell's exceptions. Connect again when those change."
        ]

    def outdated(self, changes: Iterable[Change]) -> str | None:
        own = routing.exceptions_in(self.network_variables())
        missing = [host for host in routing.exceptions_in(os.environ) if host not in own]
        if missing and own and (name := _list_begun_by(changes)):
            return f"the {name} in its settings lacks this shell's {', '.join(missing)}"
        return None

    def reason_to_keep(self, variable: str) -> str | None:
        in_force = dict(os.environ) | self._own_variables()
        switch = next((name for name in _BACK_END_SWITCHES if is_on(in_force.get(name))), None)
        return f"{switch} chooses another back end" if switch and variable == _BASE_URL else None

    def run_conflicts(self, variables: Mapping[str, str]) -> list[str]:
        own, file = self._own_variables(), self._settings_file
        if self.reason_to_keep(_BASE_URL):
            return []
        if _BASE_URL in own and not base_urls.parse(own[_BASE_URL]):
            return [
                f"Claude Code bypasses the proxy, since {_BASE_URL} in {file} overrules the "
                "shell's. For that address, use `picledger connect claude-code --proxy`."
            ]
        url = variables.get(_BASE_URL, "")
        if host := routing.host_behind_network_proxy(url, {**variables, **own}, reads_both=True):
            return [f"For Claude Code to reach the proxy, add {host} to NO_PROXY in {file}."]
        return []

    def network_variables(self) -> dict[str, str]:
        own = self._own_variables()
        return {name: own[name] for name in filter(_NETWORK_VARIABLE.fullmatch, own)}

    def _add_exception(self, base_url: str) -> None:
        """Keep a network proxy that its settings name from catching its requests to us.

        A variable in its settings replaces the shell's of the same spelling. So a new list takes
        a spelling that this shell does not use, if there is one. It begins with the shell's
        entries, because the commands that Claude Code starts may read only that spelling.
        """
        own = self.network_variables()
        if host := routing.host_behind_network_proxy(base_url, own, reads_both=True):
            in_shell = [name for name in routing.EXCEPTION_LISTS if os.environ.get(name)]
            unused = "no_proxy" if in_shell == ["NO_PROXY"] else "NO_PROXY"
            name = next((name for name in routing.EXCEPTION_LISTS if name in own), unused)
            start = own.get(name, ",".join(routing.exceptions_in(os.environ)))
            self.files[self._settings_file].put(("env", name), routing.with_exception(start, host))

    def _own_variables(self) -> dict[str, str]:
        given = self.files[self._settings_file].get("env")
        pairs = given.items() if isinstance(given, dict) else ()
        return {name: str(value) for name, value in pairs if value is not None}


def _list_begun_by(changes: Iterable[Change]) -> str | None:
    """Return the name of the list of proxy exceptions that these edits began, if they began one."""
    added = (str(change.keys[-1]) for change in changes if change.old is UNSET)
    return next((name for name in added if name in routing.EXCEPTION_LISTS), None)
