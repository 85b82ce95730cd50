"""The LLM proxy's upstreams."""

from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, select

from storage.ledger import Transaction, upsert
from storage.schema import upstreams
from storage.store import Store


class Upstream(NamedTuple):
    name: str
    url: str
    read_image: Literal["auto", "present", "absent"]


_NAMED = select(upstreams).where(upstreams.c.name == bindparam("name"))


async def find(store: Store, name: str) -> Upstream | None:
    row = await store.ledger.fetch_one(_NAMED, name=name)
    return Upstream(*row) if row else None


def read_all(tx: Transaction) -> list[Upstream]:
    return [Upstream(*row) for row in tx.execute(select(upstreams).order_by("name"))]


def put(tx: Transaction, upstream: Upstream) -> None:
    row = upstream._asdict()
    tx.execute(upsert(tx, upstreams).on_conflict_do_update(index_elements=["name"], set_=row), row)


def remove(tx: Transaction, name: str) -> bool:
    return bool(tx.execute(delete(upstreams).where(upstreams.c.name == name)).rowcount)
