"""opencode."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from picledger.connect.clients.base import (
    APPROVED_TOOLS,
    SERVER,
    WRITING_TOOL,
    AgentClient,
    CannotProxy,
    folder_from,
)
from picledger.connect.command import Command
from picledger.connect.formats import Keys, lookup
from picledger.connect.routing import Provider
from picledger.proxy import base_urls

_REFERENCE = re.compile(r"(?:\{env:|\{file:|\$\{)([^}]*)\}")
_FILES = ("opencode.jsonc", "opencode.json", "config.json")  # it merges them; the first wins


class _Vendor(NamedTuple):
    url: str
    key_variable: str
    url_variable: str | None = None


# These vendors' addresses are in their SDKs, and not in opencode's catalogue.
_VENDORS = {
    "anthropic": _Vendor("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openai": _Vendor("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "google": _Vendor("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
    "groq": _Vendor("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "mistral": _Vendor("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "xai": _Vendor("https://api.x.ai/v1", "XAI_API_KEY"),
}


class Opencode(AgentClient):
    name, title, program = "opencode", "opencode", "opencode"
    is_terminal = True
    entry = ("mcp", SERVER)
    variables_key = "environment"
    entry_type = "local"
    timeout_key = "timeout"  # it also limits the server's start
    headless_needs = "`opencode run` refuses the tools if your `permission` rules say to ask"

    @property
    def folder(self) -> Path:
        return _own_folder("XDG_CONFIG_HOME", ".config")

    @property
    def config_file(self) -> Path:
        with_comments = self.folder / "opencode.jsonc"
        return with_comments if with_comments.exists() else self.folder / "opencode.json"

    def register(self, server: Command) -> None:
        if self.config.is_new:  # else opencode adds this, and `disconnect` leaves the file
            self.config.put_default(("$schema",), "https://opencode.ai/config.json")
        super().register(server)

    def approve(self) -> None:
        """Add permission rules. The last one that matches counts, and with none a tool runs."""
        if isinstance(for_all := self._setting("permission"), str):
            self.config.put(("permission",), {"*": for_all})
        for tool in APPROVED_TOOLS:
            self.config.put(("permission", f"{SERVER}_{tool}"), "allow")
        wider = [self._setting("permission", pattern) for pattern in ("*", f"{SERVER}_*")]
        if "deny" not in wider:
            self.config.put_default(("permission", f"{SERVER}_{WRITING_TOOL}"), "ask")

    def provider(self) -> Provider:
        """A new address goes in `api`, which a project's file can overrule in every way.

        `options.baseURL` wins over a model's own address, that over `api`, and `api` over the
        vendor's variable.
        """
        name, file = self._provider_name(), self.config_file
        api = ("provider", name, "api")
        for keys in (("provider", name, "options", "baseURL"), api):
            if url := self._setting(*keys):
                if reference := _REFERENCE.search(str(url)):
                    raise CannotProxy(f"its address depends on {reference[0]}, which may change")
                return Provider(name, str(url), file, keys)
        logins = self._logins()
        if lookup(logins, (name, "type")) == "oauth":
            raise CannotProxy(f"it signs in to {name} by OAuth, and then chooses its own address")
        if any(lookup(login, ("type",)) == "wellknown" for login in logins.values()):
            raise CannotProxy("its organisation's remote configuration may name its address")
        if not (self._setting("provider", name, "models") or self._models_in_use(name)):
            raise CannotProxy(f'its model is unknown; set "model" in {file}')
        if vendor := _VENDORS.get(name):
            guard = _guard(name) if vendor.url_variable else None
            return Provider(
                name, vendor.url, file, api, vendor.url_variable, is_default=True, guard=guard
            )
        return Provider(name, self._listed_url(name), file, api, is_default=True)

    def use_proxy(self, provider: Provider, base_url: str) -> None:
        """Set the address, and list the models in use, since `api` counts only for those listed."""
        super().use_proxy(provider, base_url)
        if provider.is_default and (name := provider.name):
            for model in self._models_in_use(name):
                if self._setting(*(keys := ("provider", name, "models", model))) is None:
                    self.config.put(keys, {})

    def default_url(self, variable: str) -> str | None:
        return next((one.url for one in _VENDORS.values() if one.url_variable == variable), None)

    def shell_conflict(self, base_url: str, provider_url: str) -> str | None:
        variable = str(self._setting(*_guard(self._provider_name())) or "").partition("=")[0]
        value = os.environ.get(variable, "").strip()
        if not value or any(base_urls.is_under(url, value) for url in (base_url, provider_url)):
            return None
        return f"{variable} names another address in this shell, so the proxy refuses its requests"

    def speaks_messages(self) -> bool:
        name = self._provider_name()
        return "anthropic" in str(self._setting("provider", name, "npm") or name)

    def proxy_notes(self) -> list[str]:
        name = self._provider_name()
        if self._setting("provider", name, "options", "baseURL"):
            return ["Its other providers do not use the proxy. Connect again if you change to one."]
        models = ", ".join(self._setting("provider", name, "models") or ()) or "none"
        return [
            f"Only the models in provider.{name}.models use the proxy: {models}. "
            "Connect again if you change to another."
        ]

    def _put_command(self, server: Command) -> None:
        self.config.put((*self.entry, "command"), [server.program, *server.arguments])

    def _setting(self, *keys: str | int) -> Any:
        found = (self.files[self.folder / name].get(*keys) for name in _FILES)
        return next((value for value in found if value is not None), None)

    def _provider_name(self) -> str:
        """Return the provider of its configured model, or of its last model, or its only one."""
        if models := self._models():
            return models[0][0]
        with_key = [name for name, vendor in _VENDORS.items() if os.getenv(vendor.key_variable)]
        match list(self._setting("provider") or dict.fromkeys([*self._logins(), *with_key])):
            case [only]:
                return str(only)
        raise CannotProxy(f'its provider is unknown; set "model" in {self.config_file}')

    def _models(self) -> list[tuple[str, str]]:
        """Return the provider and the id of its configured model, and of those used lately."""
        given = str(self._setting("model") or "")
        name, _, model = _REFERENCE.sub(lambda found: os.getenv(found[1], ""), given).partition("/")
        state = self.files[_own_folder("XDG_STATE_HOME", ".local/state") / "model.json"]
        recent = given_list if isinstance(given_list := state.get("recent"), list) else []
        used = [(lookup(one, ("providerID",)), lookup(one, ("modelID",))) for one in recent]
        return [(str(name), str(model or "")) for name, model in [(name, model), *used] if name]

    def _models_in_use(self, provider_name: str) -> list[str]:
        return [model for name, model in self._models() if name == provider_name and model]

    def _logins(self) -> dict[str, Any]:
        return self.files[_own_folder("XDG_DATA_HOME", ".local/share") / "auth.json"].values

    def _listed_url(self, name: str) -> str:
        """Return a provider's address from opencode's catalogue. Raises `CannotProxy`.

        One base URL cannot serve a provider whose models have addresses of their own.
        """
        catalogue = self.files[_own_folder("XDG_CACHE_HOME", ".cache") / "models.json"]
        url, models = catalogue.get(name, "api"), catalogue.get(name, "models") or {}
        own_urls = {catalogue.get(name, "models", model, "provider", "api") for model in models}
        if not url or "${" in url or own_urls - {None, url}:
            raise CannotProxy(
                f"the address of {name} is unknown; "
                f"set provider.{name}.options.baseURL in {self.config_file}"
            )
        return str(url)


def _guard(provider_name: str) -> Keys:
    return "provider", provider_name, "options", "headers", base_urls.VARIABLE_HEADER


def _own_folder(variable: str, default: str) -> Path:
    """Return one of opencode's folders, which follow the XDG variables on every platform."""
    return folder_from(variable, Path.home() / default) / "opencode"
