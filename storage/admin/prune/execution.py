"""Removing what a plan names, in short transactions, beside a live server."""

from collections.abc import Sequence

from sqlalchemy import delete

from storage.admin.progress import Progress, unreported
from storage.admin.prune.plans import Plan, Step, Tally
from storage.ledger import Transaction, batches, lock
from storage.lifecycle import removal
from storage.lifecycle.removal import File
from storage.store import Store
from storage.tables import occurrences


def carry_out(store: Store, plan: Plan, progress: Progress = unreported) -> Tally:
    """Every row is checked again. It can be cut short anywhere, and planned anew."""
    store.check()
    tally = Tally()
    pending = set(plan.images)

    def bury(files: Sequence[File]) -> None:
        gone = {file.image_id for file in files}
        pending.difference_update(gone)
        tally.images += len(gone)
        tally.bytes += removal.unlink(store, files)

    def delete_rows(tx: Transaction, step: Step, ids: Sequence[str]) -> tuple[int, list[File]]:
        # The images go with their rows: a later run could not tell that they were this one's.
        image_ids = {image_id for _, image_id in step.holder.references(tx, ids)} & pending
        lock(tx, image_ids)
        table, link, rows = step.holder.table, step.holder.link, 0
        if step.keeps_rows:
            tx.execute(delete(link.table).where(link.in_(ids)))
        else:
            rows = tx.execute(delete(table).where(table.c.id.in_(ids), step.condition)).rowcount
        return rows, removal.retire(tx, image_ids, plan.image_condition)

    tally.bytes += removal.unlink(store, plan.leftovers)
    work = [(step, batch) for step in plan.steps for batch in batches(step.ids)]
    for step, batch in progress(work, "Removing rows"):
        rows, files = store.ledger.write_politely(delete_rows, step, batch)
        tally.count(step.holder, rows)
        bury(files)
    for batch in progress([*batches(sorted(pending))], "Removing images"):
        bury(store.ledger.write_politely(removal.retire, batch, plan.image_condition))
    for strays in progress([*batches(plan.untracked)], "Removing untracked files"):
        store.ledger.write_politely(_doom, strays)
        tally.bytes += removal.unlink(store, strays)
    for batch in progress([*batches(plan.tickets)], "Removing tickets"):
        store.ledger.write_politely(occurrences.delete_tickets, batch)
    tally.bytes += sum(store.files.size(key) or 0 for key in plan.temporaries)
    store.files.unlink(plan.temporaries)
    return tally


def _doom(tx: Transaction, files: Sequence[File]) -> None:
    lock(tx, (file.image_id for file in files))
    removal.doom(tx, files)
