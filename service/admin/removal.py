"""Removing particular shows, picks and images. These functions block."""

from collections.abc import Sequence
from typing import NamedTuple

from service.caller import Caller
from service.errors import InvalidRequest, NotFound
from service.links import Target
from storage.admin import prune, purge
from storage.admin.prune import Counts, Filters
from storage.lifecycle import leases
from storage.store import Store
from storage.tables import references


class Removed(NamedTuple):
    counts: Counts
    is_deferred: bool
    """A backup is running, so the files stay until a later prune."""


def remove(caller: Caller, store: Store, targets: Sequence[Target]) -> Removed:
    """Remove whole shows or picks, even pinned or pending ones. Raises `NotFound`."""
    caller.require_admin()
    ids = []
    for target in targets:
        if (owner := store.ledger.read_sync(references.owner_of, target.id)) is None:
            raise NotFound(f"there is no show or pick {target.id}; nothing was removed")
        ids.append(owner)
    return _removed(store, prune.execute(store, prune.plan(store, Filters(ids=ids))))


def image_at(caller: Caller, store: Store, target: Target) -> str:
    """The id of the one image that a link leads to. Raises `InvalidRequest` if it has several."""
    caller.require_admin()
    found = store.ledger.read_sync(references.images_at_link, *target)
    if len(found) > 1:
        raise InvalidRequest("that link has several images; give the link of one")
    if not found:
        raise _no_such_image()
    return found.pop()


def remove_everywhere(caller: Caller, store: Store, image_id: str) -> Removed:
    """Remove one image from every show, pick and occurrence. Raises `NotFound`."""
    caller.require_admin()
    if (counts := purge.purge(store, image_id)) is None:
        raise _no_such_image()
    return _removed(store, counts)


def _removed(store: Store, counts: Counts) -> Removed:
    return Removed(counts, store.ledger.read_sync(leases.any_active))


def _no_such_image() -> NotFound:
    return NotFound("there is no such image; nothing was removed")
