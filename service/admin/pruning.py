"""Pruning in two steps, so that a person can confirm the plan. These functions block."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from itertools import islice

import msgspec

from picledger.admin.endpoints import Context, endpoint
from picledger.admin.users import require_known
from picledger.caller import Caller
from picledger.config import units
from picledger.errors import InvalidRequest
from picledger.links import Links
from picledger.picks.records import read_questions
from picledger.schemas.admin import Pruned, PrunedItem, PruneRequest, Totals
from picledger.storage import clock
from picledger.storage.admin import prune as pruner
from picledger.storage.admin.progress import Progress
from picledger.storage.admin.prune import Counts, Filters, PrunePlan, previews
from picledger.storage.ledger import Transaction, batches
from picledger.storage.store import Store
from picledger.storage.tables import picks, references, shows, usage
from picledger.storage.tables.shows import Show

log = logging.getLogger("picledger")


@dataclass(frozen=True)
class PlannedPrune:
    request: PruneRequest
    plan: PrunePlan
    as_of: int
    previewed: Counts | None
    """What the person was told would go, if there is a preview."""


@endpoint("POST", "/prune", needs_flush=True)  # a show that was just viewed is not old
def prune(context: Context, data: PruneRequest) -> Pruned:
    """For admins: free space, or with dryRun see what would go."""
    planned = plan(context, data, will_preview=data.dry_run)
    if not data.dry_run:
        return execute(context, planned)
    as_of = previews.save(context.store.ledger, planned.plan, _filters_of(data), planned.as_of)
    return preview(context, replace(planned, as_of=as_of))


def plan(context: Context, request: PruneRequest, *, will_preview: bool) -> PlannedPrune:
    """Choose what a request removes. Raises `InvalidRequest`, also for an unknown preview."""
    caller, store = context.caller, context.store
    for field, value in {
        "session": request.session_id,
        "owner": request.owner and request.owner.strip(),
    }.items():
        if value == "":
            raise InvalidRequest("is empty", field=field)
    if request.owner and request.max_size is not None:
        raise InvalidRequest(
            "a size to shrink to is the whole store's, so it cannot go with an owner"
        )
    store.ledger.read_sync(require_known, request.owner)
    as_of, earlier = clock.now(), None
    if request.as_of:
        as_of = clock.from_datetime(request.as_of)
        if not (earlier := previews.find(store.ledger, _filters_of(request), as_of)):
            reason = (
                "names no recent dry run with these filters; preview again. Nothing was removed"
            )
            raise InvalidRequest(reason, field="asOf")
    age = request.older_than_seconds
    filters = Filters(
        older_than=None if age is None else timedelta(seconds=age),
        max_size=request.max_size,
        session_id=request.session_id,
        owner=caller.owner_filter(request.owner),
        as_of=as_of if earlier or will_preview else None,
    )
    found = pruner.plan(store, filters, untracked=request.untracked, within=earlier)
    previewed = earlier.counts if earlier else found.counts if will_preview else None
    return PlannedPrune(request, found, as_of, previewed)


def preview(context: Context, planned: PlannedPrune) -> Pruned:
    """Return what `execute` would, with as many rows and images as the request wants listed."""
    plan, limit = planned.plan, planned.request.list_limit
    with context.store.ledger.scanning() as tx:
        result = _result(tx, planned, plan.counts)
        return msgspec.structs.replace(
            result,
            remaining_bytes=result.remaining_bytes - plan.stored_bytes,
            items=_items(tx, plan, limit, context.caller.links),
            image_ids=[*islice(sorted(plan.images), limit)],
        )


def execute(context: Context, planned: PlannedPrune) -> Pruned:
    store = context.store
    filters = _filters_of(planned.request) or "what has expired"
    counts = record_and_execute(context.caller, store, planned.plan, filters, context.progress)
    result = store.ledger.read_sync(_result, planned, counts)
    if planned.previewed and (skipped := planned.previewed - counts) != Counts():
        return msgspec.structs.replace(result, skipped=Totals(**asdict(skipped)))
    return result


def record_and_execute(
    caller: Caller, store: Store, plan: PrunePlan, filters: str, progress: Progress
) -> Counts:
    """Audit a prune and then run it, since one that is interrupted has removed something too."""
    store.ledger.update_disk_reserve()  # on a full disk, this frees the room to delete in
    # During a backup the plan frees no disk yet, but the entry is to say how much was lost.
    lost = replace(plan.counts, bytes=plan.stored_bytes) if plan.deferred else plan.counts
    store.ledger.write_sync(caller.record, "prune", f"{describe(lost)}: {filters}")
    counts = pruner.execute(store, plan, progress)
    store.ledger.update_disk_reserve()
    return counts


def remove_expired(store: Store, progress: Progress) -> None:
    if (counts := pruner.execute(store, pruner.plan(store, Filters()), progress)) != Counts():
        log.info("swept %s", describe(counts))


def standing_filter(age: timedelta, as_of: int | None = None) -> Filters:
    """Return the filter that the setting `prune_older_than` stands for."""
    return Filters(older_than=age, spares_news=True, as_of=as_of)


def preview_standing(context: Context, age: timedelta, list_limit: int) -> Pruned:
    """Return what a sweep would remove now, if `prune_older_than` were `age`."""
    found = pruner.plan(context.store, standing_filter(age))
    request = PruneRequest(list_limit=list_limit)
    return preview(context, PlannedPrune(request, found, clock.now(), previewed=None))


def remove_session(caller: Caller, store: Store, session_id: str, progress: Progress) -> Totals:
    """Remove what the caller's session holds. Other users' sessions of the same id stay."""
    if not session_id:
        raise InvalidRequest("is empty", field="session")
    plan = pruner.plan(store, Filters(session_id=session_id, owner=caller.name))
    if plan.counts.shows or plan.counts.picks or plan.counts.occurrences:
        store.ledger.write_sync(
            caller.record, "rm", f"{describe(plan.counts)}: the session {session_id}"
        )
    return Totals(**asdict(pruner.execute(store, plan, progress)))


def describe(counts: Counts | Totals) -> str:
    """Return counts in words, such as `2 shows, 1 image (4.2 MB)`."""
    kinds = {"show": counts.shows, "pick": counts.picks, "occurrence": counts.occurrences}
    rows = [units.count(number, kind) for kind, number in kinds.items() if number]
    images = f"{units.count(counts.images, 'image')} ({units.format_size(counts.bytes)})"
    return ", ".join([*rows, images])


def show_items(found: Iterable[Show], links: Links) -> list[PrunedItem]:
    return [
        PrunedItem(
            "show",
            show.id,
            links.gallery(show.id),
            show.owner,
            show.session_id,
            clock.as_datetime(show.created_at),
            next(filter(None, (one.caption or one.name for one in show.images.values())), ""),
            [one.image.id for one in show.images.values()],
        )
        for show in found
    ]


def _filters_of(request: PruneRequest) -> str:
    """Return a request's filters as text, such as `sessionId="a"`. Equal ones give equal text."""
    filters = msgspec.structs.replace(request, dry_run=False, list_limit=0, as_of=None)
    given = msgspec.to_builtins(filters).items()
    return " ".join(f"{name}={msgspec.json.encode(value).decode()}" for name, value in given)


def _result(tx: Transaction, planned: PlannedPrune, counts: Counts) -> Pruned:
    return Pruned(
        **asdict(counts),
        deferred=planned.plan.deferred,
        untracked=len(planned.plan.untracked),
        remaining_bytes=usage.counted_bytes(tx),
        as_of=clock.as_datetime(planned.as_of),
        items=[],
        image_ids=[],
    )


def _items(tx: Transaction, plan: PrunePlan, limit: int, links: Links) -> list[PrunedItem]:
    """Return the first `limit` shows and picks that a plan removes."""
    items = []
    for ids in batches(plan.row_ids(references.SHOWS)[:limit]):
        items += show_items(shows.find_all(tx, ids), links)
    for ids in batches(plan.row_ids(references.PICKS)[: limit - len(items)]):
        for pick in picks.find_all(tx, ids):
            url, made = links.picker(pick.id), clock.as_datetime(pick.created_at)
            text = read_questions(pick.questions)[0].question
            items.append(
                PrunedItem("pick", pick.id, url, pick.owner, pick.session_id, made, text, [])
            )
    return items
