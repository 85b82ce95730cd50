"""What each model behind the proxy has accepted and refused lately."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, or_, select

from picledger.storage import clock
from picledger.storage.ledger import Transaction, Upsert, upserts
from picledger.storage.schema import learned_limits

Measure = Literal["images", "bytes"]
Kind = Literal["accepted", "limit", "ever"]
"""The kind `ever` says that a model has accepted images at some time, under any credential."""

_TTL = timedelta(days=7)
_FOR_EVER = timedelta(days=36_500)


class Observation(NamedTuple):
    id: str
    measure: Measure
    kind: Kind
    provider: str
    model: str
    value: int
    owner: str
    expires_at: int = 0


def _replace_if_superseded(statement: Upsert) -> Upsert:
    old, new = learned_limits.c, statement.excluded
    return statement.on_conflict_do_update(
        index_elements=["id", "measure", "kind"],
        set_={name: new[name] for name in ("provider", "model", "value", "owner", "expires_at")},
        where=or_(new.kind == "limit", old.value <= new.value, old.expires_at <= bindparam("now")),
    )


_RECORD = upserts(learned_limits, _replace_if_superseded)
_COLUMNS = [learned_limits.c[name] for name in Observation._fields]
_LIVE = select(*_COLUMNS).where(learned_limits.c.expires_at > bindparam("now"))
_LIVE_FOR_IDS = _LIVE.where(learned_limits.c.id.in_(bindparam("ids")))
_DELETE_EXPIRED = delete(learned_limits).where(learned_limits.c.expires_at <= bindparam("now"))


def find(tx: Transaction, ids: Sequence[str] = ()) -> list[Observation]:
    """Return the observations that have not expired: for these ids, or all."""
    rows = tx.execute(_LIVE_FOR_IDS if ids else _LIVE, {"now": clock.now(), "ids": ids})
    return [Observation(*row) for row in rows]


def record(tx: Transaction, observations: Iterable[Observation]) -> None:
    """Store observations. A limit replaces the last one, and the largest accepted value stays."""
    for one in sorted(observations):
        ttl = _FOR_EVER if one.kind == "ever" else _TTL
        times = {"expires_at": clock.after(ttl), "now": clock.now()}
        tx.execute(_RECORD[tx.dialect.name], one._asdict() | times)


def forget(tx: Transaction, provider: str) -> None:
    tx.execute(delete(learned_limits).where(learned_limits.c.provider == provider))


def delete_expired(tx: Transaction) -> None:
    tx.execute(_DELETE_EXPIRED, {"now": clock.now()})
