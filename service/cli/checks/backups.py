"""The backups that the server makes of itself."""

from collections.abc import Iterator
from contextlib import suppress

from picledger.admin import backups
from picledger.cli import terminal
from picledger.cli.checks.base import Finding, fault, field, get, ok, warning
from picledger.client.api import Client
from picledger.client.connection import Unreachable
from picledger.config import stores
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.storage import clock
from picledger.storage.errors import StoreError
from picledger.storage.tables import standing_jobs

_REMEDY = "Remove the cause. The server tries again by itself, and at once if you restart it."


def check(settings: Settings, address: str | None) -> Iterator[Finding]:
    """Yield a finding if backups are in use. `address` is that of the server, if it works."""
    if not settings.url:
        yield from _check_home(settings, is_serving=bool(address))
    elif address:
        yield from _check_server(settings, address)


def _check_server(settings: Settings, address: str) -> Iterator[Finding]:
    """Ask a server elsewhere, which tells only an admin."""
    token = Client(settings).token()
    try:
        stats = get(settings, f"{address}/api/stats", Authorization=f"Bearer {token}")
    except Unreachable as error:
        yield warning("backups", f"the server did not say: {error}", "Run `picledger stats`.")
        return
    if reason := field(stats, "backupFailure", "reason"):
        yield fault("backups", f"the last one failed: {reason}", _REMEDY)


def _check_home(settings: Settings, *, is_serving: bool) -> Iterator[Finding]:
    """Read the ledger, since the server may have settings that this shell lacks."""
    last = failure = None
    # There may be no store yet. If it is broken, the check of the home has said so.
    with suppress(Failure, StoreError), stores.locate(settings) as store:
        store.check_ledger()
        last = store.ledger.read_sync(standing_jobs.last_backup)
        failure = store.ledger.read_sync(standing_jobs.backup_failure)
    if failure:
        yield fault("backups", f"one failed {_ago(failure.at)}: {failure.reason}", _REMEDY)
    elif folder := settings.backup_dir:
        detail = f"the last was {_ago(last.at)}, to {last.folder}" if last else "there is none yet"
        if concern := backups.concern_about(settings, folder):
            yield warning("backups", concern, "Run `picledger config set backup_dir FOLDER`.")
        elif last and last.at > clock.after(-2 * settings.backup_interval):
            yield ok("backups", detail)
        elif is_serving:
            remedy = "If none is being made, restart the server, which reads its settings then."
            yield warning("backups", detail, remedy)
        else:
            yield warning("backups", detail, "Start the server, which makes them.")


def _ago(moment: int) -> str:
    return terminal.relative(clock.as_datetime(moment))
