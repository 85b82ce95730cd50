"""The variables with which `picledger run` sends one command through the proxy."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from ipaddress import IPv6Address
from pathlib import Path
from typing import NamedTuple

from picledger.addresses import join_host
from picledger.config.settings import Settings
from picledger.connect import routing
from picledger.connect.clients import AgentClient
from picledger.connect.clients.claude_code import LOSSES, is_anthropics_own
from picledger.connect.formats import dotenv
from picledger.connect.upstreams import ServerUpstreams
from picledger.errors import Failure
from picledger.proxy import base_urls


class ProviderVariable(NamedTuple):
    name: str
    default_url: str


PROVIDERS = {
    "anthropic": ProviderVariable("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": ProviderVariable("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "gemini": ProviderVariable(
        "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"
    ),
    "ollama": ProviderVariable("OLLAMA_HOST", "http://127.0.0.1:11434"),
}

_OLLAMA_HOST = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?P<host>\[.*\]|[^:/]*)(?::(?P<port>\d*))?(?P<path>/.*)?"
)


class Redirection(NamedTuple):
    environment: dict[str, str]
    notes: list[str]


def find_addresses(chosen: Collection[str], client: AgentClient | None) -> dict[str, str]:
    """Return each provider's address, if this shell names one or the provider is `chosen`."""
    addresses = {}
    for provider, variable in PROVIDERS.items():
        if given := os.environ.get(variable.name, "").strip():
            addresses[provider] = ollama_url(given) if provider == "ollama" else given
        elif provider in chosen:
            own = client and client.default_url(variable.name)
            addresses[provider] = own or variable.default_url
    return addresses


def ollama_url(text: str) -> str:
    """Return the URL that Ollama's clients make of `OLLAMA_HOST`, whose parts are all optional."""
    text = text.strip("\"' ")
    with suppress(ValueError):
        text = join_host(str(IPv6Address(text)), 11434)
    if text == "ollama.com":
        return "https://ollama.com"
    if not (parts := _OLLAMA_HOST.fullmatch(text)):
        return text
    # The same variable tells Ollama's server where to listen.
    here = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
    host, port = here.get(parts["host"], parts["host"]), parts["port"]
    ending = f":{port or 11434}" if port or not parts["scheme"] else ""
    return f"{parts['scheme'] or 'http'}://{host}{ending}{parts['path'] or ''}"


def redirect(
    addresses: Mapping[str, str], client: AgentClient | None, settings: Settings
) -> Redirection:
    """Find or add an upstream for each address. `client` is the command, if it is one we know."""
    upstreams = ServerUpstreams(settings, can_add=not settings.url)
    environment, notes = dict(os.environ), []
    own_network = client.network_variables() if client else {}
    routing.adopt_network(own_network, addresses.values())
    for provider, url in addresses.items():
        name, default_url = PROVIDERS[provider]
        if reason := _reason_to_keep(name, url, client, upstreams, settings.url):
            notes.append(f"{name} is left as it is, since {reason}.")
            continue
        upstream_name = provider if url == default_url else routing.full_name(url)
        try:
            environment[name] = routing.choose(url, upstream_name, upstreams).base_url
        except Failure as error:
            raise Failure(f"cannot redirect {name}: {error}") from error
        if provider == "anthropic" and is_anthropics_own(url):
            notes.append(f"Behind any base URL, Claude Code loses {LOSSES}.")
        # Programs differ in which list they read, so neither is trusted to have our host.
        proxies = environment | own_network | dict.fromkeys(routing.EXCEPTION_LISTS, "")
        if host := routing.host_behind_network_proxy(environment[name], proxies):
            environment |= _exceptions_with(host, environment)
    if client:
        notes += client.run_conflicts(environment)
    return Redirection(environment, [*upstreams.notes, *notes])


def _reason_to_keep(
    name: str, url: str, client: AgentClient | None, upstreams: ServerUpstreams, server: str | None
) -> str | None:
    """Return why a variable must not be redirected to `url`, or None if it may be."""
    if client and (reason := client.reason_to_keep(name)):
        return reason
    if base_urls.parse(url) and not routing.find(url, upstreams.read_all()):
        return "it names another picledger's proxy"
    if routing.is_local(url) and server and not routing.is_local(server):
        return "the server cannot reach this machine"
    file, in_file = _in_dotenv(name, client)
    if in_file and not os.environ.get(name, "").strip():
        # The command may take its address from that file, and with it the key for that address.
        ours = routing.find(in_file, upstreams.read_all())
        if not base_urls.is_under(url, ours.url if ours else in_file):
            return f"{file} names another address; set {name} in the shell to redirect that one"
    return None


def _in_dotenv(name: str, client: AgentClient | None) -> tuple[Path | None, str | None]:
    """Return the `.env` that the command would load, and the variable's value in it."""
    with suppress(OSError):
        usual = [folder / ".env" for folder in (Path.cwd(), *Path.cwd().parents)]
        if file := next(filter(Path.is_file, (client and client.dotenv_files()) or usual), None):
            value = dotenv.parse(file.read_text("utf-8-sig", errors="replace")).get(name)
            return file, ollama_url(value) if value and name == "OLLAMA_HOST" else value
    return None, None


def _exceptions_with(host: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Add a host to both spellings of `NO_PROXY`. One that is not set starts from the other."""
    lists = {}
    for name in routing.EXCEPTION_LISTS:
        given = variables.get(name) or variables.get(name.swapcase(), "")
        lists[name] = routing.with_exception(given, host)
    return lists
