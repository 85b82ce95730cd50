"""Storing a request's images, so that `read_image` can return them."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from picledger import limits
from picledger.cache import LruCache
from picledger.concurrency.semaphores import Budget
from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.concurrency.writes import wait_unless_blocked
from picledger.config.settings import Settings
from picledger.errors import Problem, Unavailable, WorkerFailed
from picledger.images import policies
from picledger.images.intake import Intake
from picledger.images.sources import data_uri
from picledger.once.fail_open import fail_open
from picledger.once.verdicts import Verdict
from picledger.proxy.conversation import InlineImage
from picledger.schemas.images import Source
from picledger.storage.errors import StorageFull
from picledger.storage.ledger import Transaction
from picledger.storage.store import Store
from picledger.storage.tables import images, usage, users
from picledger.storage.tables.images import Image

log = logging.getLogger("picledger")

# This many bytes of images may wait in memory to be stored. The rest wait for a later request.
_WAITING_BYTES = 128 * limits.MIB
# Each image is charged this much more, for the task that waits with it.
_TASK_BYTES = 16 * 1024
_WAIT_SECONDS = 60
_UPLOAD_HEAD_START_SECONDS = 0.05
_FAILURES_KEPT = 10_000
_FULL_SECONDS = 600


class _Failure(NamedTuple):
    """Why an image was not stored. It is tried again at `retry_at`, or once `fullness` falls."""

    verdict: Verdict
    fullness: int = 0
    retry_at: float = 0


class ImageStorer:
    """Stores images, and remembers those that failed so that none is decoded again in vain."""

    def __init__(
        self, store: Store, intake: Intake, background: BackgroundTasks, settings: Settings
    ) -> None:
        self._settings = settings
        self._store, self._intake, self._background = store, intake, background
        self._waiting = Budget(_WAITING_BYTES)
        self._storing = SingleFlight[Image | None](background)
        self._failures = LruCache[_Failure](_FAILURES_KEPT)

    def why_not_stored(self, owner: str, image: InlineImage) -> Verdict:
        """Return the reason to report if the image turns out to have no stored copy."""
        failure = self._failures.get(f"{owner} {image.digest}")
        return failure.verdict if failure else Verdict.NOT_STORED

    def start(
        self,
        owner: str,
        image: InlineImage,
        after: asyncio.Event | None = None,
        *,
        is_offered: bool = False,
    ) -> asyncio.Task[Image | None] | None:
        """Store an image in the background, unless that is hopeless or too much is waiting.

        The task waits a moment for `after`, since storing would slow the work that sets it.
        `is_offered` says that a note is about to offer the image to `read_image`.
        """
        size = len(image.encoded) + _TASK_BYTES
        is_hopeless = self.why_not_stored(owner, image) is Verdict.UNDECODABLE
        if is_hopeless or not self._waiting.try_take(size):
            return None
        key = f"{owner} {image.digest}"
        add = partial(self._add, owner, key, image.data_uri, after, is_offered)
        task = self._storing.join(key, add)
        task.add_done_callback(lambda _: self._waiting.give_back(size))
        return task

    async def store_now(self, owner: str, image: InlineImage) -> Image | None:
        """Return the image's stored copy, if it can be stored without a long wait."""
        if task := self.start(owner, image, is_offered=True):
            await wait_unless_blocked(self._store.ledger, task, _WAIT_SECONDS)
        return task.result() if task and task.done() else None

    async def add_rendition(self, owner: str, image_id: str, data: bytes) -> None:
        await self._add(owner, f"{owner} {image_id}", data_uri.encode(data))

    async def read(self, image_id: str) -> bytes | None:
        """Return the bytes of a stored rendition, or None if it is lost."""
        if (image := await self._store.ledger.read(images.find, image_id)) is None:
            return None
        return await asyncio.to_thread(self._store.files.read_verified, image.key, image.id)

    async def _add(
        self,
        owner: str,
        key: str,
        uri: str,
        after: asyncio.Event | None = None,
        is_offered: bool = False,
    ) -> Image | None:
        if after:
            with suppress(TimeoutError):
                await asyncio.wait_for(after.wait(), _UPLOAD_HEAD_START_SECONDS)
        with fail_open("an image was not stored, and will be sent again"):
            used = await self._store.ledger.read(_fullness, owner)
            failure = self._failures.get(key)
            if failure and used >= failure.fullness and time.monotonic() < failure.retry_at:
                return None
            if await asyncio.to_thread(self._store.files.is_nearly_full):
                self._failures.put(key, _Failure(Verdict.STORE_FULL))
                return None
            try:
                policy = policies.for_proxy(owner, self._settings, is_offered=is_offered)
                return await self._intake.add(
                    {"": Source(data=uri)},
                    lambda _, added: added[""].image,
                    policy,
                    raster_only=True,
                )
            except StorageFull as error:
                retry_at = time.monotonic() + _FULL_SECONDS
                self._failures.put(key, _Failure(Verdict.STORE_FULL, used, retry_at))
                log.warning("an image was not stored, and will be sent again: %s", error)
            except WorkerFailed as error:
                # The image may be good. After a second failure it waits, since it may hang workers.
                retry_at = time.monotonic() + _WAIT_SECONDS if failure else 0
                self._failures.put(key, _Failure(Verdict.NOT_STORED, used, retry_at))
                log.warning("an image was not stored, and will be sent again: %s", error)
            except Unavailable:
                raise
            except Problem:
                self._failures.put(key, _Failure(Verdict.UNDECODABLE))
        return None


def _fullness(tx: Transaction, owner: str) -> int:
    """Return a number that falls when the store, or the owner's quota, gets more room."""
    user = users.find(tx, owner)
    return usage.counted_bytes(tx) + (
        user.bytes - user.quota if user and user.quota is not None else -(2**62)
    )
