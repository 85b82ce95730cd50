"""A running service: its operations, wired to one store, and the pools and caches that they use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from picledger.admin.backup_schedule import BackupSchedule
from picledger.admin.health import StoreHealth
from picledger.admin.jobs import Jobs
from picledger.admin.room import Room
from picledger.admin.sweep import Sweeper
from picledger.concurrency.spool import Spooler
from picledger.concurrency.tasks import BackgroundTasks, repeat
from picledger.concurrency.writes import WriteBuffer, wait_unless_blocked
from picledger.config.settings import Settings
from picledger.config.tokens import CurrentToken
from picledger.images.delivery import Delivery
from picledger.images.intake import Intake
from picledger.images.operations import Images
from picledger.images.renditions import Renditions
from picledger.images.sources import Loader
from picledger.images.sources.roots import ReadableRoots
from picledger.images.workers.dispatch import PixelWorkers
from picledger.inbox.operations import Inbox
from picledger.notifications.notifier import Notifier
from picledger.once.projection import Projector
from picledger.once.usage import Usage
from picledger.picks.operations import Picks
from picledger.proxy.exchange import Proxy
from picledger.proxy.upstreams import Upstreams
from picledger.shows.operations import Shows
from picledger.storage.errors import StoreError
from picledger.storage.store import Store
from picledger.users.access import Access
from picledger.users.open_pages import OpenPages

_UPSTREAMS_SECONDS = 10
_WAITERS_SECONDS = 0.3
_FIRST_SWEEP_SECONDS = 0.5
_FLUSH_SECONDS = 2


class Runtime:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        self.token = CurrentToken(settings)
        self.spooler = Spooler()
        self._workers = PixelWorkers()
        self._background = BackgroundTasks()

        ledger, background, ttl = store.ledger, self._background, settings.occurrence_ttl
        loader = Loader(settings, ReadableRoots(settings.roots, settings.home))
        self.jobs = Jobs()
        room = Room(store, self.jobs, background)
        intake = Intake(store, loader, self._workers, self.spooler, room.make)
        usage = Usage(ledger, background, ttl)

        self.access = Access(ledger, self.token)
        self.open_pages = OpenPages(ledger, self.access, background)
        self.delivery = Delivery(store, background)
        self.renditions = Renditions(
            store, self.delivery, self._workers, background, settings.max_storage
        )
        self.images = Images(ledger, intake, self.renditions, settings)
        self.shows = Shows(store, intake, self.renditions, settings)
        self.picks = Picks(store, intake, self.renditions, self.spooler, settings)
        self.inbox = Inbox(ledger, intake, self.renditions, self.spooler, settings)
        self.projector = Projector(ledger, usage, background, ttl)
        self.upstreams = Upstreams(ledger, self.token)
        self.proxy = Proxy(store, intake, self._workers, self.spooler, usage, background, settings)
        self.health = StoreHealth(store, background)
        self._buffers: list[WriteBuffer[Any, Any]] = [
            self.access.uses,
            self.shows.views,
            usage.counts,
            usage.renewals,
            self.proxy.recorder.accepted,
            self.proxy.keeper.deadlines,
        ]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops, has_swept = BackgroundTasks(), asyncio.Event()
        loops.start(repeat(self.upstreams.refresh, _UPSTREAMS_SECONDS))
        loops.start(repeat(self.picks.waiters.look_for_closed_picks, _WAITERS_SECONDS))
        sweeper = Sweeper(self.settings, self.store, self.jobs, self.flush)
        loops.start(repeat(sweeper.sweep, self.settings.sweep_interval.total_seconds(), has_swept))
        loops.start(BackupSchedule(self.settings, self.store, self.jobs).run())
        loops.start(Notifier(self.store.ledger, self.settings).run())
        loops.start(self.renditions.make_thumbnails_ahead())
        for buffer in self._buffers:
            loops.start(buffer.run())
        try:
            with suppress(TimeoutError):  # a long first sweep goes on beside requests
                await asyncio.wait_for(has_swept.wait(), _FIRST_SWEEP_SECONDS)
            yield
        finally:
            self.begin_shutdown()
            await self.flush()
            await loops.finish(timeout=0)
            await self._background.finish(timeout=_FLUSH_SECONDS)
            await asyncio.gather(self._workers.close(), self.spooler.close(), self.jobs.close())

    def begin_shutdown(self) -> None:
        """End the waits and long jobs that would delay a stop."""
        self.picks.waiters.release_all()
        self.open_pages.release_all()
        self.jobs.stop()

    async def flush(self) -> None:
        """Write the buffered views and counters, if the ledger takes them soon."""

        async def write() -> None:
            with suppress(StoreError):
                for buffer in self._buffers:
                    await buffer.flush()

        await wait_unless_blocked(
            self.store.ledger, self._background.start(write()), _FLUSH_SECONDS
        )
