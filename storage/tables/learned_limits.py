"""What each model behind the proxy has accepted and refused lately."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Literal, NamedTuple

from sqlalchemy import delete, or_, select

from storage import clock
from storage.ledger import Transaction, upsert
from storage.schema import learned_limits

Measure = Literal["images", "bytes"]
Kind = Literal["accepted", "limit"]

_TTL = timedelta(days=7)


class Observation(NamedTuple):
    id: str
    measure: Measure
    kind: Kind
    provider: str
    model: str
    value: int
    expires_at: int = 0


def find(tx: Transaction, own_id: str | None = None) -> list[Observation]:
    """Those that have not expired: for one id, or all."""
    query = select(learned_limits).where(learned_limits.c.expires_at > clock.now())
    if own_id:
        query = query.where(learned_limits.c.id == own_id)
    return [Observation(*row) for row in tx.execute(query)]


def record(tx: Transaction, observations: Iterable[Observation]) -> None:
    """A limit replaces the one before it. Of accepted values the largest stays."""
    table = learned_limits.c
    for one in sorted(observations):
        row = one._asdict() | {"expires_at": clock.after(_TTL)}
        is_news = or_(table.value <= one.value, table.expires_at <= clock.now())
        statement = upsert(tx, learned_limits).on_conflict_do_update(
            index_elements=["id", "measure", "kind"],
            set_=row,
            where=is_news if one.kind == "accepted" else None,
        )
        tx.execute(statement, row)


def forget(tx: Transaction, provider: str) -> None:
    tx.execute(delete(learned_limits).where(learned_limits.c.provider == provider))


def delete_expired(tx: Transaction) -> None:
    tx.execute(delete(learned_limits).where(learned_limits.c.expires_at <= clock.now()))
