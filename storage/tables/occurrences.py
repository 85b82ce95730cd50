"""Occurrences, the receipts that say which models saw them, and tickets that become receipts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import msgspec
from sqlalchemy import delete, func, insert, select, update

from storage import clock
from storage.ledger import Transaction, batches, lock, upsert
from storage.schema import occurrences, receipts, tickets
from storage.tables import holdings


@dataclass(frozen=True, slots=True)
class SeenOccurrence:
    image_id: str | None
    used_at: int
    reply_hashes: set[str] = field(default_factory=set)


class ReceiptSet(msgspec.Struct, frozen=True):
    """One receipt for each pair of a reply hash and an occurrence. Tickets store it as JSON."""

    reply_hashes: Sequence[str] = msgspec.field(name="witnesses")
    occurrences: Mapping[str, str | None]
    """Each one's id, and the image that it is to keep alive."""
    session_id: str | None = None


def find(tx: Transaction, ids: Sequence[str]) -> dict[str, SeenOccurrence]:
    """Those of the occurrences that have a receipt and have not expired."""
    columns = (
        occurrences.c.id,
        occurrences.c.image_id,
        occurrences.c.used_at,
        receipts.c.witness,
    )
    live = (
        select(*columns)
        .join_from(occurrences, receipts)
        .where(occurrences.c.expires_at > clock.now())
    )
    found: dict[str, SeenOccurrence] = {}
    for batch in batches(ids):
        for own_id, image_id, used_at, reply_hash in tx.execute(
            live.where(occurrences.c.id.in_(batch))
        ):
            found.setdefault(own_id, SeenOccurrence(image_id, used_at)).reply_hashes.add(reply_hash)
    return found


def record(tx: Transaction, owner: str, new: ReceiptSet, ttl: timedelta) -> None:
    """Write the receipts. An image that the owner does not hold is left out of its occurrence."""
    wanted = [image_id for image_id in new.occurrences.values() if image_id]
    lock(tx, wanted)
    stored = holdings.find_held(tx, owner, wanted)
    times = _used_now(ttl)
    statement = upsert(tx, occurrences)
    kept_image = func.coalesce(statement.excluded.image_id, occurrences.c.image_id)
    tx.execute(
        statement.on_conflict_do_update(
            index_elements=["id"], set_={**times, "image_id": kept_image}
        ),
        [
            {
                "id": own_id,
                "owner": owner,
                "session_id": new.session_id,
                "image_id": image_id if image_id in stored else None,
                **times,
            }
            for own_id, image_id in sorted(new.occurrences.items())
        ],
    )
    tx.execute(
        upsert(tx, receipts).on_conflict_do_nothing(),
        [{"occurrence_id": i, "witness": w} for i in new.occurrences for w in new.reply_hashes],
    )


def due_for_renewal(last_used: Mapping[str, int], ttl: timedelta) -> list[str]:
    """The ids of all but those that were renewed a moment ago."""
    lately = clock.after(-min(ttl / 100, timedelta(minutes=1)))
    return [own_id for own_id, used_at in last_used.items() if used_at < lately]


def renew(tx: Transaction, ids: Collection[str], ttl: timedelta) -> None:
    """Restart their TTL."""
    for batch in batches(sorted(ids)):
        tx.execute(update(occurrences).where(occurrences.c.id.in_(batch)).values(_used_now(ttl)))


def issue_ticket(tx: Transaction, owner: str, ticket: str, new: ReceiptSet, ttl: timedelta) -> None:
    row = {
        "id": ticket,
        "owner": owner,
        "claim": msgspec.json.encode(new).decode(),
        "expires_at": clock.after(ttl),
    }
    tx.execute(insert(tickets), row)


def redeem_ticket(tx: Transaction, owner: str, ticket: str, ttl: timedelta) -> bool:
    """Record a ticket's receipts. False if it is unknown or expired. It stays valid."""
    valid = select(tickets.c.claim).where(
        tickets.c.id == ticket, tickets.c.owner == owner, tickets.c.expires_at > clock.now()
    )
    if claim := tx.scalar(valid):
        record(tx, owner, msgspec.json.decode(claim, type=ReceiptSet), ttl)
    return claim is not None


def expired_tickets(tx: Transaction) -> list[str]:
    return list(tx.scalars(select(tickets.c.id).where(tickets.c.expires_at <= clock.now())))


def delete_tickets(tx: Transaction, ids: Collection[str]) -> None:
    tx.execute(delete(tickets).where(tickets.c.id.in_(ids)))


def _used_now(ttl: timedelta) -> dict[str, int]:
    return {"used_at": clock.now(), "expires_at": clock.after(ttl)}
