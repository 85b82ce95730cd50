"""Pinning shows."""

from collections.abc import Sequence

from service.caller import Caller
from service.errors import NotFound
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import shows


async def set_pinned(caller: Caller, store: Store, show_ids: Sequence[str], pinned: bool) -> None:
    """Change all the shows, or raise `NotFound` and change none."""
    caller.require_admin()

    def change(tx: Transaction) -> None:
        for show_id in show_ids:
            if not shows.set_pinned(tx, show_id, pinned):
                raise NotFound(f"there is no live show {show_id}; nothing was changed")

    await store.ledger.write(change)
