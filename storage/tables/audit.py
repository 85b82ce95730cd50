"""The audit trail."""

import secrets
import time
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from picledger.storage import clock
from picledger.storage.ledger import Transaction
from picledger.storage.schema import audit


class Entry(NamedTuple):
    id: str
    at: int
    actor: str
    address: str
    action: str
    detail: str


def record(tx: Transaction, actor: str, address: str, action: str, detail: str) -> None:
    in_order = f"{time.time_ns():016x}{secrets.token_hex(4)}"
    tx.execute(
        insert(audit), Entry(in_order, clock.now(), actor, address, action, detail)._asdict()
    )


def trim(tx: Transaction, actor: str, kept: int) -> None:
    """Delete all but an actor's newest entries."""
    own = select(audit.c.id).where(audit.c.actor == actor).order_by(audit.c.id.desc())
    if newest_gone := tx.scalar(own.offset(kept).limit(1)):
        tx.execute(delete(audit).where(audit.c.actor == actor, audit.c.id <= newest_gone))


def read(tx: Transaction, before_id: str | None, limit: int) -> list[Entry]:
    """Return up to `limit` entries, newest first, starting after `before_id` if it is given."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    return [
        Entry(*row)
        for row in tx.execute(query.where(audit.c.id < before_id) if before_id else query)
    ]
