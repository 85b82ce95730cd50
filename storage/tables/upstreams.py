"""The LLM proxy's upstreams."""

import secrets
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, select, update

from picledger.storage.ledger import Ledger, Transaction, upsert
from picledger.storage.schema import upstreams

ReadImageMode = Literal["auto", "present", "absent"]


class Upstream(NamedTuple):
    name: str
    url: str
    read_image: ReadImageMode
    salt: str
    pass_headers: str
    """These are header names in lower case, with spaces between them."""
    threads: bool
    """Whether the proxy may use Anthropic's message threads."""
    resets: int
    """This counts how often the upstream's edits were forgotten, and goes into their ids."""


_NAMED = select(upstreams).where(upstreams.c.name == bindparam("name"))


async def find(ledger: Ledger, name: str) -> Upstream | None:
    row = await ledger.fetch_one(_NAMED, name=name)
    return Upstream(*row) if row else None


def read_all(tx: Transaction) -> list[Upstream]:
    return [Upstream(*row) for row in tx.execute(select(upstreams).order_by("name"))]


def put(
    tx: Transaction,
    name: str,
    url: str,
    read_image: ReadImageMode,
    pass_headers: str = "",
    threads: bool = False,
) -> Upstream:
    """Add an upstream with a new salt, or change one and keep its salt."""
    values = {
        "url": url,
        "read_image": read_image,
        "pass_headers": pass_headers,
        "threads": threads,
    }
    statement = (
        upsert(tx, upstreams)
        .values(name=name, salt=secrets.token_hex(16), **values)
        .on_conflict_do_update(index_elements=["name"], set_=values)
    )
    return Upstream(*tx.execute(statement.returning(*upstreams.c)).one())


def count_reset(tx: Transaction, name: str) -> None:
    named = update(upstreams).where(upstreams.c.name == name)
    tx.execute(named.values(resets=upstreams.c.resets + 1))


def remove(tx: Transaction, name: str) -> bool:
    return bool(tx.execute(delete(upstreams).where(upstreams.c.name == name)).rowcount)
