"""A running service: its operations on one store, and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from service.admin.sweeper import Sweeper
from service.config.settings import Settings
from service.images.delivery import Delivery
from service.images.intake import Intake
from service.images.sources import Loader
from service.images.sources.paths import ReadableRoots
from service.once.projection import Projector
from service.picks import Picks
from service.proxy.pipeline import Proxy
from service.proxy.upstreams import Upstreams
from service.shows import Shows
from storage.errors import StoreError, StoreUnavailable
from storage.store import Store

log = logging.getLogger("picledger")

PeriodicTask = Callable[[], Awaitable[None]]

_CHECK_SECONDS = 8
_UPSTREAMS_SECONDS = 10
_VIEWS_SECONDS = 1.0
_WAITERS_SECONDS = 0.3


class Runtime:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        loader = Loader(settings.fetch_allow, ReadableRoots(settings.roots, settings.home))
        self.intake = Intake(store, settings, loader)
        self.delivery = Delivery(store, settings.max_storage)
        self.shows = Shows(store, self.intake, settings.show_ttl)
        self.picks = Picks(store, self.intake, settings)
        self.projector = Projector(store, settings.occurrence_ttl)
        self.upstreams = Upstreams(store, settings)
        self.proxy = Proxy(store, settings)
        self.sweeper = Sweeper(store)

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

    def begin_shutdown(self) -> None:
        """End the waits and long jobs that would hold a stop up."""
        self.picks.waiters.release_all()
        self.sweeper.stop()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await _attempt(self.upstreams.refresh)
        periodic = [
            (self.shows.record_views, _VIEWS_SECONDS),
            (self.picks.waiters.look_for_closed_picks, _WAITERS_SECONDS),
            (self.upstreams.refresh, _UPSTREAMS_SECONDS),
            (self.sweeper.sweep, self.settings.sweep_interval.total_seconds()),
        ]
        tasks = [asyncio.create_task(_repeat(task, seconds)) for task, seconds in periodic]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await _attempt(self.shows.record_views)


async def _repeat(task: PeriodicTask, seconds: float) -> None:
    failure = None
    while True:
        await asyncio.sleep(seconds)
        failure = await _attempt(task, failure)


async def _attempt(task: PeriodicTask, last_failure: str | None = None) -> str | None:
    """Run a chore, and return why it failed. An outage is logged once, not on every try."""
    try:
        await task()
    except StoreError as error:
        if str(error) != last_failure:
            log.warning("%s will be tried again: %s", task.__name__, error)
        return str(error)
    except Exception:
        log.exception("%s failed", task.__name__)
    return None
