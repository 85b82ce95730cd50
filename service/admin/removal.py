"""Removing particular shows, picks and images, and pinning shows so that they stay."""

from collections.abc import Sequence
from dataclasses import asdict

from picledger.admin.endpoints import Context, endpoint
from picledger.admin.pruning import describe, show_items
from picledger.caller import Caller
from picledger.config import units
from picledger.errors import InvalidRequest, NotFound
from picledger.links import IMAGE_ID, Target, parse_pasted
from picledger.picks.records import read_outcome
from picledger.schemas.admin import PinRequest, Removed, RemoveRequest
from picledger.storage import clock
from picledger.storage.admin import prune, purge
from picledger.storage.admin.prune import Filters
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle import leases
from picledger.storage.tables import picks, references, shows
from picledger.storage.tables.references import ImageLink


@endpoint("POST", "/pins", status=204, admin_only=False)
async def set_pinned(context: Context, data: PinRequest) -> None:
    """Protect shows from every prune and suspend their TTL, or undo that."""
    ids, caller = sorted({_parse(text).id for text in data.targets}), context.caller

    def change(tx: Transaction) -> None:
        for show_id in ids:
            row = references.row_at_link(tx, show_id)
            if not (
                row and caller.may_access(row[1]) and shows.set_pinned(tx, show_id, data.pinned)
            ):
                raise NotFound(f"there is no live show {show_id}; nothing was changed")

    await context.store.ledger.write(change)


@endpoint("POST", "/remove", admin_only=False)
def remove(context: Context, data: RemoveRequest) -> Removed:
    """Remove shows, picks or single images, with the files that nothing else uses."""
    if data.scope in ("image", "everywhere") and len(data.targets) > 1:
        raise InvalidRequest(f"the scope {data.scope} takes one image", field="targets")
    if data.scope in ("proxied", "everywhere"):
        return _remove_images(context, data)
    return _remove_targets(context, data)


def _remove_targets(context: Context, request: RemoveRequest) -> Removed:
    """Remove the named shows, picks and links, even if they are pinned or pending.

    Raises `NotFound`, having removed nothing, if one of them is unknown.
    """
    caller, store = context.caller, context.store
    with store.ledger.scanning() as tx:
        owners, links = _resolve(tx, caller, request)
        answer_shows = _shows_of_answers(tx, [*owners])
    plan = prune.plan(store, Filters(ids=[*owners]))
    named = [f"{row_id} of {owner}" for row_id, owner in owners.items()]
    named += [f"the image {link.image_id} in {link.row_id}" for link in links]
    amounts = [describe(plan.counts)] if owners else []
    amounts += [units.count(len(links), "image link")] if links else []
    store.ledger.write_sync(caller.record, "rm", f"{', '.join(amounts)}: {', '.join(named)}")
    counts = prune.execute(store, plan, context.progress)
    counts += purge.remove_links(store, links, context.progress)
    with store.ledger.scanning() as tx:
        live = shows.find_all(tx, answer_shows, shows.is_live(clock.now()))
        return Removed(
            **asdict(counts),
            deferred=leases.any_active(tx),
            links=len(links),
            remaining_shows=show_items(live, caller.links),
        )


def _remove_images(context: Context, request: RemoveRequest) -> Removed:
    """Remove images from the caller's conversations, or from everywhere, by the scope."""
    caller, store = context.caller, context.store
    is_everywhere = request.scope == "everywhere"
    owner = caller.owner_filter() if is_everywhere else caller.name
    kinds = references.ALL if is_everywhere else references.IN_CONVERSATIONS
    if is_everywhere:
        purge.unlink_leftovers(store)
    with store.ledger.scanning() as tx:
        named_in = dict(_image_at(tx, caller, text) for text in request.targets)
        ids = [*named_in]
        if not all(purge.find_targets(tx, image_id, owner, is_everywhere) for image_id in ids):
            raise NotFound("there is no such image; nothing was removed")
    several = f"{units.count(len(ids), 'image')}: {', '.join(ids)}"
    detail = several if ids[1:] else f"the image {ids[0]} ({request.scope})"
    store.ledger.write_sync(caller.record, "rm", detail)
    counts = prune.Counts()
    for image_id, row in named_in.items():
        counts += purge.remove_image(
            store, image_id, owner, kinds, context.progress, with_copies=is_everywhere, last_row=row
        )
    return Removed(**asdict(counts), deferred=store.ledger.read_sync(leases.any_active))


def _image_at(tx: Transaction, caller: Caller, text: str) -> tuple[str, str | None]:
    """Return the id of the image that `text` names, and if that is a link, of its show or pick."""
    if IMAGE_ID.fullmatch(image_id := text.strip().lower()):
        return image_id, None
    link = _link_at(tx, caller, _parse(text))
    return link.image_id, link.row_id


def _resolve(
    tx: Transaction, caller: Caller, request: RemoveRequest
) -> tuple[dict[str, str], list[ImageLink]]:
    """Return the owner of each whole show and pick that is named, and the single images named."""
    rows, links = [], []
    for target in dict.fromkeys(map(_parse, request.targets)):
        if request.scope == "image" or (request.scope == "named" and target.position is not None):
            links.append(_link_at(tx, caller, target))
        else:
            rows.append(_row_at(tx, caller, target))
    owners = dict(rows)
    return owners, [link for link in links if link.row_id not in owners]


def _shows_of_answers(tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Return the shows that hold what was chosen, marked or attached in these picks."""
    outcomes = (read_outcome(pick) for one in ids for pick in picks.find_all(tx, [one]))
    return [show_id for outcome in outcomes if outcome for show_id in outcome.show_ids]


def _parse(text: str) -> Target:
    try:
        return parse_pasted(text)
    except ValueError as error:
        raise InvalidRequest(str(error), field="targets") from error


def _row_at(tx: Transaction, caller: Caller, target: Target) -> tuple[str, str]:
    """Return the id and owner of the show or pick at a link. Raises `NotFound`."""
    if (row := references.row_at_link(tx, target.id)) and caller.may_access(row[1]):
        return row
    raise NotFound(f"there is no show or pick {target.id}; nothing was removed")


def _link_at(tx: Transaction, caller: Caller, target: Target) -> ImageLink:
    _row_at(tx, caller, target)
    found = references.image_links(tx, *target)
    if len(found) > 1:
        raise InvalidRequest("that link has several images; give the link of one")
    if not found:
        place = target.id if target.position is None else f"{target.id}/{target.position}"
        raise NotFound(f"there is no such image as {place}; nothing was removed")
    return found[0]
