"""Copies of stored images: thumbnails, renditions for models, and marked copies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from service import limits
from service.concurrency.tasks import BackgroundTasks, SingleFlight
from service.concurrency.writes import wait_unless_blocked
from service.images.cache import LruCache
from service.images.delivery import Content, Damaged, Delivery
from service.images.formats import MODEL_BYTES, THUMBNAIL_SIDE, TOOL_RESULT_BYTES, thumbnail_rows
from service.images.workers import PixelWorkers
from service.schemas.images import ModelRendition, Region
from storage.errors import StoreError
from storage.files import digest
from storage.lifecycle import adding
from storage.store import Store
from storage.tables import images
from storage.tables.images import Image

_CACHE_BYTES = 32 * limits.MIB
_ENTRY_BYTES = 500
_THUMBNAIL_WRITE_SECONDS = 1


class Renditions:
    """Its cache is keyed by content, so it is never stale. The ledger decides what may be sent."""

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
        self._cache = LruCache[Content](_CACHE_BYTES)
        self._loading = SingleFlight[Content](background)

    async def thumbnail(self, image: Image) -> Content:
        """Made on first use, and again if its file was lost or is a sliver."""
        name = f"thumbnail of {image.id}"
        return self._cache.get(name) or await self._loading.run(
            name, partial(self._load_thumbnail, name, image)
        )

    async def for_model(
        self, image: Image, region: Region | None, max_bytes: int | None = None
    ) -> ModelRendition:
        """By default it fits in any client's tool result. It never exceeds what vendors take."""
        limit = TOOL_RESULT_BYTES if max_bytes is None else min(max_bytes, MODEL_BYTES)
        return await self._workers.for_model(
            partial(self._delivery.read, image), image, region, limit
        )

    async def marked(self, image: Image, regions: Sequence[Region]) -> bytes:
        """A PNG or JPEG with the regions drawn on and numbered. One of no size is a point."""
        return await self._workers.marked(partial(self._delivery.read, image), image, regions)

    async def _load_thumbnail(self, name: str, image: Image) -> Content:
        if known := await images.find_thumbnail(self._store.ledger, image.id):
            with suppress(Damaged):
                file = Content(known.digest, "image/webp", known.bytes, known.key)
                if not _is_sliver(data := await self._delivery.read_small(file), image):
                    return self._remember(name, replace(file, key="", data=data))
        data = await self._workers.thumbnail(partial(self._delivery.read, image), image)
        storing = self._background.start(self._store_thumbnail(image, data))
        await wait_unless_blocked(self._store.ledger, storing, _THUMBNAIL_WRITE_SECONDS)
        return self._remember(name, Content(digest(data), "image/webp", len(data), data=data))

    async def _store_thumbnail(self, image: Image, data: bytes) -> None:
        with suppress(StoreError):  # a full store still serves it, from the cache
            await adding.add_thumbnail(self._store, image.id, data, self._max_storage)

    def _remember(self, name: str, content: Content) -> Content:
        self._cache.put(name, content, content.size + _ENTRY_BYTES)
        return content


def _is_sliver(thumbnail: bytes, image: Image) -> bool:
    """Whether a stored thumbnail holds all of a very tall image, where it should hold the top."""
    rows = thumbnail_rows(image.width, image.height)
    return rows < image.height and _webp_width(thumbnail) < image.width * THUMBNAIL_SIDE // rows


def _webp_width(webp: bytes) -> int:
    match webp[12:16]:
        case b"VP8X":
            return int.from_bytes(webp[24:27], "little") + 1
        case b"VP8L":
            return (int.from_bytes(webp[21:23], "little") & 0x3FFF) + 1
        case _:
            return int.from_bytes(webp[26:28], "little") & 0x3FFF
