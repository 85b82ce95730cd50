"""Pruning in two steps, so that a person can confirm the plan. These functions block."""

from dataclasses import dataclass

from service.caller import Caller
from service.config import units
from service.errors import InvalidRequest
from storage.admin import prune
from storage.admin.progress import Progress, unreported
from storage.admin.prune import Counts, Filters, Plan
from storage.store import Store
from storage.tables import usage


@dataclass(frozen=True)
class PruneResult:
    counts: Counts
    remaining_bytes: int


def plan(caller: Caller, store: Store, filters: Filters, *, untracked: bool = False) -> Plan:
    caller.require_admin()
    if filters.session_id == "":
        raise InvalidRequest("is empty", field="session")
    return prune.plan(store, filters, untracked=untracked)


def preview(caller: Caller, store: Store, planned: Plan) -> PruneResult:
    """What `execute` would return."""
    caller.require_admin()
    remaining = store.ledger.read_sync(usage.stored_bytes) - planned.stored_bytes
    return PruneResult(planned.counts, remaining)


def execute(
    caller: Caller, store: Store, planned: Plan, progress: Progress = unreported
) -> PruneResult:
    caller.require_admin()
    counts = prune.execute(store, planned, progress)
    return PruneResult(counts, store.ledger.read_sync(usage.stored_bytes))


def describe(counts: Counts) -> str:
    """Such as `2 shows, 1 image (4.2 MB)`."""
    kinds = {"show": counts.shows, "pick": counts.picks, "occurrence": counts.occurrences}
    rows = [units.count(number, kind) for kind, number in kinds.items() if number]
    images = f"{units.count(counts.images, 'image')} ({units.format_size(counts.bytes)})"
    return ", ".join([*rows, images])
