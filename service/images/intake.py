"""Storing a request's images, together with the rows that refer to them."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from picledger.concurrency.semaphores import FairSemaphore
from picledger.concurrency.spool import Spooler
from picledger.concurrency.tasks import all_or_none
from picledger.errors import NotFound, error_field
from picledger.images import names
from picledger.images.inputs import Input, InputReader, field_of
from picledger.images.normaliser import Normaliser
from picledger.images.quota import QuotaTally
from picledger.images.sources import Loader
from picledger.images.workers.dispatch import PixelWorkers
from picledger.schemas.images import Source
from picledger.storage.errors import ImageVanished, StorageFull
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle import adding
from picledger.storage.lifecycle.adding import PendingImage, UploadPolicy
from picledger.storage.store import Store
from picledger.storage.tables.images import Image

T = TypeVar("T")

# A request prepares enough images at once to keep the workers busy, and few to queue before others.
_PREPARED_AT_ONCE = 4
# Indexing long captions holds the ledger's writer for a second, so its queue is kept short.
_WRITES_AT_ONCE, _WRITES_FOR_ONE_USER = 16, 2


class Added(NamedTuple):
    """An image that is being stored, and what to tell the caller of where it came from."""

    image: Image
    pages: int | None = None
    """The number of pages in the PDF that the image came from."""
    page: int | None = None
    """The page that was asked for, if one was."""
    note: str | None = None
    """This says what was left out of the file, if anything."""

    def named(self, file_name: str | None) -> str | None:
        """Return the image's name, which tells a chosen page from the others of its PDF."""
        is_one_of_several = self.page and (self.pages or 1) > 1
        return names.of_page(file_name, self.page or 1) if is_one_of_several else file_name


@dataclass
class _Batch:
    """One request's images, for as long as there may be another attempt to store them."""

    inputs: dict[str, Input]
    """A URL is replaced by its file, since a second download could fail or give other bytes."""
    user: str
    cwd: str | None
    raster_only: bool
    tally: QuotaTally | None
    downloads: ExitStack
    reuse: bool = True
    """Whether bytes that were uploaded before may rely on the stored file."""


class Intake:
    """Stores images for the operations that refer to them. They get the inputs from `inputs`."""

    def __init__(
        self,
        store: Store,
        loader: Loader,
        workers: PixelWorkers,
        spooler: Spooler,
        make_room: Callable[[str, StorageFull], Awaitable[bool]],
    ) -> None:
        """`make_room` is given a user and their refusal, and says whether to try again."""
        self._store, self._make_room = store, make_room
        self.inputs = InputReader(store.ledger, loader, workers, spooler)
        self.normaliser = Normaliser(store, workers, spooler)
        self._writing = FairSemaphore(_WRITES_AT_ONCE, _WRITES_FOR_ONE_USER)

    async def add(
        self,
        inputs: Mapping[str, Input],
        refer: Callable[[Transaction, Mapping[str, Added]], T],
        policy: UploadPolicy,
        cwd: str | None = None,
        raster_only: bool = False,
    ) -> T:
        """Store all the images or none, together with the rows that `refer` writes."""
        claim = policy.claim
        tally = await QuotaTally.for_claim(self._store.ledger, claim) if len(inputs) > 1 else None
        may_sweep = claim and not claim.is_proxied  # a model's request must not wait for a sweep
        with ExitStack() as downloads:
            user = claim.owner if claim else ""
            batch = _Batch(dict(inputs), user, cwd, raster_only, tally, downloads)
            while True:
                try:
                    return await self._attempt(batch, refer, policy)
                except StorageFull as refusal:
                    if not may_sweep or not await self._make_room(user, refusal):
                        raise
                    may_sweep = False
                except ImageVanished as error:
                    if not batch.reuse:
                        reason = "an image given by id was just pruned; upload it again"
                        raise NotFound(reason) from error
                    batch.reuse = False  # writing our own files cannot lose a race with a prune

    async def _attempt(
        self,
        batch: _Batch,
        refer: Callable[[Transaction, Mapping[str, Added]], T],
        policy: UploadPolicy,
    ) -> T:
        async def prepare(key: str) -> tuple[PendingImage, Added]:
            with error_field(field_of(key)), ExitStack() as spools:
                return await self._prepare(batch, key, spools)

        def abandon(prepared: list[tuple[PendingImage, Added]]) -> None:
            adding.abandon(self._store, (one for one, _ in prepared))

        prepared = await all_or_none(prepare, batch.inputs, _PREPARED_AT_ONCE, abandon)
        pending = [one for one, _ in prepared]
        added = {key: one for key, (_, one) in zip(batch.inputs, prepared, strict=True)}
        turn = self._writing.slot(batch.user)
        return await adding.add(self._store, pending, policy, lambda tx: refer(tx, added), turn)

    async def _prepare(
        self, batch: _Batch, key: str, spools: ExitStack
    ) -> tuple[PendingImage, Added]:
        """Load and normalise one input, and stage its file unless the store has it."""
        if isinstance(given := batch.inputs[key], Image):
            return PendingImage(given), Added(given)
        if isinstance(given, Source) and given.chosen()[0] == "url":
            given = await self.inputs.load(given, batch.user, batch.cwd, batch.downloads)
            batch.inputs[key] = given
        file = await self.inputs.load(given, batch.user, batch.cwd, spools)
        made = await self.normaliser.normalise(
            file, batch.user, spools, reuse=batch.reuse, raster_only=batch.raster_only
        )
        if batch.tally:
            await batch.tally.count(made.image)
        pending, note = PendingImage(made.image), made.note
        if made.spool:
            pending = await adding.stage_in_thread(self._store, made.image, await made.spool.read())
        if file.page is None and (made.pages or 1) > 1:
            note = f"This PDF has {made.pages:,} pages, and only the first was drawn. {note}"
        added = Added(pending.image, made.pages, file.page, note.strip() or None)
        return replace(pending, original=made.original), added
