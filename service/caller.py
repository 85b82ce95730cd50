"""Who is asking for an operation."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from picledger.errors import Forbidden, Unauthorized, quoted
from picledger.links import Links
from picledger.storage.ledger import Transaction
from picledger.storage.schema import ADMIN
from picledger.storage.tables import audit

USER_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")

_CLIENT_CHARACTERS = 64
_AUDIT_CHARACTERS = 4_000
# The audit trail keeps this many entries for each user who is not an admin. Theirs are only about
# deleting their own things.
_AUDIT_ENTRIES = 20_000


class Identity(NamedTuple):
    name: str
    is_admin: bool


HOME_OWNER = Identity(ADMIN, is_admin=True)
"""The identity of whoever has the home's token, or may open its files."""


@dataclass(frozen=True, slots=True)
class Caller:
    """Who asks for an operation. Interfaces authenticate it, and operations check its rights."""

    identity: Identity | None
    """The identity is None for a visitor, who has at most a link."""
    links: Links
    """These make links that work from where the caller is."""
    address: str = ""
    """Where the caller is, for the audit trail."""
    client: str | None = None
    """The name that the calling program gives itself, which the library shows with its session."""

    @property
    def user(self) -> Identity:
        """The caller's identity. Raises `Unauthorized` for a visitor."""
        if self.identity is None:
            raise Unauthorized
        return self.identity

    @property
    def name(self) -> str:
        return self.user.name

    @property
    def is_admin(self) -> bool:
        return self.identity is not None and self.identity.is_admin

    def through(self, client: str) -> "Caller":
        """Return the same caller, with the name that its program has given, if it has."""
        name = "".join(filter(str.isprintable, client)).strip()[:_CLIENT_CHARACTERS]
        return replace(self, client=name) if name else self

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden(f"only an admin may do this, and {quoted(self.name)} is not one")

    def may_access(self, owner: str) -> bool:
        return self.is_admin or self.name == owner

    def owner_filter(self, wanted: str | None = None) -> str | None:
        """Return whose rows the caller gets on asking for `wanted`'s, or None for everybody's."""
        owner = (wanted or "").strip().lower()
        if owner and not self.may_access(owner):
            self.require_admin()
        return owner or (None if self.is_admin else self.name)

    def record(self, tx: Transaction, action: str, detail: str) -> None:
        """Add an entry to the audit trail, in the caller's name."""
        audit.record(tx, self.name, self.address, action, detail[:_AUDIT_CHARACTERS])
        if not self.is_admin:
            audit.trim(tx, self.name, _AUDIT_ENTRIES)
