"""Taking images into the store."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from typing import TypeVar

from service.caller import Identity
from service.concurrency.spool import Bytes, Spool, Spooler
from service.errors import NotFound, PathNotAllowed, error_field, quoted
from service.images.formats import format_named
from service.images.sniff import require_declared, sniff
from service.images.sources import Loader
from service.images.workers import PixelWorkers
from service.links import IMAGE_ID
from service.schemas.images import Source
from storage.errors import ImageVanished
from storage.files import digest
from storage.ledger import Transaction
from storage.lifecycle import adding
from storage.lifecycle.adding import PendingImage, UploadPolicy
from storage.store import Store
from storage.tables import holdings, images
from storage.tables.images import Image

T = TypeVar("T")

OnSpooled = Callable[[], Awaitable[None]]
"""Told that a request no longer holds its images, before it waits for a download or a worker."""

# Images that are in memory outside a spool: 20 MiB each at most.
_LOADED_AT_ONCE = 4
# Downloads queue apart, so that slow hosts cannot hold up images that are already here.
_FETCHED_AT_ONCE = 12


class Intake:
    """Loads, normalises and stores images, for the operations that refer to them."""

    def __init__(
        self,
        store: Store,
        loader: Loader,
        workers: PixelWorkers,
        spooler: Spooler,
    ) -> None:
        self._store, self._loader = store, loader
        self._workers, self._spooler = workers, spooler
        self._loading = asyncio.Semaphore(_LOADED_AT_ONCE)
        self._fetching = asyncio.Semaphore(_FETCHED_AT_ONCE)

    @asynccontextmanager
    async def spooled(
        self, sources: Mapping[str, Source]
    ) -> AsyncIterator[Mapping[str, Source | Spool]]:
        """Move the data URIs out of `sources` and into spools, for `add`."""
        result: dict[str, Source | Spool] = dict(sources)
        with ExitStack() as spools:
            for field, source in sources.items():
                with error_field(field):
                    if source.chosen()[0] == "data":
                        result[field] = spool = spools.enter_context(self._spooler.new())
                        await self._decode_into(spool, source)
                source.drop_data()
            yield result

    async def add(
        self,
        who: Identity,
        sources: Mapping[str, Source | Spool],
        refer: Callable[[Transaction, Mapping[str, Image]], T],
        policy: UploadPolicy,
        cwd: str | None = None,
    ) -> T:
        """Store all the images or none, together with the rows that `refer` writes.

        `sources` is keyed by the field of the request, which a `Problem` then names.
        """
        for field, source in sources.items():
            if isinstance(source, Source):
                with error_field(field):
                    _require_allowed(who, source)
        try:
            return await self._attempt(who, sources, refer, policy, cwd, reuse=True)
        except ImageVanished:
            # A prune removed a file that we meant to reuse. Writing our own cannot lose that race.
            try:
                return await self._attempt(who, sources, refer, policy, cwd, reuse=False)
            except ImageVanished as error:
                raise NotFound("an image given by id was just pruned; upload it again") from error

    async def find(self, who: Identity, image_id: str) -> Image:
        """An image that the user holds, or for an admin any. Raises `NotFound`."""
        wanted, ledger = image_id.strip().lower().removeprefix("sha256:"), self._store.ledger
        if IMAGE_ID.fullmatch(wanted):
            finding = (
                images.find_all
                if who.is_admin
                else lambda tx, ids: holdings.find_held(tx, who.name, ids)
            )
            if found := await ledger.read(finding, [wanted]):
                return found[wanted]
        raise NotFound(f"no stored image has the id {quoted(image_id)}; an id is 64 hex digits")

    async def _decode_into(self, spool: Spool, source: Source) -> None:
        async with self._loading:
            data = await self._loader.load(source)
            if source.media_type:
                require_declared(source.media_type, await asyncio.to_thread(sniff, data))
            await spool.append(data)

    async def _attempt(
        self,
        who: Identity,
        sources: Mapping[str, Source | Spool],
        refer: Callable[[Transaction, Mapping[str, Image]], T],
        policy: UploadPolicy,
        cwd: str | None,
        reuse: bool,
    ) -> T:
        pending: list[PendingImage] = []
        try:
            for field, source in sources.items():
                with error_field(field):
                    pending.append(await self._receive(who, source, cwd, reuse))
        except BaseException:
            await asyncio.shield(asyncio.to_thread(adding.abandon, self._store, pending))
            raise
        by_field = {field: one.image for field, one in zip(sources, pending, strict=True)}
        return await adding.add(self._store, pending, policy, lambda tx: refer(tx, by_field))

    async def _receive(
        self, who: Identity, source: Source | Spool, cwd: str | None, reuse: bool
    ) -> PendingImage:
        if isinstance(source, Spool):
            return await self._prepare(source, None, reuse)
        kind, value = source.chosen()
        if kind == "id":
            image = await self.find(who, value)
            require_declared(source.media_type, format_named(image.media_type) or "")
            return PendingImage(image)
        with self._spooler.new() as spool:
            async with self._fetching if kind == "url" else self._loading:
                await spool.append(await self._loader.load(source, cwd))
            return await self._prepare(spool, source.media_type, reuse)

    async def _prepare(self, spool: Spool, declared: str | None, reuse: bool) -> PendingImage:
        async with self._loading:
            format_name, original = await asyncio.to_thread(_identify, await spool.read())
        require_declared(declared, format_name)
        known = await self._store.ledger.read(images.find_by_original, original) if reuse else None
        if known is not None and await asyncio.to_thread(self._store.is_intact, known):
            return PendingImage(known, original=original)
        facts, data = await self._workers.normalise(spool.read, format_name, spool.size)
        staged = await adding.stage_in_thread(
            self._store, data, facts.media_type, facts.size, facts.frames
        )
        return replace(staged, original=original)


def _require_allowed(who: Identity, source: Source) -> None:
    if source.chosen()[0] == "path" and not who.is_admin:
        raise PathNotAllowed("only an admin may name a file on the server; send the image as data")


def _identify(data: Bytes) -> tuple[str, str]:
    return sniff(data), digest(data)
