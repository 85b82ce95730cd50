"""Connecting and disconnecting a client."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from picledger.config import home as homes
from picledger.config.settings import Settings
from picledger.connect import command, records, routing, saving
from picledger.connect.clients import AgentClient, CannotProxy
from picledger.connect.document import Document
from picledger.connect.formats import lookup
from picledger.connect.records import ConnectionRecord, ProxyRoute
from picledger.connect.routing import Choice, Provider
from picledger.connect.saving import Version, Write
from picledger.connect.upstreams import ServerUpstreams
from picledger.proxy import base_urls


class ConnectPlan(NamedTuple):
    """The result of a command, before anything is written."""

    client: AgentClient
    connection: ConnectionRecord | None
    """The connection that `connect` makes, or the one that `disconnect` ends."""
    record_writes: list[Write]
    choice: Choice | None = None
    proxy_refusal: CannotProxy | None = None
    had_proxy: bool = False

    def file_writes(self) -> list[Write]:
        writes = map(Write.of, self.client.files.values())
        return [write for write in writes if write.old != write.new]

    def is_stale(self) -> bool:
        """Return whether a file that the plan writes has changed since it was read."""
        return any(Document(write.path).stored != write.old.content for write in self.file_writes())


class Recorded(NamedTuple):
    path: Path
    connection: ConnectionRecord


def find_record(client: AgentClient, home: Path) -> Recorded | None:
    """Find the client's record, in the home that its entry names or else in `home`."""
    entry = client.registered()
    for folder in filter(None, [entry and entry.variables.get(command.HOME), home]):
        path = records.path(Path(folder), client.name, client.folder)
        if connection := records.read(path):
            return Recorded(path, connection)
    return None


def undo(client: AgentClient, connection: ConnectionRecord, *, for_good: bool = False) -> None:
    """Bring the client's files, in memory, back to how they would be without `connect`.

    With `for_good`, an entry that we added goes even if the user has edited it.
    """
    for file in connection.files:
        client.files[Path(file.path)].undo(file, owned=client.entry if for_good else None)


def plan_connect(
    kind: type[AgentClient],
    settings: Settings,
    upstreams: ServerUpstreams,
    proxy: bool | None,
    approve: bool | None,
) -> ConnectPlan:
    """Plan a connection, starting from the client's files without our earlier edits.

    If `proxy` or `approve` is None, it stays as the earlier connection had it.
    """
    client = kind()
    recorded = find_record(client, settings.home)
    earlier = recorded.connection if recorded else ConnectionRecord()
    undo(client, earlier)
    client.register(command.mcp_command(settings, opens_pages=client.is_terminal))
    approve = client.is_terminal and (earlier.approve if approve is None else approve)
    if approve:
        client.approve()
    route = choice = refusal = None
    if proxy or (proxy is None and earlier.route):
        try:
            route, choice = _use_proxy(client, upstreams, earlier.route)
        except CannotProxy as reason:
            refusal = reason

    files = [one.record() for one in client.files.values() if one.changes or one.secrets]
    connection = ConnectionRecord(files, approve, route)
    path = records.path(settings.home, client.name, client.folder)
    writes = [_record_write(path, connection)]
    if recorded and recorded.path.resolve() != path.resolve():
        writes.append(_record_write(recorded.path, None))
    return ConnectPlan(client, connection, writes, choice, refusal, had_proxy=bool(earlier.route))


def plan_disconnect(kind: type[AgentClient], home: Path) -> ConnectPlan:
    """Plan the undoing of a connection.

    With no record, as after the home was deleted, only an entry of our own making is removed.
    """
    client = kind()
    if recorded := find_record(client, home):
        undo(client, recorded.connection, for_good=True)
        return ConnectPlan(client, recorded.connection, [_record_write(recorded.path, None)])
    entry = client.registered()
    if entry and command.has_our_form(entry, opens_pages=client.is_terminal):
        were_records_lost = not records.folder(Path(entry.variables[command.HOME])).exists()
        # A client that was running during the last `disconnect` may have put our entry back.
        has_come_back = client.rewrites_config and entry.program == command.program()[0]
        if were_records_lost or has_come_back:
            client.config.remove(client.entry)
    return ConnectPlan(client, None, [])


def connect(plan: ConnectPlan, home: Path) -> None:
    homes.create(home)
    saving.apply([*plan.record_writes, *plan.file_writes()])
    _remove_folders_made(plan)


def disconnect(plan: ConnectPlan) -> None:
    saving.apply([*plan.file_writes(), *plan.record_writes])
    _remove_folders_made(plan)


def base_url_in_files(client: AgentClient) -> str | None:
    """Return the base URL in the client's files, if that names a picledger proxy."""
    with suppress(CannotProxy):
        provider = client.provider()
        if base_urls.parse(url := client.files[provider.file].get(*provider.keys)):
            return str(url)
    return None


def provider_after(client: AgentClient, earlier: ProxyRoute | None) -> Provider:
    """Return the provider of a client whose edits are undone. Raises `CannotProxy`."""
    provider = client.provider()
    if earlier and earlier.variables and earlier.provider_url != provider.url:
        raise CannotProxy(
            f"its address was taken from one shell's {min(earlier.variables)}, "
            "and the keys of every other shell went there too"
        )
    return provider


def _use_proxy(
    client: AgentClient, upstreams: ServerUpstreams, earlier: ProxyRoute | None
) -> tuple[ProxyRoute, Choice]:
    provider = provider_after(client, earlier)
    is_same = earlier and earlier.provider_url == provider.url
    in_use = lookup(client.files[provider.file].stored_values, provider.keys) if is_same else None
    if provider.is_default and provider.variable:
        in_shell = os.environ.get(provider.variable, "").strip()
        if in_shell not in ("", in_use) and not base_urls.is_under(provider.url, in_shell):
            raise CannotProxy.only_in_shell(provider.variable)
    routing.adopt_network(client.network_variables(), [provider.url])
    choice = routing.choose(provider.url, provider.name, upstreams, in_use)
    if provider.guard and not upstreams.checks_variable(choice.base_url):
        raise CannotProxy(
            f"the server did not refuse a request whose {provider.variable} names another address, "
            "so that address's key could go astray; its admin must upgrade it"
        )
    client.use_proxy(provider, choice.base_url)
    return ProxyRoute(choice.upstream.name, provider.url), choice


def _record_write(path: Path, connection: ConnectionRecord | None) -> Write:
    old = Version(path.read_bytes() if records.read(path) else None)
    return Write(path, old, Version(records.encode(connection) if connection else None))


def _remove_folders_made(plan: ConnectPlan) -> None:
    made = [folder for file in plan.client.files.values() for folder in file.made_folders]
    saving.remove_empty_folders(made)
