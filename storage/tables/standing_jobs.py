"""The state of automatic backups and of `prune_older_than`, as all replicas share it."""

import os
from pathlib import Path
from typing import NamedTuple, cast

from sqlalchemy import delete, insert, select, update

from picledger.storage import clock
from picledger.storage.ledger import Transaction
from picledger.storage.schema import standing_jobs
from picledger.storage.tables import usage


class LastBackup(NamedTuple):
    at: int
    folder: Path
    mount_point: Path
    """The folder's disk was mounted here."""


class FailedBackup(NamedTuple):
    at: int
    reason: str


def last_backup(tx: Transaction) -> LastBackup | None:
    row = tx.execute(select(standing_jobs)).one()
    if row.backup_folder is None:
        return None
    paths = (Path(os.fsdecode(path)) for path in (row.backup_folder, row.backup_mount_point))
    return LastBackup(row.backup_at, *paths)


def backup_failure(tx: Transaction) -> FailedBackup | None:
    """Return why the last try failed, or None if it did not."""
    row = tx.execute(select(standing_jobs)).one()
    return FailedBackup(row.backup_failed_at, row.backup_failure) if row.backup_failed_at else None


def record_backup(tx: Transaction, folder: Path, mount_point: Path) -> None:
    usage.record_backup(tx)
    _set(
        tx,
        backup_at=clock.now(),
        backup_folder=os.fsencode(folder),
        backup_mount_point=os.fsencode(mount_point),
    )


def record_backup_failure(tx: Transaction, reason: str) -> None:
    _set(tx, backup_failed_at=clock.now(), backup_failure=reason.encode(errors="replace").decode())


def forget_backup_failure(tx: Transaction) -> None:
    _set(tx, backup_failed_at=None, backup_failure=None)


def retention_at(tx: Transaction) -> int | None:
    """Return when `prune_older_than` was last applied, or a time ahead until which it waits."""
    return cast(int | None, tx.scalar(select(standing_jobs.c.retention_at)))


def set_retention_at(tx: Transaction, moment: int | None) -> None:
    _set(tx, retention_at=moment)


def reset(tx: Transaction) -> None:
    tx.execute(delete(standing_jobs))
    tx.execute(insert(standing_jobs).values(id=1))


def _set(tx: Transaction, **values: object) -> None:
    tx.execute(update(standing_jobs).values(values))
