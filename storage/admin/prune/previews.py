"""What a preview counted, kept in the ledger so that any replica can hold a prune to it.

A preview is known by its moment and its filters. It keeps a short hash of each row, image and file.
"""

from dataclasses import dataclass
from datetime import timedelta
from hashlib import blake2b
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from sqlalchemy import delete, func, select

from picledger.storage import clock
from picledger.storage.admin.prune.plans import Counts, PrunePlan
from picledger.storage.ledger import Ledger, Transaction, upsert
from picledger.storage.schema import prune_previews

_LIFETIME = timedelta(days=1)
_HASH_BYTES = 8
# Older previews are dropped once the newer ones pass either bound.
_KEPT_BYTES = 32 * 1024 * 1024
_KEPT_PREVIEWS = 1000


class _StoredPreview(NamedTuple):
    as_of: int
    filters: str
    counts: str
    hashes: bytes


# On a full disk the prune itself needs what space is left, so the last preview stays in memory.
_unwritten = WeakKeyDictionary[Ledger, _StoredPreview]()


@dataclass(frozen=True)
class Preview:
    counts: Counts
    hashes: frozenset[bytes]

    def includes(self, label: str, name: str) -> bool:
        """Return whether the previewed plan had this label and name among its `entries`."""
        return _hash(label, name) in self.hashes


def save(ledger: Ledger, plan: PrunePlan, filters: str, as_of: int) -> int:
    """Store a preview, and return the moment that names it: `as_of`, or the next free one."""
    counts = msgspec.json.encode(plan.counts).decode()
    hashes = b"".join(_hash(*entry) for entry in plan.entries())
    row = _StoredPreview(as_of, filters, counts, hashes)

    def write(tx: Transaction, moment: int) -> int:
        _drop_old(tx)
        adding = upsert(tx, prune_previews).on_conflict_do_nothing().values(row._asdict())
        while not tx.scalar(adding.values(as_of=moment).returning(prune_previews.c.as_of)):
            moment += 1
        return moment

    if ledger.has_room_for(len(hashes)):
        return ledger.write_sync(write, as_of)
    if last := _unwritten.get(ledger):
        row = row._replace(as_of=max(as_of, last.as_of + 1))
    _unwritten[ledger] = row
    return row.as_of


def find(ledger: Ledger, filters: str, as_of: int) -> Preview | None:
    row = _unwritten.get(ledger)
    if row is None or (row.as_of, row.filters) != (as_of, filters):
        query = select(prune_previews).filter_by(as_of=as_of, filters=filters)
        with ledger.reading() as tx:
            row = next(map(_StoredPreview._make, tx.execute(query).all()), None)
    if row is None or as_of < clock.after(-_LIFETIME):
        return None
    starts = range(0, len(row.hashes), _HASH_BYTES)
    hashes = frozenset(row.hashes[at : at + _HASH_BYTES] for at in starts)
    return Preview(msgspec.json.decode(row.counts, type=Counts), hashes)


def _drop_old(tx: Transaction) -> None:
    own, newest_dropped, total = prune_previews.c, clock.after(-_LIFETIME), 0
    sizes = select(own.as_of, func.length(own.hashes)).order_by(own.as_of.desc())
    for kept, (as_of, size) in enumerate(tx.execute(sizes).all()):
        if total > _KEPT_BYTES or kept >= _KEPT_PREVIEWS:
            newest_dropped = max(newest_dropped, as_of)
        total += size
    tx.execute(delete(prune_previews).where(own.as_of <= newest_dropped))


def _hash(label: str, name: str) -> bytes:
    return blake2b(f"{label} {name}".encode(), digest_size=_HASH_BYTES).digest()
