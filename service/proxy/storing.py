"""Storing a request's images, so that `read_image` can return them."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from service import limits
from service.concurrency.budget import Budget
from service.concurrency.tasks import BackgroundTasks, SingleFlight, log_and_ignore
from service.concurrency.writes import wait_unless_blocked
from service.errors import Problem, Unavailable
from service.images.cache import LruCache
from service.images.intake import Intake
from service.images.sources import data_uri
from service.once.verdicts import Verdict
from service.proxy.conversation import InlineImage
from service.proxy.plan import Entry
from service.schemas.images import Source
from storage.errors import StorageFull
from storage.store import Store
from storage.tables import images, usage
from storage.tables.images import Image

log = logging.getLogger("picledger")

# Images that wait in memory to be stored. Past this they are left for a later request.
_WAITING_BYTES = 128 * limits.MIB
_WAIT_SECONDS = 60
_FAILURES_KEPT = 10_000
_FULL_SECONDS = 600


class _Failure(NamedTuple):
    verdict: Verdict
    stored_bytes: int = 0
    """The store's usage at the time. Until it falls there is no point in trying again."""
    until: float = 0


class ImageStorer:
    """It remembers which images it could not store, so that none is decoded again in vain."""

    def __init__(self, store: Store, intake: Intake, background: BackgroundTasks) -> None:
        self._store, self._intake, self._background = store, intake, background
        self._waiting = Budget(_WAITING_BYTES)
        self._storing = SingleFlight[Image | None](background)
        self._failures = LruCache[_Failure](_FAILURES_KEPT)

    def why_not_stored(self, image: InlineImage) -> Verdict:
        failure = self._failures.get(image.digest)
        return failure.verdict if failure else Verdict.NOT_STORED

    def start(self, image: InlineImage) -> asyncio.Task[Image | None] | None:
        """Store it in the background. None if that is hopeless, or too much is waiting."""
        size = len(image.encoded)
        if self.why_not_stored(image) is Verdict.UNDECODABLE or not self._waiting.try_take(size):
            return None
        task = self._storing.join(image.digest, partial(self._add, image.digest, image.data_uri))
        task.add_done_callback(lambda _: self._waiting.give_back(size))
        return task

    async def store_now(self, entries: Sequence[Entry]) -> None:
        """Fill in `stored` for those that can be stored without a long wait."""
        for entry in entries:
            if entry.stored is None and (task := self.start(entry.inline)):
                await wait_unless_blocked(self._store.ledger, task, _WAIT_SECONDS)
                entry.stored = task.result() if task.done() else None

    async def add_rendition(self, data: bytes) -> None:
        await self._add("", data_uri.encode(data))

    async def read(self, image_id: str) -> bytes | None:
        """A stored rendition, unless it is lost."""
        if (image := await self._store.ledger.read(images.find, image_id)) is None:
            return None
        return await asyncio.to_thread(self._store.files.read_verified, image.key, image.id)

    async def _add(self, key: str, uri: str) -> Image | None:
        with log_and_ignore("an image was not stored, and will be sent again"):
            used, failure = (
                await self._store.ledger.read(usage.stored_bytes),
                self._failures.get(key),
            )
            if failure and used >= failure.stored_bytes and time.monotonic() < failure.until:
                return None
            if await asyncio.to_thread(self._store.files.is_nearly_full):
                self._failures.put(key, _Failure(Verdict.STORE_FULL))
                return None
            try:
                return await self._intake.add({"": Source(data=uri)}, lambda _, added: added[""])
            except StorageFull:
                until = time.monotonic() + _FULL_SECONDS if key else 0
                self._failures.put(key, _Failure(Verdict.STORE_FULL, used, until))
                raise
            except Problem as problem:
                if isinstance(problem, Unavailable):
                    raise
                self._failures.put(key, _Failure(Verdict.UNDECODABLE))
        return None
