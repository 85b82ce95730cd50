"""Reading stored images and their renditions. No byte is returned before its file is verified."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from service import limits
from service.concurrency.tasks import BackgroundTasks, SingleFlight
from service.concurrency.writes import wait_unless_blocked
from service.errors import Unavailable
from service.images.cache import LruCache
from service.images.formats import MODEL_BYTES, THUMBNAIL_SIDE, TOOL_RESULT_BYTES, thumbnail_rows
from service.images.workers import PixelWorkers
from service.schemas.images import ModelRendition, Region
from storage.errors import FileMissing, StoreError
from storage.files import digest
from storage.files.base import Part
from storage.lifecycle import adding
from storage.store import Store
from storage.tables import images
from storage.tables.images import Image

_CACHE_BYTES = 64 * limits.MIB
_ENTRY_BYTES = 500
# Larger files are streamed, so that many slow readers cannot each pin one in memory.
_LARGEST_CACHED = 2 * limits.MIB
_PART_BYTES = limits.MIB
_VERIFIED_FILES = 10_000
_THUMBNAIL_WRITE_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Content:
    """Bytes to send: in `data`, or else to be streamed from `key`."""

    digest: str
    media_type: str
    size: int
    key: str = ""
    data: bytes | None = None


class Damaged(Unavailable):
    def __init__(self) -> None:
        super().__init__("the image's file is missing or corrupt; run `picledger verify`")


class Delivery:
    """Its cache is keyed by content, so it is never stale. The ledger decides what may be sent."""

    def __init__(
        self,
        store: Store,
        workers: PixelWorkers,
        background: BackgroundTasks,
        max_storage: int | None,
    ) -> None:
        self._store, self._workers, self._background = store, workers, background
        self._max_storage = max_storage
        self._cache = LruCache[Content](_CACHE_BYTES)
        self._verified = LruCache[Hashable](_VERIFIED_FILES)
        self._loading = SingleFlight[Content](background)
        self._verifying = SingleFlight[None](background)

    async def original(self, image: Image) -> Content:
        """Raises `Damaged`, or leaves that to `stream` if the file is large."""
        if cached := self._cache.get(image.id):
            return cached
        file = Content(image.id, image.media_type, image.bytes, image.key)
        if image.bytes > _LARGEST_CACHED:
            return file
        return await self._loading.run(image.id, partial(self._load, image.id, file))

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
        return await self._workers.for_model(partial(self._read, image), image, region, limit)

    async def marked(self, image: Image, regions: Sequence[Region]) -> bytes:
        """A PNG or JPEG with the regions drawn on and numbered. One of no size is a point."""
        return await self._workers.marked(partial(self._read, image), image, regions)

    async def stream(self, file: Content, start: int, stop: int) -> AsyncGenerator[bytes]:
        """A range of a large file. Raises `Damaged`, also midway if the file is changed.

        The whole file is hashed first, unless it is unchanged since this process last did so.
        """
        for at in range(start, stop, _PART_BYTES):
            yield await self._verified_part(file, at, min(stop, at + _PART_BYTES))

    async def _verified_part(self, file: Content, start: int, stop: int) -> bytes:
        for _ in range(2):  # an upload of the same image may replace the file at any moment
            part = await self._part(file, start, stop)
            if part.version != self._verified.get(file.key):
                await self._verifying.run(file.key, partial(self._verify, file))
            if part.version == self._verified.get(file.key):
                return part.data
        raise Damaged

    async def _verify(self, file: Content) -> None:
        hashed, versions = hashlib.sha256(), set()
        for at in range(0, file.size, _PART_BYTES):
            part = await self._part(file, at, min(file.size, at + _PART_BYTES))
            hashed.update(part.data)
            versions.add(part.version)
        if hashed.hexdigest() == file.digest and len(versions) == 1:
            self._verified.put(file.key, versions.pop())

    async def _part(self, file: Content, start: int, stop: int) -> Part:
        try:
            return await self._store.files.read_part(file.key, start, stop)
        except FileMissing:
            raise Damaged from None

    async def _load(self, name: str, file: Content) -> Content:
        return self._remember(name, replace(file, key="", data=await self._read_small(file)))

    async def _read_small(self, file: Content) -> bytes:
        data = (await self._part(file, 0, file.size)).data
        if digest(data) != file.digest:
            raise Damaged
        return data

    async def _load_thumbnail(self, name: str, image: Image) -> Content:
        if known := await images.find_thumbnail(self._store.ledger, image.id):
            with suppress(Damaged):
                file = Content(known.digest, "image/webp", known.bytes, known.key)
                if not _is_sliver(data := await self._read_small(file), image):
                    return self._remember(name, replace(file, key="", data=data))
        data = await self._workers.thumbnail(partial(self._read, image), image)
        storing = self._background.start(self._store_thumbnail(image, data))
        await wait_unless_blocked(self._store.ledger, storing, _THUMBNAIL_WRITE_SECONDS)
        return self._remember(name, Content(digest(data), "image/webp", len(data), data=data))

    async def _store_thumbnail(self, image: Image, data: bytes) -> None:
        with suppress(StoreError):  # a full store still serves it, from the cache
            await adding.add_thumbnail(self._store, image.id, data, self._max_storage)

    async def _read(self, image: Image) -> bytes:
        if data := await asyncio.to_thread(self._store.files.read_verified, image.key, image.id):
            return data
        raise Damaged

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
