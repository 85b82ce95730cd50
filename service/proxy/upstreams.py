"""Finding the upstream that a base URL stands for, and checking its key."""

import asyncio
import hmac
import re

from service.config.tokens import CurrentToken
from service.errors import Unauthorized, Unavailable
from storage.errors import StoreError
from storage.ledger import Ledger
from storage.tables import upstreams
from storage.tables.upstreams import Upstream

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

# How long a request waits for the ledger before it goes on without.
LEDGER_SECONDS = 2


def key_for(upstream: Upstream, token: str) -> str:
    """The secret in an upstream's base URL. It opens nothing else, and hides the token."""
    subject = f"upstream {upstream.name} {upstream.salt}".rstrip()
    return hmac.digest(token.encode(), subject.encode(), "sha256")[:16].hex()


class Upstreams:
    """It remembers every upstream, so that the proxy works while the ledger is down."""

    def __init__(self, ledger: Ledger, token: CurrentToken) -> None:
        self._ledger, self._token = ledger, token
        self._last_known: dict[str, Upstream] = {}

    async def refresh(self) -> None:
        stored = await self._ledger.read(upstreams.read_all)
        self._last_known = {upstream.name: upstream for upstream in stored}

    async def open(self, name: str, key: str) -> Upstream:
        """The upstream that `key` is for. Raises `Unauthorized`, also for an unknown name."""
        if NAME.fullmatch(name) and (upstream := await self._find(name)):
            expected = key_for(upstream, await self._token.get())
            if hmac.compare_digest(key.encode(), expected.encode()):
                return upstream
        raise Unauthorized("this base URL is not valid; `picledger upstreams` lists the valid ones")

    async def _find(self, name: str) -> Upstream | None:
        try:
            async with asyncio.timeout(LEDGER_SECONDS):
                current = await upstreams.find(self._ledger, name)
        except (StoreError, TimeoutError) as error:
            if name not in self._last_known:
                raise Unavailable(
                    "the ledger is unavailable, so this upstream is unknown"
                ) from error
            return self._last_known[name]
        if current:
            self._last_known[name] = current
        else:
            self._last_known.pop(name, None)
        return current
