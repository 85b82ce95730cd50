"""Where each user's questions are sent, and which questions are due."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, delete, func, or_, select, update

from picledger.storage import clock
from picledger.storage.ledger import Transaction, upsert
from picledger.storage.schema import notification_targets as targets
from picledger.storage.schema import picks, users
from picledger.storage.tables.picks import Pick, find, is_pending

_SHORTEST_RETRY_MS, _LONGEST_RETRY_MS = 60_000, 3_600_000


class NotificationTarget(NamedTuple):
    owner: str
    url: str
    """The URL is a secret. Only its `scheme` may be shown."""
    delay_ms: int
    link_base: str | None

    @property
    def scheme(self) -> str:
        return self.url.partition(":")[0].lower()


def read_targets(tx: Transaction) -> list[NotificationTarget]:
    return [
        NotificationTarget(*row) for row in tx.execute(select(targets).order_by(targets.c.owner))
    ]


def find_target(tx: Transaction, owner: str) -> NotificationTarget | None:
    row = tx.execute(select(targets).where(targets.c.owner == owner)).first()
    return NotificationTarget(*row) if row else None


def put_target(tx: Transaction, target: NotificationTarget) -> None:
    values = target._asdict()
    adding = upsert(tx, targets).values(values)
    tx.execute(adding.on_conflict_do_update(index_elements=["owner"], set_=values))


def remove_target(tx: Transaction, owner: str) -> None:
    tx.execute(delete(targets).where(targets.c.owner == owner))


def touch(tx: Transaction, pick_id: str) -> None:
    """Record that a person is working on a pick, which starts its delay again."""
    tx.execute(update(picks).where(picks.c.id == pick_id).values(touched_at=clock.now()))


def owners_with_due_picks(tx: Transaction) -> list[str]:
    now = clock.now()
    due = select(picks.c.id).where(
        picks.c.owner == targets.c.owner, _is_due(now, targets.c.delay_ms)
    )
    active = select(users.c.name).where(
        users.c.state == "active", or_(users.c.expires_at.is_(None), users.c.expires_at > now)
    )
    return [*tx.scalars(select(targets.c.owner).where(targets.c.owner.in_(active), due.exists()))]


def claim_due_pick(tx: Transaction, owner: str) -> tuple[NotificationTarget, Pick] | None:
    """Mark a user's oldest due pick as sent. Of several replicas, only one gets it."""
    if (target := find_target(tx, owner)) is None:
        return None
    is_due = and_(picks.c.owner == owner, _is_due(clock.now(), target.delay_ms))
    pick_id = tx.scalar(select(picks.c.id).where(is_due).order_by(picks.c.created_at).limit(1))
    claiming = update(picks).where(picks.c.id == pick_id, is_due).values(notified_at=clock.now())
    if pick_id and tx.execute(claiming).rowcount and (pick := find(tx, pick_id)):
        return target, pick
    return None


def retry_later(tx: Transaction, target: NotificationTarget, pick: Pick) -> None:
    """Make a pick that could not be sent due again, by moving the start of its delay.

    The pause is as long as the pick has been overdue, so it doubles with each failure.
    """
    now = clock.now()
    overdue = now - pick.created_at - target.delay_ms
    due_at = now + min(max(overdue, _SHORTEST_RETRY_MS), _LONGEST_RETRY_MS)
    values = {"notified_at": None, "touched_at": due_at - target.delay_ms}
    tx.execute(update(picks).where(picks.c.id == pick.id).values(values))


def _is_due(now: int, delay_ms: int | ColumnElement[int]) -> ColumnElement[bool]:
    idle_since = func.coalesce(picks.c.touched_at, picks.c.created_at)
    return and_(is_pending(now), picks.c.notified_at.is_(None), idle_since + delay_ms <= now)
