"""The database: the interface, SQLite and PostgreSQL."""

from storage.ledger.base import LEDGER_FILE, Ledger, Transaction
from storage.ledger.sql import batches, lock, lock_topic, upsert

__all__ = ["LEDGER_FILE", "Ledger", "Transaction", "batches", "lock", "lock_topic", "upsert"]
