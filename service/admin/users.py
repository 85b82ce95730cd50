"""Adding and changing users."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta

from msgspec import UNSET

from picledger.admin.endpoints import Context, endpoint
from picledger.caller import USER_NAME, Caller
from picledger.config import tokens as home_tokens
from picledger.config.settings import ENV_PREFIX
from picledger.errors import InvalidRequest, NotFound, quoted
from picledger.schemas.users import (
    Me,
    NewToken,
    NewUser,
    UserChanges,
    UserView,
)
from picledger.storage import clock
from picledger.storage.ledger import Transaction
from picledger.storage.schema import ADMIN
from picledger.storage.store import Store
from picledger.storage.tables import expiry, users
from picledger.storage.tables.users import User
from picledger.users import tokens
from picledger.users.access import require_user


@endpoint("GET", "/me", admin_only=False)
async def get_me(context: Context) -> Me:
    """Who you are, and how much you hold."""
    return await me(context.caller, context.store)


async def me(caller: Caller, store: Store) -> Me:
    user = await require_user(store.ledger, caller.name)
    # What has expired is in no list, and is removed as soon as its room is wanted.
    expired = 0 if user.quota is None else await store.ledger.read(expiry.counted_bytes, user.name)
    return Me(user.name, bool(user.is_admin), max(0, user.bytes - expired), user.quota)


@endpoint("GET", "/users", needs_flush=True)
async def list_users(context: Context) -> list[UserView]:
    """For admins: all users, with their usage."""
    return [*map(_view, await context.store.ledger.read(users.read_all))]


@endpoint("POST", "/users", status=201)
async def add_user(context: Context, data: NewUser) -> NewToken:
    """For admins: add a user."""
    if not USER_NAME.fullmatch(name := data.name.strip().lower()):
        raise InvalidRequest("use up to 64 letters, digits and . _ @ -", field="name")
    token, expires_at = tokens.new_secret(), _deadline(data.expires_in_seconds)
    user = User(
        name, tokens.hash_of(token), data.admin, "active", data.quota, expires_at, clock.now()
    )

    def create(tx: Transaction) -> None:
        if not users.create(tx, user):
            is_revoked = _find(tx, name).state == "revoked"
            reason = "was revoked, and cannot be used again" if is_revoked else "is taken"
            raise InvalidRequest(f"{quoted(name)} {reason}", field="name")
        terms = {"is_admin": user.is_admin, "quota": user.quota, "expires_at": expires_at}
        context.caller.record(tx, "users add", _describe(name, terms))

    await context.store.ledger.write(create)
    return NewToken(name, token)


@endpoint("PATCH", "/users/{name}")
async def change_user(context: Context, name: str, data: UserChanges) -> UserView:
    """For admins: change a user's rights, quota or expiry."""
    given = {"is_admin": data.admin, "quota": data.quota}
    values: dict[str, object] = {key: value for key, value in given.items() if value is not UNSET}
    if data.expires_in_seconds is not UNSET:
        values["expires_at"] = _deadline(data.expires_in_seconds)
    if _is_home_owner(name) and (data.admin is False or values.get("expires_at")):
        raise InvalidRequest(f"the user {ADMIN} is always an admin, and never expires")
    return await _change(context, "users set", name, values)


@endpoint("POST", "/users/{name}/rotate")
async def rotate_user(context: Context, name: str) -> NewToken:
    """For admins: replace a user's token, which ends their cookies and proxy URLs."""
    settings = context.settings
    token = tokens.new_secret()
    if not _is_home_owner(name):
        user = await _change(context, "users rotate", name, {"token_hash": tokens.hash_of(token)})
        return NewToken(user.name, token)
    if settings.token or settings.database_url:
        raise InvalidRequest(f"to change {ADMIN}'s token, set {ENV_PREFIX}TOKEN on every server")
    await context.store.ledger.write(context.caller.record, "users rotate", ADMIN)
    await asyncio.to_thread(home_tokens.replace, settings.home, token)
    return NewToken(ADMIN, token)


@endpoint("POST", "/users/{name}/revoke")
async def revoke_user(context: Context, name: str) -> UserView:
    """For admins: shut a user out for good."""
    if _is_home_owner(name):
        raise InvalidRequest(f"the user {ADMIN} cannot be revoked; rotate its token instead")
    return await _change(context, "users revoke", name, {"state": "revoked"})


@endpoint("POST", "/users/{name}/resume")
async def resume_user(context: Context, name: str) -> UserView:
    """For admins: let in a user whom a restore has suspended."""
    return await _change(context, "users resume", name, {"state": "active"})


def require_known(tx: Transaction, owner: str | None) -> None:
    """Raise `NotFound` for an unknown user, so that a typo is not taken for one who has nothing."""
    if owner is not None:
        _find(tx, owner, to_change=False)


async def _change(
    context: Context, action: str, name: str, values: Mapping[str, object]
) -> UserView:
    def change(tx: Transaction) -> User:
        user = _find(tx, name)
        if user.state == "revoked" and values.get("state") != "revoked":
            raise InvalidRequest(f"{quoted(user.name)} was revoked for good")
        if user.status == "expired" and values.get("state") == "active":
            raise InvalidRequest(
                f"{quoted(user.name)} has expired; `users set --expires` lets them in"
            )
        if user.status != "active":  # otherwise the user's old cookies would work again
            users.end_sign_ins_of(tx, user.name)
        context.caller.record(tx, action, _describe(user.name, values))
        return users.change(tx, user.name, values)

    return _view(await context.store.ledger.write(change))


def _find(tx: Transaction, name: str, *, to_change: bool = True) -> User:
    wanted = name.strip().lower()
    if USER_NAME.fullmatch(wanted) and (user := users.find(tx, wanted, to_change=to_change)):
        return user
    raise NotFound(f"there is no user {quoted(name)}; `picledger users` lists them")


def _is_home_owner(name: str) -> bool:
    return name.strip().lower() == ADMIN


def _deadline(seconds: float | None) -> int | None:
    return clock.after(timedelta(seconds=seconds)) if seconds else None


def _describe(name: str, values: Mapping[str, object]) -> str:
    """Return a change to a user as the audit trail stores it, such as `ops admin=false`."""
    parts = [name]
    for key, label in {"is_admin": "admin", "quota": "quota", "expires_at": "expires"}.items():
        if key in values:
            value = values[key]
            if key == "expires_at" and isinstance(value, int):
                value = clock.as_datetime(value).date()
            parts.append(f"{label}={value}".lower())
    return " ".join(parts)


def _view(user: User) -> UserView:
    return UserView(
        name=user.name,
        admin=user.is_admin,
        bytes=user.bytes,
        quota=user.quota,
        status=user.status,
        created_at=clock.as_datetime(user.created_at),
        expires_at=clock.as_datetime(user.expires_at) if user.expires_at else None,
        last_used_at=clock.as_datetime(user.used_at) if user.used_at else None,
    )
