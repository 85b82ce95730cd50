"""Taking images into the store."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from service.config.settings import Settings
from service.errors import NotFound, error_field, quoted
from service.images import workers
from service.images.codecs.normalise import normalise
from service.images.sniff import format_named, require_declared, sniff
from service.images.sources import Loader
from service.links import IMAGE_ID
from service.schemas.images import Source
from storage import clock
from storage.errors import ImageVanished
from storage.ledger import Transaction
from storage.lifecycle import adding
from storage.lifecycle.adding import PendingImage, UploadPolicy
from storage.store import Store
from storage.tables import images
from storage.tables.images import Image

T = TypeVar("T")

# Images held in memory between loading and staging: 20 MiB each at most.
_LOADED_AT_ONCE = 8
# Downloads queue apart, so that slow hosts cannot hold up images that are already here.
_FETCHED_AT_ONCE = 12


class Intake:
    def __init__(self, store: Store, settings: Settings, loader: Loader) -> None:
        self._store, self._settings, self._loader = store, settings, loader
        self._loading = asyncio.Semaphore(_LOADED_AT_ONCE)
        self._fetching = asyncio.Semaphore(_FETCHED_AT_ONCE)

    async def upload(self, data: bytes) -> tuple[Image, int]:
        """Store an image that nothing refers to yet. Returns it, and until when it is safe."""
        promised_until = self._deadline()
        image = await self.keep({"": data}, lambda _, kept: kept[""], promised_until=promised_until)
        return image, promised_until

    async def keep(
        self,
        sources: Mapping[str, Source | bytes],
        refer: Callable[[Transaction, Mapping[str, Image]], T],
        *,
        cwd: str | None = None,
        promised_until: int = 0,
    ) -> T:
        """Store all the images or none, together with the rows that `refer` writes.

        `sources` is keyed by the field of the request, which a `Problem` then names.
        """
        for field, source in sources.items():
            if isinstance(source, Source):
                with error_field(field):
                    source.chosen()
        try:
            return await self._attempt(sources, refer, cwd, promised_until, reuse=True)
        except ImageVanished:
            # A prune took a file that we meant to share. Bringing our own cannot lose that race.
            try:
                return await self._attempt(sources, refer, cwd, promised_until, reuse=False)
            except ImageVanished as error:
                raise NotFound("an image given by id was just pruned; upload it again") from error

    async def find(self, image_id: str) -> Image:
        """Raises `NotFound`."""
        wanted = image_id.strip().lower().removeprefix("sha256:")
        if IMAGE_ID.fullmatch(wanted) and (
            image := await asyncio.to_thread(self._store.ledger.read, images.find, wanted)
        ):
            return image
        raise NotFound(f"no stored image has the id {quoted(image_id)}; an id is 64 hex digits")

    async def _attempt(
        self,
        sources: Mapping[str, Source | bytes],
        refer: Callable[[Transaction, Mapping[str, Image]], T],
        cwd: str | None,
        promised_until: int,
        reuse: bool,
    ) -> T:
        pending_images: list[PendingImage] = []
        try:
            for field, source in sources.items():
                with error_field(field):
                    pending_images.append(await self._receive(source, cwd, reuse))
        except BaseException:
            await asyncio.to_thread(adding.abandon, self._store, pending_images)
            raise
        kept = {
            field: pending.image for field, pending in zip(sources, pending_images, strict=True)
        }
        policy = UploadPolicy(self._deadline(), promised_until, self._settings.max_storage)
        return await asyncio.to_thread(
            adding.add, self._store, pending_images, policy, lambda tx: refer(tx, kept)
        )

    def _deadline(self) -> int:
        return clock.after(self._settings.upload_grace)

    async def _receive(self, source: Source | bytes, cwd: str | None, reuse: bool) -> PendingImage:
        if isinstance(source, bytes):
            return await workers.run(self._prepare, source, None, reuse)
        kind, value = source.chosen()
        if kind == "id":
            image = await self.find(value)
            require_declared(source.media_type, format_named(image.media_type) or "")
            return PendingImage(image)
        async with self._fetching if kind == "url" else self._loading:
            data = await self._loader.load(source, cwd)
            return await workers.run(self._prepare, data, source.media_type, reuse)

    def _prepare(self, data: bytes, declared: str | None, reuse: bool) -> PendingImage:
        format_name = sniff(data)
        require_declared(declared, format_name)
        original = images.digest(data)
        known = self._store.ledger.read(images.find_by_original, original) if reuse else None
        if known and images.is_intact(self._store, known):
            return PendingImage(known, original=original)
        result = normalise(data, format_name)
        pending = adding.stage(
            self._store, result.data, result.media_type, result.size, result.frames
        )
        return replace(pending, original=original)
