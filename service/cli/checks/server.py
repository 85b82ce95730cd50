"""Checks of the server, its version, its port and its links."""

import errno
import socket
from collections.abc import Generator, Iterator

from picledger import __version__
from picledger.addresses import join_host, listening_address
from picledger.cli.checks.base import Finding, fault, field, get, ok, warning
from picledger.client import launch
from picledger.client.api import Client
from picledger.client.browser import find_obstacle
from picledger.client.connection import Unreachable
from picledger.client.transport import Response
from picledger.config import instance
from picledger.config.settings import ENV_PREFIX, Settings
from picledger.errors import Failure
from picledger.platform import desktop
from picledger.storage.errors import StoreError


def check(settings: Settings) -> Generator[Finding, None, str | None]:
    """Yield the findings about the server, and return its address if it works."""
    record = None if settings.url else instance.running(settings.home)
    if not (address := settings.url or (record and record.url)):
        if record:
            yield warning("server", f"it is starting (pid {record.pid})", "Try again in a moment.")
        else:
            yield from _check_stopped(settings)
        return None
    finding, version = _check_answers(settings, address)
    yield finding
    if version is None:
        return None
    yield _check_version(settings, version)
    if record:
        yield _check_running_port(settings, record.port)
    yield _check_links(settings, address)
    return address


def _check_stopped(settings: Settings) -> Iterator[Finding]:
    start = f"Run `{_start_command(settings)}`. A connected client also starts it."
    yield warning("server", "it is not running", start)
    yield ok("version", __version__)
    last = instance.last_port(settings.home)
    yield _check_free(settings, last or settings.port)
    if last and _is_other_than_set(settings, last):
        yield _check_free(settings, settings.port)
    yield warning("links", "none opens while the server is stopped", "Start the server.")


def _check_free(settings: Settings, port: int) -> Finding:
    where = join_host(settings.host, port)
    try:
        family, address = listening_address(settings.host, port)
        socket.create_server(address, family=family).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            remedy = "Choose another with `picledger config set host HOST` or `port N`."
            return fault("port", f"the server cannot listen on {where}: {error.strerror}", remedy)
        return fault(
            "port",
            f"another program listens on {where}",
            "End that program. Or run `picledger serve --detach --port N`, which breaks old "
            "links, and connect each client that uses the proxy again.",
        )
    return ok("port", f"{where} is free" if port else "the server will take a free one")


def _start_command(settings: Settings) -> str:
    """Return the command that starts the server on its last port, which links and clients hold."""
    last = instance.last_port(settings.home)
    return "picledger serve --detach" + ("" if last in (None, settings.port) else f" --port {last}")


def _restart_remedy(settings: Settings) -> str:
    return f"Run `picledger stop`, then `{_start_command(settings)}`."


def _is_other_than_set(settings: Settings, port: int | None) -> bool:
    return "port" in settings.explicit and settings.port not in (0, port)


def _check_answers(settings: Settings, address: str) -> tuple[Finding, str | None]:
    """Return whether the server answers and takes our token, and its version if it does."""
    remedy = f"Read {launch.log_path(settings.home)}. {_restart_remedy(settings)}"
    if settings.url:
        remedy = f"Check {ENV_PREFIX}URL and your network, or ask the server's admin."
    try:
        headers = {"Authorization": f"Bearer {Client(settings).token()}"}
    except (Failure, StoreError) as error:
        return fault("server", str(error), "An admin gets one from `picledger users add`."), None
    try:
        health, me = (get(settings, address + path, **headers) for path in ("/healthz", "/api/me"))
    except Unreachable as error:
        return fault("server", f"cannot reach {address}: {error}", remedy), None
    if (version := _version_in(health)) is None:
        reason = field(health, "detail") or f"HTTP {health.status} is not picledger's answer"
        return fault("server", f"{address}: {reason}", remedy), None
    if me.status in (401, 403):
        remedy = f"Set {ENV_PREFIX}TOKEN to a token of that server; its admin can rotate yours."
        return fault("server", f"{address} refuses the token", remedy), None
    return ok("server", f"{address}, as the user {field(me, 'name')}"), version


def _version_in(health: Response) -> str | None:
    version = field(health, "version")
    return str(version) if version and field(health, "status") == "ok" else None


def _check_version(settings: Settings, version: str) -> Finding:
    if version == __version__:
        return ok("version", version)
    detail = f"the server runs {version}, and this command is {__version__}"
    if settings.url:
        return warning("version", detail, "Upgrade the older of the two.")
    return fault("version", detail, _restart_remedy(settings))


def _check_running_port(settings: Settings, port: int | None) -> Finding:
    if _is_other_than_set(settings, port):
        detail = f"the server listens on {port}, but the settings say {settings.port}"
        remedy = (
            "Run `picledger stop`, then `picledger serve --detach`, which breaks old links, "
            "and connect each client that uses the proxy again."
        )
        return warning("port", detail, remedy)
    return ok("port", f"the server listens on {port}")


def _check_links(settings: Settings, address: str) -> Finding:
    if settings.public_url and not settings.url:
        return _check_public_url(settings, settings.public_url)
    # In a container the port may well be published, which cannot be seen from inside.
    if desktop.is_under_ssh() and (obstacle := find_obstacle(address)):
        detail = f"they start with {address}, which {obstacle.browser} cannot open"
        return warning("links", detail, obstacle.remedy)
    return ok("links", f"{address} answers")


def _check_public_url(settings: Settings, url: str) -> Finding:
    """Check that `public_url` leads to picledger. It gets no token, as it may be a stranger's."""
    remedy = "Make that address lead to this server, or run `picledger config set public_url URL`."
    try:
        health = get(settings, f"{url}/healthz")
    except Unreachable as error:
        return fault("links", f"they start with {url}, which cannot be reached: {error}", remedy)
    if _version_in(health):
        return ok("links", f"{url} answers")
    detail = f"they start with {url}, where HTTP {health.status} is not picledger's answer"
    if health.status in (302, 303, 307, 401, 403):
        return warning("links", detail, f"That is fine if a sign-on page guards it. {remedy}")
    return fault("links", detail, remedy)
