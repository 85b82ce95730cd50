"""How the server's own backups stand, where every replica and command can see it.

The status is at most two entries of the audit trail: the last backup, and a failure since then.
"""

import json
from typing import NamedTuple

from sqlalchemy import Row, delete, select

from picledger.storage.ledger import Transaction
from picledger.storage.schema import audit
from picledger.storage.tables import usage
from picledger.storage.tables.audit import record

_ACTOR = "(backup)"  # no user's name has brackets
_DONE, _FAILED = "backup", "backup failed"
_IS_STATUS = audit.c.actor == _ACTOR


class LastBackup(NamedTuple):
    at: int
    folder: str
    mount_point: str
    """Where the folder's disk was mounted."""


class FailedBackup(NamedTuple):
    at: int
    reason: str


def last_backup(tx: Transaction) -> LastBackup | None:
    found = _find(tx, _DONE)
    return LastBackup(found[0], **json.loads(found[1])) if found else None


def failure(tx: Transaction) -> FailedBackup | None:
    found = _find(tx, _FAILED)
    return FailedBackup(*found) if found else None


def record_success(tx: Transaction, host: str, folder: str, mount_point: str) -> None:
    usage.record_backup(tx)
    forget(tx)
    record(tx, _ACTOR, host, _DONE, json.dumps({"folder": folder, "mount_point": mount_point}))


def record_failure(tx: Transaction, host: str, reason: str) -> None:
    forget_failure(tx)
    record(tx, _ACTOR, host, _FAILED, reason.encode(errors="replace").decode())


def forget_failure(tx: Transaction) -> None:
    tx.execute(delete(audit).where(_IS_STATUS, audit.c.action == _FAILED))


def forget(tx: Transaction) -> None:
    tx.execute(delete(audit).where(_IS_STATUS))


def _find(tx: Transaction, action: str) -> Row[int, str] | None:
    query = select(audit.c.at, audit.c.detail).where(_IS_STATUS, audit.c.action == action)
    return tx.execute(query.order_by(audit.c.id.desc())).first()
