"""The database: the interface, SQLite and PostgreSQL."""

from storage.ledger.base import Ledger, Transaction, batches, lock, lock_topic, upsert

__all__ = ["Ledger", "Transaction", "batches", "lock", "lock_topic", "upsert"]
