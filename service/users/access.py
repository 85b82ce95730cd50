"""Turning a token or a cookie into an identity. Nothing is cached, so changes count at once."""

import re
from datetime import timedelta

from picledger.caller import HOME_OWNER, Caller, Identity
from picledger.concurrency.writes import WriteBuffer
from picledger.config.tokens import CurrentToken
from picledger.errors import Unauthorized
from picledger.schemas.users import SignInLink, SignInRequest
from picledger.storage import clock
from picledger.storage.ledger import Ledger
from picledger.storage.tables import identity, users
from picledger.storage.tables.users import SignInKind, User
from picledger.users import tokens

COOKIE_LIFETIME = timedelta(days=30)

_LIFETIMES: dict[SignInKind, timedelta] = {"link": timedelta(minutes=5), "cookie": COOKIE_LIFETIME}
_USE_PRECISION_MS = 60_000
_USES_DELAY_SECONDS = 0.1
_AROUND_A_TOKEN = re.compile(r"""\A[\s"'`]*(bearer\s+)?|[\s"'`]*\Z""", re.IGNORECASE)


def is_paired(cookie: str, secret: str) -> bool:
    """Return whether `secret` is the one that the browser gave when it got `cookie`.

    A cookie ends with that secret's hash, and the ledger knows the cookie only as a whole.
    """
    return bool(secret) and cookie.endswith(tokens.hash_of(secret))


async def require_user(ledger: Ledger, name: str) -> User:
    """Return the row of a user who has been recognised, or raise `Unauthorized`."""
    if (user := await users.fetch(ledger, name)) is None:
        raise Unauthorized
    return user


class Access:
    """Recognises users by their credentials, and signs browsers in and out."""

    def __init__(self, ledger: Ledger, home_token: CurrentToken) -> None:
        self._ledger, self._home_token = ledger, home_token
        self._last_used: dict[str, int] = {}
        self._store_id = ""
        self.uses = WriteBuffer[str, int](ledger, users.record_uses, max, _USES_DELAY_SECONDS)

    async def by_token(self, token: str) -> Identity | None:
        """Return the token's user, or None. The home's token works while the ledger is down."""
        if await self._home_token.matches(token):
            return self.note_use(HOME_OWNER)
        return self._if_active(await users.fetch_by_token(self._ledger, tokens.hash_of(token)))

    async def by_cookie(self, cookie: str) -> Identity | None:
        """Return the cookie's user, or None.

        Any server on the same host may have the cookie, so most routes also need `is_paired`.
        """
        return await self._by_sign_in("cookie", cookie)

    async def store_id(self) -> str:
        self._store_id = self._store_id or (await self._ledger.read(identity.read)).id
        return self._store_id

    async def new_link(self, caller: Caller) -> SignInLink:
        code = tokens.new_secret()
        expires_at = await self._issue("link", caller.name, code)
        return SignInLink(caller.links.sign_in(code), clock.as_datetime(expires_at))

    async def sign_in(self, request: SignInRequest, secret: str) -> tuple[Identity, str]:
        """Return who signs in, and a new cookie that is paired with the browser's `secret`."""
        if request.code:
            who = await self._by_sign_in("link", request.code)
            if not who or not await self.sign_out(request.code):
                raise Unauthorized(
                    "this link was used or has expired; `picledger open` makes another"
                )
        elif not (
            who := await self.by_token(request.token)
            or await self.by_token(_AROUND_A_TOKEN.sub("", request.token))
        ):
            raise Unauthorized("this token is not valid; it may have been replaced or revoked")
        cookie = tokens.new_secret() + tokens.hash_of(secret)
        await self._issue("cookie", who.name, cookie)
        return who, cookie

    async def sign_out(self, secret: str) -> bool:
        return await self._ledger.write(users.end_sign_in, tokens.hash_of(secret))

    def note_use(self, who: Identity) -> Identity:
        if (now := clock.now()) - self._last_used.get(who.name, 0) > _USE_PRECISION_MS:
            self._last_used[who.name] = now
            self.uses.add(who.name, now)
        return who

    def _if_active(self, user: User | None) -> Identity | None:
        if user is None or user.status != "active":
            return None
        return self.note_use(Identity(user.name, bool(user.is_admin)))

    async def _by_sign_in(self, kind: SignInKind, secret: str) -> Identity | None:
        found = await users.fetch_sign_in(self._ledger, kind, tokens.hash_of(secret))
        user = found and await users.fetch(self._ledger, found.owner)
        is_current = found and user and found.token_hash == await self._token_hash(user, secret)
        return self._if_active(user) if is_current and user else None

    async def _issue(self, kind: SignInKind, name: str, secret: str) -> int:
        """Record a link's code or a cookie, and return when it expires."""
        user, expires_at = await require_user(self._ledger, name), clock.after(_LIFETIMES[kind])
        token_hash = await self._token_hash(user, secret)
        row = users.SignIn(tokens.hash_of(secret), kind, name, token_hash, expires_at)
        await self._ledger.write(users.add_sign_in, row)
        return expires_at

    async def _token_hash(self, user: User, secret: str) -> str:
        """Hash the user's token, so that a sign-in ends when that changes.

        The hash is salted with the sign-in's secret, since an admin may have chosen a weak token
        for the home.
        """
        return tokens.hash_of(secret + await tokens.key_of(user, self._home_token))
