"""How a client stands, for the list that `connect` prints and for `doctor`."""

import os
from pathlib import Path

from picledger.connect import command, operations, routing
from picledger.connect.clients import AgentClient
from picledger.errors import Failure
from picledger.proxy import base_urls
from picledger.schemas.base import ApiModel
from picledger.storage.errors import StoreError


class State(ApiModel, frozen=True, omit_defaults=False):
    client: str
    file: str
    found: bool
    connected: bool = False
    approve: bool = False
    upstream: str | None = None
    """The upstream through which the client's model requests go."""
    server: str | None = None
    """The URL of the server that the client is connected to, or else the path of the home."""
    error: str | None = None


def read(client: AgentClient, home: Path) -> State:
    name, file, found = client.name, str(client.config_file), client.is_found()
    try:
        if (entry := client.registered()) is None:
            return State(name, file, found)
        recorded = operations.find_record(client, home)
        proxy_url = base_urls.parse(operations.base_url_in_files(client))
    except (Failure, StoreError) as error:
        return State(name, file, found, error=str(error))
    return State(
        name,
        file,
        found,
        connected=True,
        approve=bool(recorded and recorded.connection.approve),
        upstream=proxy_url["name"] if proxy_url else None,
        server=entry.variables.get(command.URL) or entry.variables.get(command.HOME),
    )


def shell_conflicts(client: AgentClient, base_url: str, provider_url: str) -> list[tuple[str, str]]:
    """Return each thing in this shell that keeps the client from the proxy, with its remedy."""
    conflicts = []
    if fault := client.shell_conflict(base_url, provider_url):
        conflicts.append((fault, "To use the proxy here, unset that variable."))
    variables = dict(os.environ) | client.network_variables()
    reads_both = client.reads_both_exception_lists
    if host := routing.host_behind_network_proxy(base_url, variables, reads_both=reads_both):
        fault = f"a variable names a network proxy, through which it may try to reach {host}"
        conflicts.append((fault, f"Add {host} to NO_PROXY."))
    return conflicts
