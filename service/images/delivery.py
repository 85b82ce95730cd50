"""Getting stored images and their renditions back out."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

from service import limits
from service.errors import Unavailable
from service.images import workers
from service.images.codecs import renditions
from service.images.codecs.renditions import Region
from service.schemas.images import ModelRendition
from storage.errors import FileMissing, StoreError
from storage.lifecycle import adding
from storage.store import Store
from storage.tables import images
from storage.tables.images import Image

_CACHE_BYTES = 64 * limits.MIB
# Larger files are streamed, so that many slow readers cannot each pin one in memory.
_LARGEST_CACHED = 2 * limits.MIB


@dataclass(frozen=True, slots=True)
class Content:
    """Bytes to send: at hand in `data`, or else to be streamed from `key`."""

    digest: str
    media_type: str
    size: int
    data: bytes | None = None
    key: str = ""


class Damaged(Unavailable):
    def __init__(self) -> None:
        super().__init__("the image's file is missing or corrupt; run `picledger verify`")


class Delivery:
    """Its cache is keyed by content, so it is never stale. The ledger decides what may be sent."""

    def __init__(self, store: Store, max_storage: int | None) -> None:
        self._store, self._max_storage = store, max_storage
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._cached_bytes = 0
        self._under_way: dict[str, asyncio.Future[bytes]] = {}

    async def original(self, image: Image) -> Content:
        """Raises `Damaged`, or leaves that to `stream` if the file is large."""
        if image.bytes > _LARGEST_CACHED:
            return Content(image.id, image.media_type, image.bytes, key=image.key)
        data = await self._cached(image.key, image.id, image.bytes)
        return Content(image.id, image.media_type, image.bytes, data)

    async def thumbnail(self, image: Image) -> Content:
        """Made on first use, and again if its file was lost."""
        if known := await images.find_thumbnail(self._store, image.id):
            with suppress(Damaged):
                data = await self._cached(known.key, known.digest, known.bytes)
                return Content(known.digest, "image/webp", len(data), data)
        data = await self._single_flight(
            f"thumbnail {image.id}", lambda: self._make_thumbnail(image)
        )
        return Content(images.digest(data), "image/webp", len(data), data)

    async def for_model(self, image: Image, region: Region | None) -> ModelRendition:
        return await workers.run(lambda: renditions.for_model(self._read(image), region))

    async def stream(self, key: str, start: int, stop: int) -> AsyncGenerator[bytes]:
        """Part of a stored file. Raises `Damaged` if it is not all there."""
        with suppress(FileMissing):
            async with aclosing(self._store.files.stream(key, start, stop)) as pieces:
                async for piece in pieces:
                    start += len(piece)
                    yield piece
        if start < stop:
            raise Damaged

    async def _cached(self, key: str, digest: str, size: int) -> bytes:
        if (data := self._cache.get(digest)) is not None:
            self._cache.move_to_end(digest)
            return data
        return await self._single_flight(digest, lambda: self._fill(key, digest, size))

    async def _fill(self, key: str, digest: str, size: int) -> bytes:
        data = b"".join([piece async for piece in self.stream(key, 0, size)])
        if images.digest(data) != digest:
            raise Damaged
        self._cache[digest] = data
        self._cached_bytes += len(data)
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1])
        return data

    async def _single_flight(self, name: str, work: Callable[[], Awaitable[bytes]]) -> bytes:
        """Let all who want the same bytes at the same time share one effort."""
        if name not in self._under_way:
            self._under_way[name] = asyncio.ensure_future(work())
            self._under_way[name].add_done_callback(lambda _: self._under_way.pop(name))
        return await asyncio.shield(self._under_way[name])

    async def _make_thumbnail(self, image: Image) -> bytes:
        data = await workers.run(lambda: renditions.thumbnail(self._read(image)))
        with suppress(StoreError):  # a full store still serves; it only keeps nothing
            await asyncio.to_thread(
                adding.add_thumbnail, self._store, image.id, data, self._max_storage
            )
        return data

    def _read(self, image: Image) -> bytes:
        if data := images.read_verified(self._store.files, image.key, image.id):
            return data
        raise Damaged
