"""Checks that each connected client would still work."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from picledger import __version__
from picledger.cli.checks.base import Finding, fault, ok, warning
from picledger.config import units
from picledger.config.settings import Settings
from picledger.connect import command, operations, records, routing, state
from picledger.connect.clients import CLIENTS, AgentClient, CannotProxy
from picledger.connect.command import Command
from picledger.connect.formats import lookup
from picledger.connect.upstreams import ServerUpstreams
from picledger.dsh import profile
from picledger.errors import Failure
from picledger.schemas import tools
from picledger.schemas.once import UpstreamView
from picledger.storage import platform
from picledger.storage.errors import StoreError

_CHECK = "clients"


def check(settings: Settings, known: Sequence[UpstreamView] | None) -> Iterator[Finding]:
    """Check each client. `known` is None if the server's upstreams could not be read."""
    findings = []
    for kind in CLIENTS.values():
        client = kind()
        try:
            findings += _check_client(client, settings, known)
        except (Failure, StoreError) as error:
            was_connected = records.path(settings.home, client.name, client.folder).exists()
            level = fault if was_connected else warning
            findings.append(level(_CHECK, f"{client.name}: {error}", "Correct that file."))
    findings += [_check_bridge(*found) for found in profile.bridge_versions().items()]
    remedy = "Run `picledger connect`, which lists those that it finds."
    yield from findings or [warning(_CHECK, "none is connected", remedy)]


def _check_client(
    client: AgentClient, settings: Settings, known: Sequence[UpstreamView] | None
) -> list[Finding]:
    if (entry := client.registered()) is None:
        return _check_leftovers(client, settings)
    again = f"Run `picledger connect {client.name}` again."
    faults = [(text, again) for text in _entry_faults(client, entry)]
    switch = f"To use this shell's settings instead, run `picledger connect {client.name}`."
    warnings = [(text, switch) for text in _differences(entry, settings)]
    if not warnings:
        faults += _proxy_faults(client, settings, known, again)
        recorded = operations.find_record(client, settings.home)
        if outdated := recorded and client.outdated(recorded.connection.changes()):
            warnings.append((outdated, again))
    if Path(entry.program).is_absolute() and not faults and not _is_ours(entry.program):
        warnings.append((f"it runs another installation, {entry.program}", again))
    findings = [
        kind(_CHECK, f"{client.name}: {text}", remedy)
        for kind, found in ((fault, faults), (warning, warnings))
        for text, remedy in found
    ]
    return findings or [ok(_CHECK, f"{client.name}: connected in {client.config_file}")]


def _check_bridge(name: str, version: str) -> Finding:
    """Check a dsh profile's copy of the bridge, which an upgrade leaves as it was."""
    if version == __version__:
        return ok(_CHECK, f"dsh: installed in the profile {name}")
    detail = f"dsh: the profile {name} has the bridge of release {version}"
    return fault(_CHECK, detail, f"Run `picledger dsh install --profile {name}`.")


def _check_leftovers(client: AgentClient, settings: Settings) -> list[Finding]:
    """Check a client without our entry, which someone may have removed without `disconnect`."""
    if operations.find_record(client, settings.home) is None:
        return []
    detail = f"{client.name}: our entry is gone from {client.config_file}"
    remedy = f"Run `picledger connect {client.name}`, or `picledger disconnect {client.name}`."
    if operations.base_url_in_files(client):
        return [fault(_CHECK, f"{detail}, so nothing starts the proxy that it still uses", remedy)]
    return [warning(_CHECK, detail, remedy)]


def _is_ours(program: str) -> bool:
    return Path(program).resolve() == Path(command.program()[0]).resolve()


def _entry_faults(client: AgentClient, entry: Command) -> Iterator[str]:
    if entry.program and not shutil.which(entry.program):
        yield f"its command {entry.program} is gone"
    elif entry.arguments[:3] == ["-P", "-m", "service"]:
        yield "its command runs the package `service`, which is now `picledger`"
    if client.config.get(*client.entry, "enabled") is False:
        yield "our entry is disabled"
    with suppress(KeyError, ValueError):
        wait = units.parse_duration(entry.variables[command.WAIT]).total_seconds()
        if client.timeout_key and wait > max(client.allowed_wait(), tools.WAIT_SECONDS):
            yield f"its {client.timeout_key} ends a call before {command.WAIT} has passed"
    if entry.variables.keys() & command.SECRETS and platform.is_open_to_others(client.config_file):
        yield f"other users can read the secret in {client.config_file}"


def _differences(entry: Command, settings: Settings) -> Iterator[str]:
    """Describe how an entry's server differs from this shell's, if the entry names one."""
    given = entry.variables
    url, home = given.get(command.URL), given.get(command.HOME)
    if url and url != settings.url:
        yield f"it uses the server {url}, which was not checked"
    elif home and not url and (Path(home) != settings.home or os.environ.get(command.URL)):
        yield f"it uses the home {home}, which was not checked"
    elif settings.token and given.get(command.TOKEN, settings.token) != settings.token:
        yield "it has another token than this shell"


def _proxy_faults(
    client: AgentClient, settings: Settings, known: Sequence[UpstreamView] | None, again: str
) -> Iterator[tuple[str, str]]:
    base_url = operations.base_url_in_files(client)
    choice = routing.find(base_url, known or [])
    if route_fault := _route_fault(type(client)(), settings, base_url, choice):
        yield route_fault[0], route_fault[1] or again
        return
    if base_url is None:
        return
    if platform.is_open_to_others(file := client.provider().file):
        yield f"other users can read the proxy's secret URL in {file}", again
    if known is not None and not (choice and base_url.rstrip("/") in _spellings(choice, settings)):
        remedy = f"Run `picledger connect {client.name} --proxy` again."
        yield "its base URL has an old port or key, or a removed upstream", remedy
    yield from state.shell_conflicts(client, base_url, choice.url if choice else "")


def _spellings(choice: routing.Choice, settings: Settings) -> list[str]:
    path = choice.base_url[choice.upstream.base_url.rindex("/llm/") :]
    return [choice.base_url, *([settings.public_url + path] if settings.public_url else [])]


def _route_fault(
    client: AgentClient, settings: Settings, base_url: str | None, choice: routing.Choice | None
) -> tuple[str, str | None] | None:
    """Return how a key may go astray, if it may, and any remedy other than connecting again."""
    recorded = operations.find_record(client, settings.home)
    if not (recorded and (route := recorded.connection.route)):
        return None
    operations.undo(client, recorded.connection)
    try:
        provider = operations.provider_after(client, route)
    except CannotProxy as reason:
        return f"it must not use the proxy: {reason}", None
    if base_url is None or provider.url != route.provider_url:
        return "its provider or its login has changed since it was pointed at the proxy", None
    if provider.guard and not lookup(client.files[provider.file].stored_values, provider.guard):
        return f"its base URL overrules {provider.variable}, and the proxy is not told of it", None
    if provider.is_default and not lookup(client.files[provider.file].stored_values, provider.keys):
        return "its base URL is in a setting that overrules another address", None
    server = ServerUpstreams(settings, can_add=False)
    if provider.guard and choice and not server.checks_variable(choice.base_url):
        return f"its base URL overrules {provider.variable}, and the server does not check it", None
    if settings.url and provider.is_default and choice and choice.url != provider.url:
        detail = f"its key for {provider.url} goes to the server's upstream {choice.url}"
        return detail, f"Run `picledger connect {client.name} --no-proxy`."
    return None
