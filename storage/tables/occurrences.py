"""Occurrences, the receipts that say which models saw them, and tickets that become receipts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import msgspec
from sqlalchemy import (
    BigInteger,
    Table,
    Text,
    Update,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from picledger.storage import clock
from picledger.storage.ledger import Transaction, Upsert, batches, later, lock, upserts
from picledger.storage.schema import ADMIN, edits, holdings, occurrences, receipts, tickets


@dataclass(frozen=True, slots=True)
class SeenOccurrence:
    image_id: str | None
    image_until: int | None
    used_at: int
    reply_hashes: set[str] = field(default_factory=set)


class ReceiptSet(msgspec.Struct, frozen=True):
    """One receipt for each pair of a reply hash and an occurrence. Tickets store it as JSON."""

    reply_hashes: Sequence[str] = msgspec.field(name="witnesses")
    occurrences: Mapping[str, str | None]
    """This maps each occurrence's id to the image that it is to keep stored, if any."""
    session_id: str | None = None

    @property
    def count(self) -> int:
        return len(self.reply_hashes) * len(self.occurrences)


# These run while a proxied request waits, and building one costs more than running it.
_SEEN = (
    select(
        occurrences.c.id,
        occurrences.c.image_id,
        occurrences.c.image_until,
        occurrences.c.used_at,
        receipts.c.reply_hash,
    )
    .join_from(occurrences, receipts)
    .where(occurrences.c.expires_at > bindparam("now"), occurrences.c.id.in_(bindparam("ids")))
)
_IMAGE_IF_HELD = select(holdings.c.image_id).where(
    holdings.c.image_id == bindparam("wanted"), holdings.c.owner == bindparam("holder")
)


def _keeping(table: Table) -> Update:
    wanted, until = bindparam("wanted", type_=Text), bindparam("until", type_=BigInteger)
    is_held = exists().where(holdings.c.image_id == wanted, holdings.c.owner == table.c.owner)
    own = update(table).where(table.c.id == bindparam("row"), is_held)
    return own.values(image_id=wanted, image_until=later(table.c.image_until, until))


def _add_or_renew(statement: Upsert) -> Upsert:
    new = statement.excluded
    kept_image = func.coalesce(new.image_id, occurrences.c.image_id)
    changes = {"used_at": new.used_at, "expires_at": new.expires_at, "image_id": kept_image}
    changes["image_until"] = func.coalesce(
        later(occurrences.c.image_until, new.image_until), occurrences.c.image_until
    )
    return statement.values(image_id=_IMAGE_IF_HELD.scalar_subquery()).on_conflict_do_update(
        index_elements=["id"], set_=changes
    )


_KEEP = [_keeping(occurrences), _keeping(edits)]
_ADD_OCCURRENCE = upserts(occurrences, _add_or_renew)
_ADD_RECEIPT = upserts(receipts, lambda statement: statement.on_conflict_do_nothing())


def owner_parts(owner: str) -> list[str]:
    """Return the parts that keep users' occurrence ids apart.

    `ADMIN` has none, so that the ids stored before there were users stay valid.
    """
    return [] if owner == ADMIN else [owner]


def find(tx: Transaction, ids: Sequence[str]) -> dict[str, SeenOccurrence]:
    """Return those of the occurrences that have a receipt and have not expired."""
    found: dict[str, SeenOccurrence] = {}
    for batch in batches(ids):
        rows = tx.execute(_SEEN, {"now": clock.now(), "ids": batch})
        for own_id, image_id, until, used_at, reply_hash in rows:
            seen = found.setdefault(own_id, SeenOccurrence(image_id, until, used_at))
            seen.reply_hashes.add(reply_hash)
    return found


def record(
    tx: Transaction, owner: str, new: ReceiptSet, ttl: timedelta, image_ttl: timedelta | None = None
) -> None:
    """Write the receipts. An image that the owner does not hold is left out of its occurrence.

    Without `image_ttl`, an image is kept for as long as its occurrence.
    """
    until = None if image_ttl is None else clock.after(image_ttl)
    lock(tx, filter(None, new.occurrences.values()))
    shared = {"owner": owner, "holder": owner, "session_id": new.session_id, **_used_now(ttl)}
    tx.execute(
        _ADD_OCCURRENCE[tx.dialect.name],
        [
            {"id": i, "wanted": image, "image_until": until if image else None, **shared}
            for i, image in sorted(new.occurrences.items())
        ],
    )
    tx.execute(
        _ADD_RECEIPT[tx.dialect.name],
        [{"occurrence_id": i, "reply_hash": h} for i in new.occurrences for h in new.reply_hashes],
    )


def keep_images(tx: Transaction, kept: Mapping[str, tuple[int, str]]) -> None:
    """Give occurrences and edits, by id, a deadline and an image that their owner holds.

    A deadline that is already later stays.
    """
    lock(tx, {image_id for _, image_id in kept.values()})
    rows = [{"row": i, "until": at, "wanted": image} for i, (at, image) in sorted(kept.items())]
    for statement in _KEEP:
        tx.execute(statement, rows)


def renewal_slack(ttl: timedelta) -> timedelta:
    """Return the time after a renewal in which another one is not worth a write."""
    return min(ttl / 100, timedelta(minutes=1))


def due_for_renewal(last_used: Mapping[str, int], ttl: timedelta) -> list[str]:
    """Return the ids of all but those that were renewed a moment ago."""
    lately = clock.after(-renewal_slack(ttl))
    return [own_id for own_id, used_at in last_used.items() if used_at < lately]


def renew(tx: Transaction, ids: Collection[str], ttl: timedelta) -> None:
    """Restart the TTL of the occurrences and edits with these ids."""
    for table in (occurrences, edits):
        for batch in batches(sorted(ids)):
            tx.execute(update(table).where(table.c.id.in_(batch)).values(_used_now(ttl)))


def issue_ticket(tx: Transaction, owner: str, ticket: str, new: ReceiptSet, ttl: timedelta) -> None:
    row = {
        "id": ticket,
        "owner": owner,
        "claim": msgspec.json.encode(new).decode(),
        "expires_at": clock.after(ttl),
    }
    tx.execute(insert(tickets), row)


def find_ticket(tx: Transaction, owner: str, ticket: str) -> ReceiptSet | None:
    """Return the receipts that a ticket stands for, unless it is unknown or has expired."""
    valid = select(tickets.c.claim).where(
        tickets.c.id == ticket, tickets.c.owner == owner, tickets.c.expires_at > clock.now()
    )
    return msgspec.json.decode(claim, type=ReceiptSet) if (claim := tx.scalar(valid)) else None


def expired_tickets(tx: Transaction) -> list[str]:
    return list(tx.scalars(select(tickets.c.id).where(tickets.c.expires_at <= clock.now())))


def delete_tickets(tx: Transaction, ids: Collection[str]) -> None:
    tx.execute(delete(tickets).where(tickets.c.id.in_(ids)))


def _used_now(ttl: timedelta) -> dict[str, int]:
    return {"used_at": clock.now(), "expires_at": clock.after(ttl)}
