"""Reading stored images. No byte is returned before its file is verified."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Hashable
from dataclasses import dataclass, replace
from functools import partial

from picledger import limits
from picledger.cache import LruCache
from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.errors import Unavailable
from picledger.storage.errors import FileMissing
from picledger.storage.files import digest
from picledger.storage.files.base import Part
from picledger.storage.store import Store
from picledger.storage.tables.images import Image

_CACHE_BYTES = 64 * limits.MIB
_ENTRY_BYTES = 500
# Larger files are streamed, so that many slow readers cannot each pin one in memory.
_LARGEST_CACHED = 2 * limits.MIB
_PART_BYTES = limits.MIB
# A read from the system's cache costs little, so it is smaller. With whole parts, many readers at
# once would make the heap grow and shrink all the time, and page faults would slow them all.
_CACHED_PART_BYTES = 256 * 1024
_VERIFIED_FILES = 10_000


@dataclass(frozen=True, slots=True)
class Content:
    """A file to send. Its bytes are in `data`, or else must be streamed from `key`."""

    digest: str
    media_type: str
    size: int
    key: str = ""
    data: bytes | None = None


class Damaged(Unavailable):
    """A stored file is missing, or does not match its digest."""

    def __init__(self) -> None:
        super().__init__("the image's file is missing or corrupt; run `picledger verify`")


class Delivery:
    """Reads stored files, and caches them by content. The ledger decides what may be sent."""

    def __init__(self, store: Store, background: BackgroundTasks) -> None:
        self._store = store
        self._cache = LruCache[Content](_CACHE_BYTES)
        self._verified = LruCache[Hashable](_VERIFIED_FILES)
        self._loading = SingleFlight[Content](background)
        self._verifying = SingleFlight[None](background)

    async def original(self, image: Image) -> Content:
        """Return an image's own file. Raises `Damaged`, but leaves a large file to `stream`."""
        if cached := self._cache.get(image.id):
            return cached
        if image.bytes <= _LARGEST_CACHED and (data := self._read_now(image.key, 0, image.bytes)):
            return Content(image.id, image.media_type, image.bytes, data=data)
        file = Content(image.id, image.media_type, image.bytes, image.key)
        if image.bytes > _LARGEST_CACHED:
            return file
        return await self._loading.run(image.id, partial(self._load, file))

    async def read(self, image: Image) -> bytes:
        """Read all of an image, of any size, without using the cache. Raises `Damaged`."""
        if data := await asyncio.to_thread(self._store.files.read_verified, image.key, image.id):
            return data
        raise Damaged

    async def read_small(self, file: Content) -> bytes:
        """Read all of a small file without using the cache. Raises `Damaged`."""
        part = await self._part(file, 0, file.size)
        if digest(part.data) != file.digest:
            raise Damaged
        self._verified.put(file.key, part.version)
        return part.data

    async def stream(self, file: Content, start: int, stop: int) -> AsyncGenerator[bytes]:
        """Yield a range of a large file. Raises `Damaged`, also midway if the file is changed.

        The whole file is hashed first, unless it is unchanged since this process last did so.
        """
        while start < stop:
            piece = self._read_now(file.key, start, min(stop, start + _CACHED_PART_BYTES))
            piece = piece or await self._verified_part(file, start, min(stop, start + _PART_BYTES))
            start += len(piece)
            yield piece

    def _read_now(self, key: str, start: int, stop: int) -> bytes | None:
        """Read part of a verified and unchanged file, if the system has it in memory."""
        if (verified := self._verified.get(key)) is None:
            return None
        part = self._store.files.read_part_now(key, start, stop)
        return part.data if part and part.version == verified else None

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

    async def _load(self, file: Content) -> Content:
        content = replace(file, key="", data=await self.read_small(file))
        self._cache.put(file.digest, content, content.size + _ENTRY_BYTES)
        return content
