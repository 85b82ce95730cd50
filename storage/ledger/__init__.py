"""The database: the interface, SQLite and PostgreSQL."""

from storage.ledger.base import LEDGER_FILE, Ledger, Transaction
from storage.ledger.sql import Upsert, batches, lock, lock_topic, upsert, upserts

__all__ = [
    "LEDGER_FILE",
    "Ledger",
    "Transaction",
    "Upsert",
    "batches",
    "lock",
    "lock_topic",
    "upsert",
    "upserts",
]
