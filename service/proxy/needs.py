"""Fetching the costly facts that a choice of edits asks for."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from picledger import limits
from picledger.cache import LruCache
from picledger.errors import Problem, Unavailable, WorkerFailed
from picledger.images.formats import MODEL_MIN_SIDE
from picledger.images.workers.dispatch import PixelWorkers
from picledger.proxy.conversation import InlineImage
from picledger.proxy.facts import (
    UNEXAMINED,
    DecodedImage,
    Need,
    NeedRendered,
    NeedStored,
    RenderedImage,
)
from picledger.proxy.ledger.storing import ImageStorer
from picledger.storage.files import digest

_DECODED_KEPT = 10_000
_RENDITION_CACHE_BYTES = 32 * limits.MIB


class NeedFetcher:
    """Answers needs with the pixel workers and the store, and caches the answers."""

    def __init__(self, workers: PixelWorkers, storer: ImageStorer) -> None:
        self._workers, self._storer = workers, storer
        self._decoded = LruCache[DecodedImage | Literal[False]](_DECODED_KEPT)
        self._renditions = LruCache[bytes](_RENDITION_CACHE_BYTES)

    async def fetch(
        self, owner: str, images: Sequence[InlineImage], needs: Sequence[Need[Any]]
    ) -> dict[Need[Any], object]:
        """Return the answer to each need about these images, working on them in parallel."""
        one_at_a_time = asyncio.Lock()  # the storer turns images away when too many wait

        async def answer(need: Need[Any]) -> object:
            image = images[need.index]
            if isinstance(need, NeedStored):
                async with one_at_a_time:
                    return await self._storer.store_now(owner, image)
            if isinstance(need, NeedRendered):
                return await self._load_rendition(need) or await self._render(owner, image, need)
            return await self._decode(owner, image)

        return dict(zip(needs, await asyncio.gather(*map(answer, needs)), strict=True))

    async def _decode(self, owner: str, image: InlineImage) -> DecodedImage | None:
        """Return what the image is, None if it is damaged, or `UNEXAMINED` if a worker failed."""
        if (decoded := self._decoded.get(image.digest)) is None:
            try:
                load = partial(asyncio.to_thread, image.decode)
                found, clean = await self._workers.normalise(load, image.file_bytes, user=owner)
                is_plain = await asyncio.to_thread(lambda: clean == image.decode())
                frames = found.pages or found.frames
                decoded = DecodedImage(found.source_type, found.size, frames, is_plain)
            except (WorkerFailed, Unavailable):
                return UNEXAMINED
            except Problem:
                decoded = False
            self._decoded.put(image.digest, decoded)
        return decoded or None

    async def _render(
        self, owner: str, image: InlineImage, need: NeedRendered
    ) -> RenderedImage | None:
        if (decoded := await self._decode(owner, image)) is None or decoded == UNEXAMINED:
            return None
        load, bounds = partial(asyncio.to_thread, image.decode), (*need.bounds, MODEL_MIN_SIDE)
        try:
            done, data = await self._workers.fit(
                load, image.file_bytes, decoded.media_type, *bounds, user=owner
            )
        except Problem:
            return None
        self._renditions.put(image_id := digest(data), data, len(data))
        return RenderedImage(image_id, data, done.media_type, done.size)

    async def _load_rendition(self, need: NeedRendered) -> RenderedImage | None:
        """Return the rendition that an earlier edit sent, or None if there is none to be had."""
        if not ((edit := need.earlier) and edit.image_id and edit.size):
            return None
        data = self._renditions.get(edit.image_id) or await self._storer.read(edit.image_id)
        if not data:
            return None
        self._renditions.put(edit.image_id, data, len(data))
        return RenderedImage(edit.image_id, data, edit.media_type, edit.size)
