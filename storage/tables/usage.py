"""The running total of the bytes in all images and thumbnails, its cap, and the last backup."""

from typing import cast

from sqlalchemy import func, select, update

from picledger.storage import clock
from picledger.storage.ledger import Transaction
from picledger.storage.schema import images, thumbnails, usage, users


def stored_bytes(tx: Transaction) -> int:
    return int(tx.execute(select(usage.c.bytes)).scalar_one())


def text_bytes(tx: Transaction) -> int:
    """Return the bytes in the texts of all shows and picks."""
    return int(tx.scalar(select(func.sum(users.c.text_bytes))) or 0)


def counted_bytes(tx: Transaction) -> int:
    """Return the bytes that count toward the cap: those of the files and of the texts."""
    return stored_bytes(tx) + text_bytes(tx)


def add(tx: Transaction, change: int) -> int:
    """Change the total, which stays locked until `tx` ends, and return its new value."""
    changing = update(usage).values(bytes=usage.c.bytes + change).returning(usage.c.bytes)
    return int(tx.execute(changing).scalar_one())


def max_bytes(tx: Transaction) -> int | None:
    return cast(int | None, tx.scalar(select(usage.c.max_bytes)))


def set_max_bytes(tx: Transaction, cap: int | None) -> None:
    tx.execute(update(usage).values(max_bytes=cap))


def backed_up_at(tx: Transaction) -> int | None:
    return cast(int | None, tx.scalar(select(usage.c.backed_up_at)))


def record_backup(tx: Transaction) -> None:
    tx.execute(update(usage).values(backed_up_at=clock.now()))


def drift(tx: Transaction) -> int:
    """Return how far the total is above the sum of the rows. This reads both tables in full."""
    actual = sum(int(tx.scalar(select(func.sum(t.c.bytes))) or 0) for t in (images, thumbnails))
    return stored_bytes(tx) - actual


def recount(tx: Transaction) -> None:
    add(tx, 0)  # takes the lock
    add(tx, -drift(tx))
