"""Reports on what is stored, for `stats` and `/metrics`."""

import asyncio
from dataclasses import asdict
from typing import NamedTuple

import msgspec

from picledger.admin.endpoints import Context, endpoint
from picledger.admin.users import require_known
from picledger.caller import Caller
from picledger.schemas.admin import BackupFailure, Share, Stats, Totals
from picledger.schemas.finding import Owner
from picledger.storage import clock
from picledger.storage.admin import prune, reports
from picledger.storage.admin.prune import Counts, Filters
from picledger.storage.store import Store
from picledger.storage.tables import once, picks, standing_jobs, usage, users

_LARGEST_SESSIONS = 5


class Gauges(NamedTuple):
    """The figures about the whole store that `/metrics` reports."""

    totals: Counts
    text_bytes: int
    free_bytes: int | None
    backed_up_at: int | None
    has_backup_failed: bool
    pending_picks: int


async def gauges(caller: Caller, store: Store) -> Gauges:
    caller.require_admin()
    return Gauges(
        await store.ledger.read(reports.totals),
        await store.ledger.read(usage.text_bytes),
        await asyncio.to_thread(store.files.free_bytes),
        await store.ledger.read(usage.backed_up_at),
        await store.ledger.read(standing_jobs.backup_failure) is not None,
        await store.ledger.read(picks.count_pending),
    )


@endpoint("GET", "/stats", admin_only=False)
def get_stats(context: Context, owner: Owner = None) -> Stats:
    """What you hold. An admin gets the whole store."""
    store, owner = context.store, context.caller.owner_filter(owner)
    with store.ledger.scanning() as tx:
        require_known(tx, owner)
        user = users.find(tx, owner) if owner else None
        found = Stats(
            **asdict(reports.totals(tx, owner)),
            owner=owner,
            text_bytes=user.text_bytes if user else usage.text_bytes(tx),
            max_bytes=user.quota if user else context.settings.max_storage,
            kinds=_shares(reports.by_kind(tx, owner)),
            sessions=_shares(reports.largest_sessions(tx, owner, _LARGEST_SESSIONS)),
            ages=_shares(reports.by_age(tx, owner)),
        )
        if owner:
            return found
        owners, saved = reports.by_owner(tx), reports.bytes_saved(tx)
        backed_up_at, failed = usage.backed_up_at(tx), standing_jobs.backup_failure(tx)
    return msgspec.structs.replace(
        found,
        owners=_shares(owners),
        saved_bytes=saved,
        prunable=Totals(**asdict(prune.plan(store, Filters()).counts)),
        free_bytes=store.files.free_bytes(),
        last_backup_at=clock.as_datetime(backed_up_at) if backed_up_at else None,
        backup_failure=failed and BackupFailure(clock.as_datetime(failed.at), failed.reason),
    )


def servers_cap(store: Store) -> int | None:
    """Return the `max_storage` of the last server to start, which a shell's settings may lack."""
    return store.ledger.read_sync(usage.max_bytes)


async def once_counts(caller: Caller, store: Store) -> list[once.Count]:
    caller.require_admin()
    return await store.ledger.read(once.read_counts)


def _shares(found: list[reports.ImageGroup]) -> list[Share]:
    return [Share(*share) for share in found]
