"""Finding the image that a received file becomes, without storing it."""

import asyncio
from contextlib import ExitStack
from typing import NamedTuple

from picledger.concurrency.semaphores import FairSemaphore
from picledger.concurrency.spool import Spool, Spooler
from picledger.images.formats import VECTOR_FORMATS, format_named, require_declared
from picledger.images.workers.dispatch import PixelWorkers
from picledger.storage.files import digest
from picledger.storage.store import Store
from picledger.storage.tables import images
from picledger.storage.tables.images import Image

# Each file that is being hashed takes up to 20 MiB of memory outside a spool.
_HASHED_AT_ONCE = 4


class NormalisedFile(NamedTuple):
    """The image that a file becomes."""

    image: Image
    original: str
    """The digest by which a later upload of the same file finds this image."""
    spool: Spool | None = None
    """The bytes to store, or None if the store has them already."""
    pages: int | None = None
    """The number of pages, if the file is a PDF."""
    note: str = ""
    """This says what was left out of the file, if anything."""


class Received(NamedTuple):
    """A file's bytes, and what its source said of them."""

    spool: Spool
    page: int | None = None
    media_type: str | None = None
    digest: str | None = None
    """The SHA-256 of the bytes, if the caller has needed it already."""
    normalised: NormalisedFile | None = None
    """What the file becomes, if the caller has needed that already."""


class Normaliser:
    """Has a pixel worker normalise each file, unless its image is at hand."""

    def __init__(self, store: Store, workers: PixelWorkers, spooler: Spooler) -> None:
        self._store, self._workers, self._spooler = store, workers, spooler
        self._hashing = FairSemaphore(_HASHED_AT_ONCE, _HASHED_AT_ONCE)

    async def normalise(
        self,
        file: Received,
        user: str,
        spools: ExitStack,
        *,
        reuse: bool = True,
        raster_only: bool = False,
    ) -> NormalisedFile:
        """Return the image that a file becomes. A new spool for its bytes goes into `spools`.

        With `reuse`, a file that was uploaded before is not decoded, and relies on the stored one.
        """
        if file.normalised and file.normalised.spool:
            return file.normalised
        page, original = file.page or 1, None
        if page == 1:  # only a PDF has others, and a PDF is never reused
            original = file.digest or await self._digest(file.spool, user)
            if reuse and (known := await self._stored(original, file.media_type)):
                return NormalisedFile(known, original)
        facts, data = await self._workers.normalise(
            file.spool.read,
            file.spool.size,
            user=user,
            page=page,
            declared_type=file.media_type,
            raster_only=raster_only,
        )
        image_id, spool = await asyncio.to_thread(digest, data), file.spool
        if image_id != original:
            await (spool := spools.enter_context(self._spooler.new())).append(data)
        # A drawing's bytes may become another image: from another page, or with other fonts.
        # A note is not stored, so a file that has one is not reused either.
        if original is None or facts.note or format_named(facts.source_type) in VECTOR_FORMATS:
            original = image_id
        image = Image(image_id, "", facts.media_type, len(data), *facts.size, facts.frames)
        return NormalisedFile(image, original, spool, facts.pages, facts.note)

    async def _digest(self, file: Spool, user: str) -> str:
        async with self._hashing.slot(user):
            return await asyncio.to_thread(digest, await file.read())

    async def _stored(self, original: str, declared_type: str | None) -> Image | None:
        """Return the intact image that bytes with this digest became before, if that will do."""
        known = await self._store.ledger.read(images.find_by_original, original)
        if known is None or (declared_type and known.id != original):
            return None  # the format of a file that was changed is not recorded
        require_declared(declared_type, format_named(known.media_type) or "")
        return known if await asyncio.to_thread(self._store.is_intact, known) else None
