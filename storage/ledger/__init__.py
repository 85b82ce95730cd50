"""The database: the interface, SQLite and PostgreSQL."""

from picledger.storage.ledger.base import LEDGER_FILE, Ledger, Transaction
from picledger.storage.ledger.sql import (
    Upsert,
    batches,
    later,
    lock,
    lock_topic,
    unindexed,
    upsert,
    upserts,
)

__all__ = [
    "LEDGER_FILE",
    "Ledger",
    "Transaction",
    "Upsert",
    "batches",
    "later",
    "lock",
    "lock_topic",
    "unindexed",
    "upsert",
    "upserts",
]
