"""Removing what a plan names, in short transactions, beside a live server."""

from collections.abc import Sequence

from sqlalchemy import delete, func, update

from picledger.storage.admin.progress import Progress, batches_by_work, unreported
from picledger.storage.admin.prune.plans import Counts, PrunePlan, PruneStep
from picledger.storage.ledger import Transaction, batches, lock
from picledger.storage.lifecycle import removal
from picledger.storage.lifecycle.removal import File
from picledger.storage.schema import tickets
from picledger.storage.store import Store
from picledger.storage.tables import derivations, holdings, occurrences, quotas

_TICKET_WORK = func.length(tickets.c.claim) // 16_384


def execute(store: Store, plan: PrunePlan, progress: Progress = unreported) -> Counts:
    """Remove what a plan names, checking every row again, and return what was removed.

    It is safe to interrupt this and plan again.
    """
    store.check()
    counts = Counts()
    pending = set(plan.images)

    def unlink_files(files: Sequence[File]) -> None:
        gone = {file.image_id for file in files}
        pending.difference_update(gone)
        counts.images += len(gone)
        counts.bytes += removal.unlink_queued(store, files)

    def delete_rows(tx: Transaction, step: PruneStep, ids: Sequence[str]) -> tuple[int, list[File]]:
        # The images go with their rows: a later run could not tell that they were this one's.
        image_ids = {image_id for _, image_id in step.kind.references(tx, ids)}
        lock(tx, image_ids)
        table, link, rows = step.kind.table, step.kind.link, 0
        if step.keeps_rows and link.table is table:
            tx.execute(update(table).where(link.in_(ids), step.condition).values(image_id=None))
        elif step.keeps_rows:
            tx.execute(delete(link.table).where(link.in_(ids)))
        else:
            rows = quotas.delete_rows(tx, table, table.c.id.in_(ids), step.condition)
        holdings.release(tx, image_ids)
        return rows, removal.delete_unreferenced(tx, image_ids & pending, plan.image_condition)

    counts.bytes += removal.unlink_queued(store, plan.queued)
    with store.ledger.scanning() as tx:
        work = [
            (step, batch)
            for step in plan.steps
            for batch in batches_by_work(tx, step.kind.table, step.ids, step.kind.work)
        ]
        ticket_work = batches_by_work(tx, tickets, plan.tickets, _TICKET_WORK)
    for step, ids in progress(work, "Removing rows"):
        rows, files = store.ledger.write_batch(delete_rows, step, ids)
        counts.count(step.kind, rows)
        unlink_files(files)
    for batch in progress([*batches(sorted(pending))], "Removing images"):
        unlink_files(
            store.ledger.write_batch(removal.delete_unreferenced, batch, plan.image_condition)
        )
    for untracked_files in progress([*batches(plan.untracked)], "Removing untracked files"):
        store.ledger.write_batch(_queue_unlink, untracked_files)
        counts.bytes += removal.unlink_queued(store, untracked_files)
    for batch in progress([*batches(plan.overdue_uploads)], "Releasing uploads"):
        store.ledger.write_batch(holdings.release_overdue, batch)
    for batch in progress(ticket_work, "Removing tickets"):
        store.ledger.write_batch(occurrences.delete_tickets, batch)
    for batch in progress([*batches(plan.obsolete_copies)], "Forgetting copies"):
        store.ledger.write_batch(derivations.delete_obsolete, batch)
    counts.bytes += sum(store.files.size(key) or 0 for key in plan.temporaries)
    store.files.unlink(plan.temporaries)
    return counts


def _queue_unlink(tx: Transaction, files: Sequence[File]) -> None:
    lock(tx, (file.image_id for file in files))
    removal.queue_unlink(tx, files)
