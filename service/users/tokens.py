"""Users' tokens. They are random, so a plain hash is all that the ledger needs to keep."""

import secrets

from picledger.config.tokens import CurrentToken
from picledger.storage.files import digest
from picledger.storage.tables.users import User


def new_secret() -> str:
    return secrets.token_hex(32)


def hash_of(secret: str) -> str:
    return digest(secret.encode(errors="replace"))


async def key_of(user: User, home_token: CurrentToken) -> str:
    """Return a secret that changes only when the user's token does."""
    return user.token_hash or await home_token.get()
