"""Copies of stored images: thumbnails, renditions for models, and marked copies."""

import asyncio
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from picledger import limits
from picledger.cache import LruCache
from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.concurrency.writes import wait_unless_blocked
from picledger.errors import Problem
from picledger.images.delivery import Content, Damaged, Delivery
from picledger.images.formats import MODEL_BYTES, TOOL_RESULT_BYTES
from picledger.images.workers.dispatch import Load, PixelWorkers, is_large
from picledger.schemas.images import ModelRendition, Region
from picledger.storage.errors import StoreError
from picledger.storage.files import digest
from picledger.storage.lifecycle import adding
from picledger.storage.store import Store
from picledger.storage.tables import images
from picledger.storage.tables.images import Image

_THUMBNAILS_BYTES = 32 * limits.MIB
_MADE_AHEAD_BYTES = 8 * limits.MIB
_FOR_MODELS_BYTES = 24 * limits.MIB
_ENTRY_BYTES = 500
_THUMBNAIL_WRITE_SECONDS = 1
_MOST_EXPECTED = 64
# A smaller image's thumbnail takes too little time to be worth making ahead.
_FEWEST_PIXELS_AHEAD = 300_000


class Renditions:
    """Makes copies, and caches them by content. The ledger decides what may be sent.

    Each copy takes a turn of its `user` at the pixel workers. A user's requests for the same copy
    share one job, which is dropped once they have all gone.
    """

    def __init__(
        self,
        store: Store,
        delivery: Delivery,
        workers: PixelWorkers,
        background: BackgroundTasks,
        max_storage: int | None,
    ) -> None:
        self._store, self._delivery, self._workers = store, delivery, workers
        self._background, self._max_storage = background, max_storage
        self._thumbnails = LruCache[Content](_THUMBNAILS_BYTES)
        self._made_ahead = LruCache[bytes](_MADE_AHEAD_BYTES)
        self._for_models = LruCache[ModelRendition](_FOR_MODELS_BYTES)
        self._loading = SingleFlight[Content](background)
        self._shrinking = SingleFlight[bytes](background)
        self._rendering = SingleFlight[ModelRendition](background)
        self._expected: deque[tuple[Image, str]] = deque(maxlen=_MOST_EXPECTED)
        self._has_expected = asyncio.Event()

    def cached_thumbnail(self, image: Image) -> Content | None:
        return self._thumbnails.get(image.id)

    async def thumbnail(self, image: Image, user: str) -> Content:
        """Return an image's thumbnail. It is stored on first use, and made again if it is lost."""
        return self.cached_thumbnail(image) or await self._loading.run_while_wanted(
            (image.id, user), partial(self._load_thumbnail, image, user)
        )

    async def for_model(
        self,
        image: Image,
        user: str,
        region: Region | None,
        max_bytes: int | None = None,
        marks: Sequence[Region] = (),
    ) -> ModelRendition:
        """Return a still that every vendor takes. By default it fits in any tool result too."""
        limit = TOOL_RESULT_BYTES if max_bytes is None else min(max_bytes, MODEL_BYTES)
        name = f"{image.id} {region} {limit} {marks}"

        async def render() -> ModelRendition:
            load = self._reader(image)
            made = await self._workers.for_model(load, image, region, limit, marks, user=user)
            self._for_models.put(name, made, len(made.data) + _ENTRY_BYTES)
            return made

        cached = self._for_models.get(name)
        return cached or await self._rendering.run_while_wanted((name, user), render)

    async def marked(
        self, image: Image, user: str, regions: Sequence[Region], load: Load | None = None
    ) -> bytes:
        """Return a PNG or JPEG with the regions drawn and numbered. One of no size is a point.

        `load` reads an image that is not stored yet.
        """
        return await self._workers.marked(load or self._reader(image), image, regions, user=user)

    def expect_views(self, shown: Iterable[Image], user: str) -> None:
        """Queue these images for `make_thumbnails_ahead`, before all that are queued already."""
        for image in reversed(list(shown)):
            pixels = image.width * image.height * image.frames
            if pixels >= _FEWEST_PIXELS_AHEAD and not is_large(image):
                self._expected.appendleft((image, user))
                self._has_expected.set()

    async def make_thumbnails_ahead(self) -> None:
        """Make the expected thumbnails until cancelled: one at a time, while workers are spare.

        A failure is left to the request for that thumbnail to report.
        """
        while await self._has_expected.wait():
            self._has_expected.clear()
            with suppress(Problem):  # no worker would start
                while self._expected:
                    await self._workers.wait_for_spare()
                    with suppress(Problem, StoreError):
                        await self._make_ahead(*self._expected.popleft())

    def _reader(self, image: Image) -> Load:
        return partial(self._delivery.read, image)

    async def _shrink(self, image: Image, user: str) -> bytes:
        make = partial(self._workers.thumbnail, self._reader(image), image, user=user)
        return await self._shrinking.run_while_wanted((image.id, user), make)

    async def _make_ahead(self, image: Image, user: str) -> None:
        """Make a thumbnail in memory. Nothing is stored or counted until somebody opens it."""
        is_made = self._made_ahead.get(image.id) or self._thumbnails.get(image.id)
        if not is_made and not await images.find_thumbnail(self._store.ledger, image.id):
            data = await self._shrink(image, user)
            self._made_ahead.put(image.id, data, len(data) + _ENTRY_BYTES)

    async def _load_thumbnail(self, image: Image, user: str) -> Content:
        if stored := await self._stored_thumbnail(image):
            return self._remember(image, stored)
        data = self._made_ahead.pop(image.id) or await self._shrink(image, user)
        if len(data) <= image.bytes:  # quotas ignore thumbnails, so none may outweigh its image
            storing = self._background.start(self._store_thumbnail(image, data))
            await wait_unless_blocked(self._store.ledger, storing, _THUMBNAIL_WRITE_SECONDS)
        return self._remember(image, data)

    async def _stored_thumbnail(self, image: Image) -> bytes | None:
        if known := await images.find_thumbnail(self._store.ledger, image.id):
            with suppress(Damaged):
                file = Content(known.digest, "image/webp", known.bytes, known.key)
                return await self._delivery.read_small(file)
        return None

    async def _store_thumbnail(self, image: Image, data: bytes) -> None:
        with suppress(StoreError):  # a full store still serves it, from the cache
            await adding.add_thumbnail(self._store, image.id, data, self._max_storage)

    def _remember(self, image: Image, data: bytes) -> Content:
        content = Content(digest(data), "image/webp", len(data), data=data)
        self._thumbnails.put(image.id, content, content.size + _ENTRY_BYTES)
        return content
