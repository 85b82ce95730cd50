"""A running service: its operations on one store, and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from service.admin.sweeper import Upkeep
from service.config.settings import Settings
from service.images.delivery import Delivery
from service.images.intake import Intake
from service.images.sources import Loader
from service.images.sources.paths import Confinement
from service.once.projection import Projector
from service.picks import Picks
from service.proxy.pipeline import Proxy
from service.proxy.upstreams import Upstreams
from service.shows import Shows
from storage.errors import StoreError, StoreUnavailable
from storage.store import Store

log = logging.getLogger("picledger")

Chore = Callable[[], Awaitable[None]]

_CHECK_SECONDS = 8
_UPSTREAMS_SECONDS = 10
_VIEWS_SECONDS = 1.0
_WAITERS_SECONDS = 0.3


class Core:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        loader = Loader(settings.fetch_allow, Confinement(settings.roots, settings.home))
        self.intake = Intake(store, settings, loader)
        self.delivery = Delivery(store, settings.max_storage)
        self.shows = Shows(store, self.intake, settings.show_ttl)
        self.picks = Picks(store, self.intake, settings)
        self.projector = Projector(store, settings.occurrence_ttl)
        self.upstreams = Upstreams(store, settings)
        self.proxy = Proxy(store, settings)
        self.upkeep = Upkeep(store)

    async def check(self) -> None:
        """Raise `StoreError` unless the store can be used."""
        part = f"the ledger {self.store.ledger.name}"
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                identity = await asyncio.to_thread(self.store.check_ledger)
                part = f"the image storage {self.store.files.name}"
                await asyncio.to_thread(self.store.check_files, identity)
        except TimeoutError:
            raise StoreUnavailable(f"{part} gave no answer in {_CHECK_SECONDS} s") from None

    def wind_down(self) -> None:
        """End the waits and long jobs that would hold a stop up."""
        self.picks.waiters.dismiss()
        self.upkeep.stop()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await _attempt(self.upstreams.refresh)
        chores = [
            (self.shows.record_views, _VIEWS_SECONDS),
            (self.picks.waiters.look_for_closed_picks, _WAITERS_SECONDS),
            (self.upstreams.refresh, _UPSTREAMS_SECONDS),
            (self.upkeep.sweep, self.settings.sweep_interval.total_seconds()),
        ]
        tasks = [asyncio.create_task(_repeat(chore, seconds)) for chore, seconds in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await _attempt(self.shows.record_views)


async def _repeat(chore: Chore, seconds: float) -> None:
    failure = None
    while True:
        await asyncio.sleep(seconds)
        failure = await _attempt(chore, failure)


async def _attempt(chore: Chore, last_failure: str | None = None) -> str | None:
    """Run a chore, and return why it failed. An outage is logged once, not on every try."""
    try:
        await chore()
    except StoreError as error:
        if str(error) != last_failure:
            log.warning("%s will be tried again: %s", chore.__name__, error)
        return str(error)
    except Exception:
        log.exception("%s failed", chore.__name__)
    return None
