"""The server's upstreams, with the base URLs that a program on this machine should use."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from filelock import FileLock
from msgspec.structs import replace
from yarl import URL

from picledger.addresses import is_loopback
from picledger.client import transport
from picledger.client.connection import Connection
from picledger.config import config_file, home, instance, network
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.proxy import base_urls
from picledger.schemas.once import UpstreamRequest, UpstreamView
from picledger.storage.errors import disk_errors


class ServerUpstreams:
    """Lists and adds upstreams through the server.

    It starts this home's server if need be, since a base URL holds the server's port.
    """

    def __init__(self, settings: Settings, *, can_add: bool) -> None:
        self._settings, self._server, self.can_add = settings, Connection(settings), can_add
        self.notes: list[str] = []
        """Messages for the user about the network settings that `add` has saved."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep this home's other commands from choosing an upstream meanwhile.

        Two of them could take the same free name, and one's key would go to the other's provider.
        """
        if self._settings.url:
            yield
            return
        home.create(folder := self._settings.home)
        with (
            disk_errors(f"lock the home {folder}"),
            FileLock(folder / "server.upstreams.lock", mode=0o600),
        ):
            yield

    def read_all(self) -> list[UpstreamView]:
        known = asyncio.run(self._server.call("GET", "/api/upstreams", list[UpstreamView]))
        return [*map(self._direct, known)]

    def add(self, name: str, url: str) -> UpstreamView:
        given, settings = URL(url), self._settings
        is_here = is_loopback(given.host or "") or given.host == settings.host
        if is_here and given.port == (instance.last_port(settings.home) or settings.port):
            raise Failure(
                "the present base URL leads to this picledger, but is not one that "
                "`picledger upstreams` lists; set it to your provider's own URL"
            )
        return self._put(name, url)

    def checks_variable(self, base_url: str) -> bool:
        """Return whether the server refuses a request whose variable names another address.

        A server before 0.3.0 would send it on, with that address's key. This probe has no key.
        """
        if not self._settings.url:
            return True
        headers = {base_urls.VARIABLE_HEADER: "PROBE=https://picledger.invalid"}
        ca_file = self._settings.ca_file
        try:
            reply = asyncio.run(transport.exchange("GET", base_url, headers, None, 10, ca_file))
        except transport.ERRORS:
            return False
        return reply.status == 400 and b"PROBE names another address" in reply.body

    def _put(self, name: str, url: str) -> UpstreamView:
        path = f"/api/upstreams/{name}"
        view = asyncio.run(self._server.call("PUT", path, UpstreamView, UpstreamRequest(url)))
        if not self._settings.url:  # a server elsewhere has a network of its own
            self.notes += save_network(view, self.read_all(), self._settings)
        return self._direct(view)

    def _direct(self, view: UpstreamView) -> UpstreamView:
        """Return an upstream whose base URL names this home's server directly.

        A public address may lead through a sign-on page, which a program cannot pass.
        """
        if self._settings.url:
            return view
        path = view.base_url[view.base_url.rindex(f"/llm/{view.name}/") :]
        return replace(view, base_url=f"{instance.last_url(self._settings.home)}{path}")


def save_network(
    added: UpstreamView, others: Sequence[UpstreamView], settings: Settings
) -> list[str]:
    """Save this shell's network variables, and return notes for the user that say so.

    A server that an MCP client starts does not inherit them.
    """
    try:
        changes = network.settings_to_save(URL(added.url), [URL(o.url) for o in others], settings)
    except ValueError as error:
        return [f"No network proxy was saved: {error}."]
    if changes:
        config_file.update(settings.home, changes)
    notes = []
    for name, value in changes.items():
        shown = ",".join(value) if isinstance(value, list) else network.without_password(str(value))
        undo = f"picledger config set {name} none"
        notes.append(f"Saved {name} = {shown} from this environment. To undo: {undo}")
    return notes
