"""Reading stored images. No byte is returned before its file is verified."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Hashable
from dataclasses import dataclass, replace
from functools import partial

from service import limits
from service.concurrency.tasks import BackgroundTasks, SingleFlight
from service.errors import Unavailable
from service.images.cache import LruCache
from storage.errors import FileMissing
from storage.files import digest
from storage.files.base import Part
from storage.store import Store
from storage.tables.images import Image

_CACHE_BYTES = 64 * limits.MIB
_ENTRY_BYTES = 500
# Larger files are streamed, so that many slow readers cannot each pin one in memory.
_LARGEST_CACHED = 2 * limits.MIB
_PART_BYTES = limits.MIB
_VERIFIED_FILES = 10_000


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

    def __init__(self, store: Store, background: BackgroundTasks) -> None:
        self._store = store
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

    async def read(self, image: Image) -> bytes:
        """All of an image, of any size, past the cache. Raises `Damaged`."""
        if data := await asyncio.to_thread(self._store.files.read_verified, image.key, image.id):
            return data
        raise Damaged

    async def read_small(self, file: Content) -> bytes:
        """All of a small file, past the cache. Raises `Damaged`."""
        data = (await self._part(file, 0, file.size)).data
        if digest(data) != file.digest:
            raise Damaged
        return data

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
        return self._remember(name, replace(file, key="", data=await self.read_small(file)))

    def _remember(self, name: str, content: Content) -> Content:
        self._cache.put(name, content, content.size + _ENTRY_BYTES)
        return content
