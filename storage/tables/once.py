"""Image-once's rules, which are JSON that only the service reads, and its running totals."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select, union

from picledger.storage.ledger import Transaction, Upsert, lock_topic, upserts
from picledger.storage.schema import once_counts, once_rules, upstreams

# Any name can be a provider in a projection. Past this many, a user's new ones share a name.
_PROVIDERS_PER_USER = 20
_OTHER_PROVIDERS = "(other)"


class Count(NamedTuple):
    provider: str
    verdict: str
    images: int
    bytes: int


def _add_up(statement: Upsert) -> Upsert:
    sums = {name: once_counts.c[name] + statement.excluded[name] for name in ("images", "bytes")}
    return statement.on_conflict_do_update(index_elements=once_counts.primary_key, set_=sums)


# These run for proxied requests, and building one costs more than running it.
_RULES = select(once_rules).order_by("provider")
_NAMED = union(select(upstreams.c.name), select(once_rules.c.provider))
_COUNTED = select(once_counts.c.provider).where(once_counts.c.owner == bindparam("owner"))
_ADD = upserts(once_counts, _add_up)


def read_rules(tx: Transaction) -> dict[str, str]:
    return {row.provider: row.rule for row in tx.execute(_RULES)}


def lock_rules(tx: Transaction) -> None:
    """Lock the rules until `tx` ends. Call it before reading rules that are then written back."""
    lock_topic(tx, "rules")


def replace_rules(tx: Transaction, rules: Mapping[str, str]) -> None:
    lock_rules(tx)
    tx.execute(delete(once_rules))
    if rules:
        tx.execute(insert(once_rules), [{"provider": name, "rule": r} for name, r in rules.items()])


def read_counts(tx: Transaction, owner: str | None = None) -> list[Count]:
    """Return the totals of one user, or of all together."""
    keys = once_counts.c.provider, once_counts.c.verdict
    sums = select(*keys, func.sum(once_counts.c.images), func.sum(once_counts.c.bytes))
    sums = sums.where(once_counts.c.owner == owner) if owner else sums
    rows = tx.execute(sums.group_by(*keys).order_by(*keys))
    return [Count(name, verdict, int(images), int(size)) for name, verdict, images, size in rows]


def add_counts(tx: Transaction, owner: str, counts: Iterable[Count]) -> None:
    """Add to a user's totals. A provider that an admin has named always keeps its name."""
    named = set(tx.scalars(_NAMED))
    others = set(tx.scalars(_COUNTED, {"owner": owner})) - named
    for count in sorted(counts):
        if count.provider not in named and len(others) < _PROVIDERS_PER_USER:
            others.add(count.provider)
        is_listed = count.provider in named or count.provider in others
        provider = count.provider if is_listed else _OTHER_PROVIDERS
        tx.execute(_ADD[tx.dialect.name], count._asdict() | {"owner": owner, "provider": provider})
