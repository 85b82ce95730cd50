"""What `connect` needs to know about a client. The defaults suit the usual `mcpServers` file."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import ClassVar, Self

from picledger.connect import command
from picledger.connect.command import Command
from picledger.connect.document import Document, Documents
from picledger.connect.formats import Keys
from picledger.connect.records import Change
from picledger.connect.routing import Provider
from picledger.schemas import tools

SERVER = "picledger"
"""Our entry's name. The proxy looks for it among a request's tools."""

APPROVED_TOOLS = tuple(
    tool.name
    for tool in (
        tools.SHOW_IMAGES,
        tools.ASK_USER_CHOICE,
        tools.WAIT_FOR_CHOICE,
        tools.READ_IMAGE,
        tools.FIND_IMAGES,
        tools.READ_INBOX,
    )
)
WRITING_TOOL = tools.SAVE_IMAGES.name

# A call waits this long for an answer, so an hour costs two requests to the model.
_WAIT_SECONDS = 1_800
# A call's time limit must be longer by this much, to start the server and to add images.
_MARGIN_SECONDS = 30

# An entry that was written for MCP over HTTP cannot keep these beside a command.
_HTTP_KEYS = (
    "url",
    "httpUrl",
    "headers",
    "oauth",
    "http_headers",
    "env_http_headers",
    "bearer_token",
    "bearer_token_env_var",
)


class CannotProxy(Exception):
    """The reason why this client, as it is set up, cannot use the proxy."""

    def __init__(self, reason: str, run_options: str | None = None) -> None:
        super().__init__(reason)
        self.run_options = run_options
        """The options with which `picledger run` can do what `connect` cannot, if there are any."""

    @classmethod
    def only_in_shell(cls, variable: str) -> Self:
        return cls(
            f"its address is only in this shell's {variable}, and a setting would also send "
            "the keys of other shells there",
            run_options="",
        )


class AgentClient(ABC):
    """One agent program. Its methods edit `files`, which stay in memory until they are saved."""

    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str | None] = None
    """The command that starts the client."""
    is_terminal: ClassVar[bool] = False
    """Whether it runs in a terminal, where it draws no images and settings approve its tools."""
    rewrites_config: ClassVar[bool] = False
    """Whether it saves its configuration from memory, and so undoes edits made while it runs."""
    reads_both_exception_lists: ClassVar[bool] = False
    """Whether `NO_PROXY` counts beside `no_proxy`. Most programs read it only in its absence."""
    entry: ClassVar[Keys] = ("mcpServers", SERVER)
    variables_key: ClassVar[str] = "env"
    entry_type: ClassVar[str | None] = None
    timeout_key: ClassVar[str | None] = None
    """The key in our entry for a call's time limit."""
    timeout_units_per_second: ClassVar[int] = 1_000
    headless_needs: ClassVar[str] = ""
    """What goes wrong in a headless run if our tools are not approved, in words for the user."""

    def __init__(self) -> None:
        self.files = Documents()

    @property
    @abstractmethod
    def folder(self) -> Path:
        """The folder in which the client keeps a user's settings."""

    @property
    @abstractmethod
    def config_file(self) -> Path:
        """The file that lists the client's MCP servers."""

    @property
    def config(self) -> Document:
        return self.files[self.config_file]

    def is_found(self) -> bool:
        is_on_path = bool(self.program and shutil.which(self.program))
        return is_on_path or self.folder.exists() or self.config_file.exists()

    def register(self, server: Command) -> None:
        """Write our entry. If the file has one already, its other keys stay."""
        config, entry = self.config, self.entry
        if self.entry_type or config.get(*entry, "type"):
            config.put((*entry, "type"), self.entry_type or "stdio")
        self._put_command(server)
        for name, value in server.variables.items():
            config.put((*entry, self.variables_key, name), value, secret=name in command.SECRETS)
        for name in (command.URL, command.TOKEN):
            if name not in server.variables:
                config.remove((*entry, self.variables_key, name))
        for key in _HTTP_KEYS:
            config.remove((*entry, key))
        if config.get(*entry, "enabled") is False:
            config.put((*entry, "enabled"), True)
        if self.timeout_key:
            self._allow_long_waits(self.timeout_key)

    def registered(self) -> Command | None:
        """Return the command in our entry, or None if there is no entry.

        Its `program` is empty if the entry has no command.
        """
        if not isinstance(entry := self.config.get(*self.entry), dict):
            return None
        given, variables = entry.get("command"), entry.get(self.variables_key)
        program, *arguments = given if given and isinstance(given, list) else [given or ""]
        arguments += more if isinstance(more := entry.get("args"), list) else []
        variables = variables if isinstance(variables, dict) else {}
        return Command(str(program), arguments, {k: str(v) for k, v in variables.items()})

    def allowed_wait(self) -> float:
        """Return the seconds that a call may wait within our entry's time limit, or 0 for none."""
        limit = self.timeout_key and self.config.get(*self.entry, self.timeout_key)
        if not isinstance(limit, int | float):
            return 0
        return limit / self.timeout_units_per_second - _MARGIN_SECONDS

    def approve(self) -> None:  # noqa: B027
        """Let `APPROVED_TOOLS` run unasked."""

    def outdated(self, changes: Iterable[Change]) -> str | None:
        """Describe an edit, among those that `connect` made, that should be made anew."""
        return None

    def provider(self) -> Provider:
        """Return the provider that the client's files name, whatever the shell says.

        Raises `CannotProxy` if no setting can send that provider's requests through the proxy.

        Each way of starting it must reach the same provider after `use_proxy` as before. So the
        setting replaces one that already overrules the shell, or else must not overrule it.
        """
        raise CannotProxy("its configuration file has no setting for the model's address")

    def use_proxy(self, provider: Provider, base_url: str) -> None:
        self.files[provider.file].put(provider.keys, base_url, secret=True)
        if provider.guard:
            name = provider.variable
            self.files[provider.file].put(provider.guard, f"{name}={{env:{name}}}")

    def speaks_messages(self) -> bool:
        """Return whether the client is known to use Anthropic's Messages API with its provider."""
        return False

    def proxy_notes(self) -> list[str]:
        """Return notes on when the client would miss the proxy, although its files name it."""
        return []

    def shell_conflict(self, base_url: str, provider_url: str) -> str | None:
        """Describe how a variable of this shell keeps the client from the proxy, if one does."""
        return None

    def default_url(self, variable: str) -> str | None:
        """Return the client's default for a variable, if that differs from the vendor's SDK's."""
        return None

    def dotenv_files(self) -> list[Path]:
        """Return the `.env` files that it looks for, in order, if it has an order of its own."""
        return []

    def reason_to_keep(self, variable: str) -> str | None:
        """Return why `picledger run` must leave this variable as it is, if it must."""
        return None

    def run_conflicts(self, variables: Mapping[str, str]) -> list[str]:
        """Return what would keep the client from the proxy under `picledger run`'s variables."""
        return []

    def run_command(self, options: str) -> str | None:
        """Return the command that starts the client through `picledger run`, if that works."""
        return " ".join(filter(None, ["picledger run", options, "--", self.program]))

    def network_variables(self) -> dict[str, str]:
        """Return the variables for a network proxy and certificates that its own files set."""
        return {}

    def _allow_long_waits(self, key: str) -> None:
        """Raise a call's time limit unless the user has set one, and tell our server what it is."""
        units, wait = self.timeout_units_per_second, (*self.entry, self.variables_key, command.WAIT)
        self.config.put_default((*self.entry, key), (_WAIT_SECONDS + _MARGIN_SECONDS) * units)
        if (allowed := self.allowed_wait()) > tools.WAIT_SECONDS:
            self.config.put(wait, f"{int(min(allowed, _WAIT_SECONDS))}s")
        else:
            self.config.remove(wait)

    def _put_command(self, server: Command) -> None:
        self.config.put((*self.entry, "command"), server.program)
        self.config.put((*self.entry, "args"), server.arguments)


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable, "").strip() or default).expanduser().absolute()


def is_on(value: object) -> bool:
    """Return whether the value of a variable that works as a switch turns it on."""
    return str(value).strip().lower() in ("1", "true", "yes", "on")
