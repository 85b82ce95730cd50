"""Which of a user's pages are open in a browser, for every replica to see."""

from typing import Literal

from sqlalchemy import delete, func, select

from picledger.storage import clock
from picledger.storage.ledger import Transaction, upsert
from picledger.storage.schema import open_pages
from picledger.storage.tables import users

Kind = Literal["library", "picker", "launch"]
"""A launch is a browser that was told to open the library, which has not connected yet."""


def put(tx: Transaction, kind: Kind, digest: str, owner: str, expires_at: int) -> None:
    users.make_room(tx, open_pages, kind, owner)
    tx.execute(
        upsert(tx, open_pages)
        .values(digest=digest, kind=kind, owner=owner, expires_at=expires_at)
        .on_conflict_do_update(index_elements=["digest"], set_={"expires_at": expires_at})
    )


def owner_of(tx: Transaction, digest: str) -> str | None:
    is_live = open_pages.c.expires_at > clock.now()
    found = select(open_pages.c.owner).where(open_pages.c.digest == digest, is_live)
    owner: str | None = tx.scalar(found)
    return owner


def last_expiry(tx: Transaction, kind: Kind, owner: str) -> int:
    """Return when the user's newest row of a kind expires, or 0 if there is none."""
    latest = select(func.max(open_pages.c.expires_at))
    return tx.scalar(latest.where(open_pages.c.kind == kind, open_pages.c.owner == owner)) or 0


def remove(tx: Transaction, kind: Kind, owner: str, digest: str | None = None) -> None:
    """Delete one row, or without `digest` all of the user's rows of a kind."""
    rows = delete(open_pages).where(open_pages.c.kind == kind, open_pages.c.owner == owner)
    tx.execute(rows.where(open_pages.c.digest == digest) if digest else rows)
