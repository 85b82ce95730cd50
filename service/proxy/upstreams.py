"""Who may use which upstream."""

import asyncio
import hmac
import re

from service.config import home
from service.config.settings import Settings
from service.errors import Unauthorized, Unavailable
from service.links import Links
from service.schemas.once import UpstreamView
from storage.errors import StoreError
from storage.store import Store
from storage.tables import upstreams
from storage.tables.upstreams import Upstream

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

# How long a request waits for the ledger before it goes on without.
LEDGER_SECONDS = 2


def view(upstream: Upstream, settings: Settings, links: Links) -> UpstreamView:
    base_url = links.upstream(upstream.name, _key(settings, upstream.name))
    return UpstreamView(upstream.name, base_url, upstream.url, upstream.read_image)


class Upstreams:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._last_known: dict[str, Upstream] = {}

    async def views(self, links: Links) -> list[UpstreamView]:
        await self.refresh()
        return [view(upstream, self._settings, links) for upstream in self._last_known.values()]

    async def refresh(self) -> None:
        """Remember them all, for a time when the ledger cannot be asked."""
        stored = await asyncio.to_thread(self._store.ledger.read, upstreams.read_all)
        self._last_known = {upstream.name: upstream for upstream in stored}

    async def open(self, name: str, key: str) -> Upstream:
        """The upstream that `key` is for. Raises `Unauthorized`, also for an unknown name."""
        is_genuine = hmac.compare_digest(key.encode(), _key(self._settings, name).encode())
        if NAME.fullmatch(name) and is_genuine and (upstream := await self._find(name)):
            return upstream
        raise Unauthorized("this base URL opens no upstream; `picledger upstreams` prints them")

    async def _find(self, name: str) -> Upstream | None:
        try:
            current = await asyncio.wait_for(upstreams.find(self._store, name), LEDGER_SECONDS)
        except (StoreError, TimeoutError) as error:
            if name not in self._last_known:
                raise Unavailable("the ledger cannot say where this upstream is") from error
            return self._last_known[name]
        if current:
            self._last_known[name] = current
        else:
            self._last_known.pop(name, None)
        return current


def _key(settings: Settings, name: str) -> str:
    """It opens one upstream, and tells nothing of the token."""
    return hmac.digest(home.token(settings).encode(), f"upstream {name}".encode(), "sha256")[
        :16
    ].hex()
