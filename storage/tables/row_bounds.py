"""Bounds on the rows that each user causes through the proxy and projections.

No quota counts these rows, and losing one only makes an image be sent again or a limit be learned
again. So nothing is refused for them: past a bound, the user's least recently used rows go.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Table, delete, func, select

from picledger.storage.ledger import Transaction, lock
from picledger.storage.schema import edits, learned_limits, occurrences, receipts, tickets
from picledger.storage.tables import holdings

_MIB = 2**20


class RowBound(NamedTuple):
    recency: Column[Any]
    row_bytes: ColumnElement[int]
    """A row takes about this much of the ledger, with its index entries."""
    most_bytes: int


def _text(column: Column[Any]) -> ColumnElement[int]:
    """Return SQL for the most bytes that a text can take, at four for each character."""
    return 4 * func.coalesce(func.length(column), 0)


_RECEIPTS = select(func.count()).where(receipts.c.occurrence_id == occurrences.c.id)

BOUNDS = {
    occurrences: RowBound(
        occurrences.c.used_at,
        300 + _text(occurrences.c.session_id) + 250 * _RECEIPTS.scalar_subquery(),
        128 * _MIB,
    ),
    edits: RowBound(edits.c.used_at, 450 + func.length(edits.c.edit), 64 * _MIB),
    tickets: RowBound(tickets.c.expires_at, 150 + func.length(tickets.c.claim), 16 * _MIB),
    learned_limits: RowBound(
        learned_limits.c.expires_at, 250 + _text(learned_limits.c.model), 4 * _MIB
    ),
}


def excess(tx: Transaction, table: Table, owner: str) -> list[str]:
    """Return the ids of the owner's rows that lie past the table's bound. This reads them all."""
    recency, row_bytes, most_bytes = BOUNDS[table]
    running = func.sum(row_bytes).over(order_by=(recency.desc(), table.c.id))
    rows = select(table.c.id, running.label("total")).where(table.c.owner == owner).subquery()
    return sorted(set(tx.scalars(select(rows.c.id).where(rows.c.total > most_bytes))))


def drop(tx: Transaction, table: Table, ids: Sequence[str]) -> None:
    """Delete rows. The images that only they kept are left to the sweep."""
    chosen, image_ids = table.c.id.in_(ids), set[str]()
    if "image_id" in table.c:
        image_ids.update(filter(None, tx.scalars(select(table.c.image_id).where(chosen))))
    lock(tx, image_ids)
    tx.execute(delete(table).where(chosen))
    holdings.release(tx, image_ids)
