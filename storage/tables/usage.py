"""The running total of the bytes in all images and thumbnails."""

from sqlalchemy import func, select, update

from storage.ledger import Transaction
from storage.schema import images, thumbnails, usage


def stored_bytes(tx: Transaction) -> int:
    return int(tx.execute(select(usage.c.bytes)).scalar_one())


def add(tx: Transaction, change: int) -> int:
    """Change the total, which stays locked until `tx` ends. Returns the new total."""
    changing = update(usage).values(bytes=usage.c.bytes + change).returning(usage.c.bytes)
    return int(tx.execute(changing).scalar_one())


def drift(tx: Transaction) -> int:
    """How far the total is above the sum of the rows. This reads both tables in full."""
    actual = sum(int(tx.scalar(select(func.sum(t.c.bytes))) or 0) for t in (images, thumbnails))
    return stored_bytes(tx) - actual


def recount(tx: Transaction) -> None:
    add(tx, 0)  # takes the lock
    add(tx, -drift(tx))
