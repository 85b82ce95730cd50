"""What the admin commands work on: this home's store, or the server that `url` names."""

import asyncio
import getpass
import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import ParamSpec, Protocol, TypeVar, cast
from urllib.parse import quote, urlencode

import click
import msgspec

from picledger import limits
from picledger.admin import pruning, reports, users
from picledger.admin.endpoints import BODY, QUERY, Context, Endpoint, query_name
from picledger.caller import HOME_OWNER, Caller
from picledger.cli import options, terminal
from picledger.cli.output import printable
from picledger.client import launch
from picledger.client.connection import Connection
from picledger.config import instance, stores
from picledger.config.settings import Settings
from picledger.config.tokens import CurrentToken
from picledger.errors import InvalidRequest, quoted
from picledger.links import Links, format_base
from picledger.proxy.upstreams import Upstreams
from picledger.schemas import parsing
from picledger.schemas.admin import Pruned, PrunedItem, PruneRequest, Totals
from picledger.storage.errors import StoreUnavailable
from picledger.storage.store import Store

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

Confirm = Callable[[Pruned], None]
"""A function that is shown what a prune would remove, and raises to prevent it."""

DEFERRED = "A backup is running, so the files stay on disk until the next prune after it."


class Backend(ABC):
    """A store for admin commands. Its methods block, and raise the same errors wherever it is."""

    settings: Settings

    @abstractmethod
    def announce(self, *, aside: bool = False) -> None:
        """Say which store this is, so that nobody changes the wrong one unawares."""

    @abstractmethod
    def place(self) -> dict[str, object]:
        """Return the fields that name the store in a command's JSON."""

    @abstractmethod
    def call(self, endpoint: Endpoint[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...

    @abstractmethod
    def prune(self, request: PruneRequest, confirm: Confirm | None) -> Pruned:
        """Prune no more than `confirm` was shown, and spare what is used while it waits."""

    def own_name(self) -> str:
        return self.call(users.get_me).name


class LocalBackend(Backend):
    """This home's store, on which operations run in this process, with or without a server."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        if settings.database_url or instance.running(settings.home):
            # The server may have been given a cap that this shell's settings lack.
            settings = replace(settings, max_storage=reports.servers_cap(store))
        upstreams = Upstreams(store.ledger, CurrentToken(settings))
        self.context = Context(owner(settings), store, settings, upstreams, terminal.progress)

    def announce(self, *, aside: bool = False) -> None:
        terminal.name_home(self.settings.home, aside=aside)

    def place(self) -> dict[str, object]:
        return {"home": str(self.settings.home)}

    def call(self, endpoint: Endpoint[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        request = endpoint.signature.bind(*args, **kwargs)
        if BODY in request.arguments:
            request.arguments[BODY] = _checked(request.arguments[BODY])
        started = endpoint.start(self.context, *request.args, **request.kwargs)
        return cast(T, started if endpoint.is_blocking else asyncio.run(started))

    def prune(self, request: PruneRequest, confirm: Confirm | None) -> Pruned:
        """Keep the plan in this process, so that a preview writes nothing, even on a full disk."""
        will_preview = request.dry_run or confirm is not None
        planned = pruning.plan(self.context, _checked(request), will_preview=will_preview)
        if request.dry_run:
            return pruning.preview(self.context, planned)
        if confirm:
            confirm(pruning.preview(self.context, planned))
        return pruning.execute(self.context, planned)


class RemoteBackend(Backend):
    """A server, whose operations are called with the rights of the configured token."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._server = Connection(settings, read_seconds=None)  # a prune takes as long as it takes

    def announce(self, *, aside: bool = False) -> None:
        terminal.say(f"Server: {self.settings.url}", aside=aside)

    def place(self) -> dict[str, object]:
        return {"home": None, "server": self.settings.url}

    def call(self, endpoint: Endpoint[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        given = endpoint.signature.bind(*args, **kwargs).arguments
        body = given.pop(BODY, None)
        given |= msgspec.to_builtins(given.pop(QUERY, {}))
        names = {key: _segment(given.pop(key)) for key in [*given] if endpoint.is_in_path(key)}
        query = urlencode({query_name(k): value for k, value in given.items() if value is not None})
        path = f"/api{endpoint.path.format(**names)}?{query}".removesuffix("?")
        if schema := endpoint.signature.return_annotation:
            return cast(T, asyncio.run(self._server.call(endpoint.method, path, schema, body)))
        asyncio.run(self._server.request(endpoint.method, path, body))
        return cast(T, None)

    def prune(self, request: PruneRequest, confirm: Confirm | None) -> Pruned:
        if confirm and not request.dry_run:
            preview = self.call(pruning.prune, msgspec.structs.replace(request, dry_run=True))
            confirm(preview)
            request = msgspec.structs.replace(request, as_of=preview.as_of)
        return self.call(pruning.prune, request)


@contextmanager
def connect() -> Iterator[Backend]:
    """Open the configured server, or else this home's store."""
    settings = options.settings()
    if settings.url:
        with _usage_errors():
            yield RemoteBackend(settings)
    else:
        with local() as backend:
            yield backend


@contextmanager
def local(**flags: object) -> Iterator[LocalBackend]:
    """Open this home's store, whether or not a server is configured."""
    settings = options.settings(**flags)
    with stores.existing(settings) as store, _usage_errors():
        yield LocalBackend(settings, store)


def start_if_new_home() -> None:
    """Start the server if there is no store yet. It makes one, and gives links their port."""
    settings = options.settings()
    if settings.url or instance.last_port(settings.home) is not None:
        return
    with suppress(StoreUnavailable), stores.existing(settings):
        return
    terminal.say(f"Started the server at {launch.ensure_running(settings)}.", aside=True)


def owner(settings: Settings) -> Caller:
    """Return the caller for local commands. Whoever may open the home's files is its admin."""
    port = instance.last_port(settings.home) or settings.port
    own = instance.last_url(settings.home) or format_base("http", settings.host, port)
    return Caller(
        HOME_OWNER, Links(settings.public_url or own), f"{_account()}@{socket.gethostname()}"
    )


def totals_of(result: Totals) -> dict[str, object]:
    """Return only the counts of a result, for JSON."""
    return {name: getattr(result, name) for name in Totals.__struct_fields__}


def print_items(items: Sequence[PrunedItem]) -> None:
    rows: list[dict[str, object]] = [
        {
            "Kind": item.kind,
            "Images>": len(item.image_ids),
            "Made>": f"{item.created_at.astimezone():%Y-%m-%d}",
            "Owner": item.owner,
            "Session": item.session_id or "",
            "Caption or question": terminal.brief(item.text),
        }
        for item in items
    ]
    if rows:
        terminal.linked_table("Link", [item.url for item in items], rows)


class _ListPage(Protocol[T_co]):
    @property
    def items(self) -> Sequence[T_co]: ...

    @property
    def next_cursor(self) -> str | None: ...


def collect(
    read: Callable[[int, str | None], _ListPage[T]], limit: int | None, keep: Callable[[T], R]
) -> tuple[list[R], bool]:
    """Return what `keep` makes of the first `limit` items, or of all, and whether more follow.

    `read` gets a size and a cursor.
    """
    items: list[R] = []
    cursor = None
    while True:
        wanted = limit - len(items) if limit else limits.LARGEST_PAGE_ITEMS
        page = read(min(wanted, limits.LARGEST_PAGE_ITEMS), cursor)
        items += map(keep, page.items)
        if (cursor := page.next_cursor) is None or len(items) == limit:
            return items, cursor is not None


@contextmanager
def _usage_errors() -> Iterator[None]:
    """Turn an operation's refusal of an argument into a usage error."""
    try:
        yield
    except InvalidRequest as error:
        raise click.UsageError(printable(str(error))) from error


def _account() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return "local"


def _checked(request: T) -> T:
    """Apply the limits that a server applies as it reads a request."""
    return parsing.convert(msgspec.to_builtins(request), type(request))


def _segment(name: str) -> str:
    """Quote a name for a path. Raises `InvalidRequest` if it would lead to another route."""
    if "/" in name or not name.strip(". "):
        raise InvalidRequest(f"{quoted(name)} is not a name")
    return quote(name, safe="")
