"""Users, and the links and cookies that sign them in."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from sqlalchemy import Table, bindparam, delete, insert, select, update

from picledger.storage import clock
from picledger.storage.ledger import Ledger, Transaction, upsert
from picledger.storage.schema import open_pages, sign_ins, users

State = Literal["active", "suspended", "revoked"]
SignInKind = Literal["link", "cookie"]

ROWS_PER_KIND = 200
"""A user has at most this many sign-in links, cookies or open pages of one kind."""


class User(NamedTuple):
    name: str
    token_hash: str | None
    is_admin: bool
    state: State
    quota: int | None
    expires_at: int | None
    created_at: int
    used_at: int | None = None
    bytes: int = 0
    text_bytes: int = 0
    shows: int = 0

    @property
    def status(self) -> State | Literal["expired"]:
        has_expired = self.expires_at is not None and self.expires_at <= clock.now()
        return "expired" if self.state == "active" and has_expired else self.state


class SignIn(NamedTuple):
    digest: str
    kind: SignInKind
    owner: str
    token_hash: str
    expires_at: int


_NAMED = select(users).where(users.c.name == bindparam("name"))
_WITH_TOKEN = select(users).where(users.c.token_hash == bindparam("hash"))
_SIGN_IN = select(sign_ins).where(
    sign_ins.c.digest == bindparam("digest"), sign_ins.c.kind == bindparam("kind")
)


async def fetch(ledger: Ledger, name: str) -> User | None:
    row = await ledger.fetch_one(_NAMED, name=name)
    return User(*row) if row else None


async def fetch_by_token(ledger: Ledger, token_hash: str) -> User | None:
    row = await ledger.fetch_one(_WITH_TOKEN, hash=token_hash)
    return User(*row) if row else None


def find(tx: Transaction, name: str, *, to_change: bool = False) -> User | None:
    row = tx.execute(_NAMED.with_for_update() if to_change else _NAMED, {"name": name}).first()
    return User(*row) if row else None


def read_all(tx: Transaction) -> list[User]:
    return [User(*row) for row in tx.execute(select(users).order_by(users.c.name))]


def create(tx: Transaction, user: User) -> bool:
    """Add a user. Return False if the name is taken."""
    adding = upsert(tx, users).on_conflict_do_nothing().returning(users.c.name)
    return tx.scalar(adding, user._asdict()) is not None


def change(tx: Transaction, name: str, values: Mapping[str, object]) -> User:
    changing = update(users).where(users.c.name == name).values({"name": name, **values})
    return User(*tx.execute(changing.returning(*users.c)).one())


def suspend_all(tx: Transaction) -> None:
    """Suspend every active user who has a token of their own."""
    named = update(users).where(users.c.token_hash.is_not(None), users.c.state == "active")
    tx.execute(named.values(state="suspended"))


def record_uses(tx: Transaction, uses: Mapping[str, int]) -> None:
    for name, moment in sorted(uses.items()):
        tx.execute(update(users).where(users.c.name == name).values(used_at=moment))


def make_room(tx: Transaction, table: Table, kind: str, owner: str) -> None:
    """Make room for a row in `sign_ins` or `open_pages`, by dropping expired and surplus ones."""
    own = select(table.c.digest).where(table.c.kind == kind, table.c.owner == owner)
    oldest = own.order_by(table.c.expires_at.desc()).offset(ROWS_PER_KIND - 1)
    tx.execute(
        delete(table).where((table.c.expires_at <= clock.now()) | table.c.digest.in_(oldest))
    )


def add_sign_in(tx: Transaction, sign_in: SignIn) -> None:
    make_room(tx, sign_ins, sign_in.kind, sign_in.owner)
    tx.execute(insert(sign_ins), sign_in._asdict())


async def fetch_sign_in(ledger: Ledger, kind: SignInKind, digest: str) -> SignIn | None:
    row = await ledger.fetch_one(_SIGN_IN, digest=digest, kind=kind)
    found = SignIn(*row) if row else None
    return found if found and found.expires_at > clock.now() else None


def end_sign_in(tx: Transaction, digest: str) -> bool:
    """End a sign-in link or a cookie. Return False if it had ended already."""
    return bool(tx.execute(delete(sign_ins).where(sign_ins.c.digest == digest)).rowcount)


def end_sign_ins_of(tx: Transaction, name: str) -> None:
    """End the user's links and cookies, and with them their open pages."""
    for table in (sign_ins, open_pages):
        tx.execute(delete(table).where(table.c.owner == name))
