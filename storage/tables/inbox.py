"""What waits for a user's agents: inbox items, and answers that no call has collected.

An item is a show with a note, so it is kept, counted, pruned and backed up as any show is.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Row, func, or_, select, union_all, update

from picledger.storage import clock
from picledger.storage.ledger import Transaction, unindexed
from picledger.storage.schema import picks, shows
from picledger.storage.tables.shows import Show, find_all, is_live

IS_ITEM = shows.c.note.is_not(None)
IS_UNREAD = shows.c.read_at.is_(None)

# Sessions are looked for among this many of a user's newest shows, and as many picks.
_RECENT_ROWS = 500


def find(tx: Transaction, owner: str, item_id: str) -> Show | None:
    return next(iter(find_all(tx, [item_id], *_items_of(owner))), None)


def find_repeated(tx: Transaction, owner: str, fingerprint: str, only_unread: bool) -> Show | None:
    """Return the item that an equal request has made."""
    same = select(shows.c.id).where(shows.c.fingerprint == fingerprint)
    ids = tx.scalars(same.where(IS_UNREAD) if only_unread else same).all()
    return next(iter(find_all(tx, ids, *_items_of(owner))), None)


def unread(tx: Transaction, owner: str, session_id: str | None, limit: int) -> list[str]:
    """Return the ids of the unread items that a session may take, oldest first."""
    found = select(shows.c.id).where(*_items_of(owner), IS_UNREAD, _is_for(session_id))
    return list(tx.scalars(found.order_by(shows.c.created_at, shows.c.id).limit(limit)))


def count_for_others(tx: Transaction, owner: str, session_id: str | None) -> int:
    """Count the unread items that are for another session."""
    is_for_another = shows.c.session_id != (session_id or "")
    return tx.scalar(select(func.count()).where(*_items_of(owner), IS_UNREAD, is_for_another)) or 0


def uncollected(tx: Transaction, owner: str, session_id: str, limit: int) -> list[str]:
    """Return the ids of a session's picks whose answers have not reached it, oldest first."""
    found = select(picks.c.id).where(picks.c.session_id == session_id, *_uncollected_of(owner))
    return list(tx.scalars(found.order_by(picks.c.created_at).limit(limit)))


def last_read(
    tx: Transaction, owner: str, session_id: str | None, limit: int
) -> Sequence[Row[str, int, int]]:
    """Return `(id, created_at, read_at)` of the items that were read last, the latest first."""
    found = select(shows.c.id, shows.c.created_at, shows.c.read_at).where(
        *_items_of(owner), ~IS_UNREAD, _is_for(session_id)
    )
    latest = found.order_by(shows.c.read_at.desc(), shows.c.created_at.desc())
    return tx.execute(latest.limit(limit)).all()


def last_read_at(tx: Transaction, owner: str) -> int | None:
    latest = select(func.max(shows.c.read_at)).where(IS_ITEM, shows.c.owner == owner)
    moment: int | None = tx.scalar(latest)
    return moment


def mark_read(tx: Transaction, owner: str, ids: Sequence[str]) -> set[str]:
    """Mark items and answers as read. Return those that were unread: no other call gets them."""
    taken: set[str] = set()
    for table, is_unread in (
        (shows, (*_items_of(owner), IS_UNREAD)),
        (picks, _uncollected_of(owner)),
    ):
        marking = update(table).where(table.c.id.in_(ids), *is_unread).values(read_at=clock.now())
        taken.update(tx.scalars(marking.returning(table.c.id)))
    return taken


def recent_sessions(tx: Transaction, owner: str, limit: int) -> Sequence[Row[str, int, str | None]]:
    """Return `(id, used_at, client)` of the sessions that last showed or asked, latest first."""
    newest = (
        select(table.c.session_id, table.c.created_at, table.c.client)
        .where(table.c.owner == owner, *conditions)
        .order_by(table.c.created_at.desc())
        .limit(_RECENT_ROWS)
        .subquery()
        for table, conditions in ((shows, [~IS_ITEM]), (picks, []))
    )
    session_id, created_at, client = union_all(*map(select, newest)).subquery().c
    found = select(session_id, func.max(created_at), func.max(client))
    named = found.where(session_id.is_not(None)).group_by(session_id)
    latest = named.order_by(func.max(created_at).desc())
    return tx.execute(latest.limit(limit)).all()


def _items_of(owner: str) -> tuple[ColumnElement[bool], ...]:
    return IS_ITEM, shows.c.owner == owner, is_live(clock.now())


def _uncollected_of(owner: str) -> tuple[ColumnElement[bool], ...]:
    is_own = unindexed(picks.c.owner) == owner
    is_kept = picks.c.kept_until > clock.now()
    return is_own, is_kept, picks.c.status == "answered", picks.c.read_at.is_(None)


def _is_for(session_id: str | None) -> ColumnElement[bool]:
    return or_(shows.c.session_id.is_(None), shows.c.session_id == session_id)
