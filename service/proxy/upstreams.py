"""Finding the upstream and the user that a base URL stands for, and checking its key."""

import asyncio
import hmac
import re
from collections.abc import Awaitable
from typing import TypeVar

from picledger.caller import HOME_OWNER, Identity
from picledger.config.tokens import CurrentToken
from picledger.errors import Unauthorized, Unavailable
from picledger.proxy import base_urls
from picledger.storage.errors import StoreError
from picledger.storage.ledger import Ledger
from picledger.storage.schema import ADMIN
from picledger.storage.tables import upstreams, users
from picledger.storage.tables.upstreams import Upstream
from picledger.storage.tables.users import User

T = TypeVar("T")

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

# How long a request waits for the ledger before it goes on without.
LEDGER_SECONDS = 2


def _key(upstream: Upstream, user: str, secret: str) -> str:
    """Return the last part of a user's base URL. It opens nothing else, and hides their token.

    `secret` is the home's token for `ADMIN`, and for any other user the hash of their own.
    """
    subject = f"upstream {upstream.name} {upstream.salt}".rstrip()
    code = hmac.digest(secret.encode(), subject.encode(), "sha256")[:16].hex()
    return code if user == ADMIN else f"{user}.{code}"


class Upstreams:
    """Makes and checks the keys in base URLs.

    It remembers every upstream and user, so that the proxy works while the ledger is down.
    """

    def __init__(self, ledger: Ledger, token: CurrentToken) -> None:
        self._ledger, self._token = ledger, token
        self._upstreams: dict[str, Upstream] = {}
        self._users: dict[str, User] = {}

    async def refresh(self) -> list[Upstream]:
        """Read all upstreams and users anew, and return the upstreams."""
        self._upstreams = {one.name: one for one in await self._ledger.read(upstreams.read_all)}
        self._users = {one.name: one for one in await self._ledger.read(users.read_all)}
        return [*self._upstreams.values()]

    async def key(self, upstream: Upstream, user: str) -> str:
        """Return the key in a user's base URL, or raise `Unauthorized` if they are not active."""
        _, secret = await self._user(None if user == ADMIN else user)
        if secret is None:
            raise Unauthorized
        return _key(upstream, user, secret)

    async def open(self, name: str, key: str) -> tuple[Upstream, Identity]:
        """Return the upstream and the user that a base URL stands for.

        It raises `Unauthorized` for a wrong key and for an unknown name alike.
        """
        if NAME.fullmatch(name) and (parts := base_urls.KEY.fullmatch(key)):
            upstream = await _current(upstreams.find(self._ledger, name), self._upstreams, name)
            who, secret = await self._user(parts["user"])
            if upstream and secret and hmac.compare_digest(key, _key(upstream, who.name, secret)):
                return upstream, who
        raise Unauthorized("this base URL is not valid; `picledger upstreams` lists the valid ones")

    async def _user(self, name: str | None) -> tuple[Identity, str | None]:
        """Return a user and the secret behind their keys, which is None unless they are active.

        The name None stands for the home's owner.
        """
        if name is None:
            return HOME_OWNER, await self._token.get()
        user = await _current(users.fetch(self._ledger, name), self._users, name)
        secret = user.token_hash if user and user.status == "active" else None
        return Identity(name, bool(user and user.is_admin)), secret


async def _current(lookup: Awaitable[T | None], last_known: dict[str, T], name: str) -> T | None:
    """Return what `lookup` finds, or what was last known if the ledger fails or is slow."""
    try:
        async with asyncio.timeout(LEDGER_SECONDS):
            current = await lookup
    except (StoreError, TimeoutError) as error:
        if name not in last_known:
            raise Unavailable("the ledger is unavailable, so this base URL is unknown") from error
        return last_known[name]
    if current:
        last_known[name] = current
    else:
        last_known.pop(name, None)
    return current
