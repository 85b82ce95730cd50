"""What counts against each user's quota, and the checks that hold them to it.

A user's total is the images that they hold and the texts of their shows and picks. Change it with
the images locked, and before `usage.add`, so that locks are taken in one order.
"""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, bindparam, delete, func, select, update

from picledger.storage.errors import CountExceeded, QuotaExceeded
from picledger.storage.ledger import Transaction
from picledger.storage.schema import holdings, picks, shows, users

# A show with no text, of images that are held already, takes space that no total counts.
_SHOWS, _BYTES_PER_FURTHER_SHOW = 1_000, 10_000
# An answer is stored whatever the quota, so the pending picks bound how far it can be passed.
_PENDING_PICKS, _BYTES_PER_FURTHER_PICK = 25, 100_000_000


class Account(NamedTuple):
    """A user's running totals."""

    bytes: int
    text_bytes: int
    """This much of `bytes` is text."""
    shows: int
    quota: int | None


_ACCOUNT = select(*(users.c[name] for name in Account._fields)).where(
    users.c.name == bindparam("owner")
)
_LOCKED_ACCOUNT = _ACCOUNT.with_for_update()
_CHARGE = (
    update(users)
    .where(users.c.name == bindparam("owner"))
    .values(
        bytes=users.c.bytes + bindparam("all"),
        text_bytes=users.c.text_bytes + bindparam("texts"),
        shows=users.c.shows + bindparam("count"),
    )
)


def size_of(*texts: str | None) -> int:
    """Return the number of bytes that these texts count for."""
    return sum(len(text.encode()) for text in texts if text)


def read(tx: Transaction, owner: str, *, to_change: bool = False) -> Account:
    return Account(*tx.execute(_LOCKED_ACCOUNT if to_change else _ACCOUNT, {"owner": owner}).one())


def charge(tx: Transaction, owner: str, *, images: int = 0, texts: int = 0, count: int = 0) -> None:
    """Add bytes of images and of texts, and a count of shows. It checks no limit."""
    tx.execute(_CHARGE, {"owner": owner, "all": images + texts, "texts": texts, "count": count})


def delete_rows(tx: Transaction, table: Table, *conditions: ColumnElement[bool]) -> int:
    """Delete rows, and return how many. Shows and picks must be deleted through this function."""
    deleting = delete(table).where(*conditions)
    if table not in (shows, picks):
        return tx.execute(deleting).rowcount
    rows: Counter[str] = Counter()
    texts: Counter[str] = Counter()
    for owner, size in tx.execute(deleting.returning(table.c.owner, table.c.text_bytes)).all():
        rows[owner] += 1
        texts[owner] += size
    for owner in sorted(rows):
        charge(tx, owner, texts=-texts[owner], count=-rows[owner] if table is shows else 0)
    return rows.total()


def require_within(before: Account, after: Account, share: float, max_bytes: int | None) -> None:
    """Refuse a change that grew past `share` of the quota. `max_bytes` is the store's cap."""
    needed = after.bytes - before.bytes
    if after.quota is not None and needed > 0 and after.bytes > after.quota * share:
        raise QuotaExceeded(held=before.bytes, needed=needed, quota=after.quota)
    space = max_bytes if after.quota is None else after.quota
    if space is not None and after.shows > before.shows:
        most = _SHOWS + space // _BYTES_PER_FURTHER_SHOW
        if after.shows > most:
            raise CountExceeded("shows", most)


def require_few_pending(tx: Transaction, owner: str, is_pending: ColumnElement[bool]) -> None:
    """Refuse the pick that was just added, if its owner has a quota and too many that wait."""
    if (quota := read(tx, owner).quota) is not None:
        most = _PENDING_PICKS + quota // _BYTES_PER_FURTHER_PICK
        if (tx.scalar(select(func.count()).where(picks.c.owner == owner, is_pending)) or 0) > most:
            raise CountExceeded("pending picks", most)


def drift(tx: Transaction) -> dict[str, tuple[int, int, int]]:
    """Return how far each wrong total is too high, by user: image bytes, text bytes and shows."""

    def total(aggregate: ColumnElement[int], table: Table) -> ColumnElement[int]:
        own = select(aggregate).where(table.c.owner == users.c.name)
        return func.coalesce(own.scalar_subquery(), 0)

    texts = [total(func.sum(table.c.text_bytes), table) for table in (shows, picks)]
    rows = tx.execute(
        select(
            users.c.name,
            users.c.bytes - users.c.text_bytes - total(func.sum(holdings.c.bytes), holdings),
            users.c.text_bytes - texts[0] - texts[1],
            users.c.shows - total(func.count(), shows),
        )
    )
    return {name: (int(a), int(b), int(c)) for name, a, b, c in rows if a or b or c}


def recount(tx: Transaction) -> None:
    for owner, (images, texts, count) in sorted(drift(tx).items()):
        charge(tx, owner, images=-images, texts=-texts, count=-count)
