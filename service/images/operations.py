"""Uploading an image by itself, and reading one by its id or its link."""

from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

from picledger.caller import Caller
from picledger.concurrency.spool import Spool
from picledger.config.settings import Settings
from picledger.images import lookup, policies
from picledger.images.delivery import Damaged
from picledger.images.intake import Intake
from picledger.images.normaliser import Received
from picledger.images.quota import FormQuotaCheck
from picledger.images.renditions import Renditions
from picledger.schemas.images import ModelRendition, Region, Uploaded, facts_of
from picledger.storage import clock
from picledger.storage.ledger import Ledger
from picledger.storage.tables import shows
from picledger.storage.tables.images import Image


class Images:
    """The operations on a single image, outside any show or pick."""

    def __init__(
        self, ledger: Ledger, intake: Intake, renditions: Renditions, settings: Settings
    ) -> None:
        self._ledger, self._intake = ledger, intake
        self._renditions, self._settings = renditions, settings

    async def upload(self, caller: Caller, data: Spool, page: int | None = None) -> Uploaded:
        """Store an image that nothing refers to yet."""
        policy = policies.for_upload(caller.user, self._settings)
        added = await self._intake.add(
            {"": Received(data, page)}, lambda _, by_field: by_field[""], policy
        )
        expires_at = clock.as_datetime(policy.promised_until)
        return Uploaded(
            **facts_of(added.image), expires_at=expires_at, pages=added.pages, note=added.note
        )

    def form_check(self, user: str, spools: ExitStack) -> FormQuotaCheck:
        """Return a check for the files of one form. `spools` must last as long as its request."""
        return FormQuotaCheck(self._ledger, self._intake.normaliser, user, spools)

    async def for_model(
        self,
        caller: Caller,
        id_or_link: str,
        region: Region | None,
        max_bytes: int | None = None,
        marks: Sequence[Region] = (),
    ) -> tuple[Image, ModelRendition]:
        async with self.reading(caller, id_or_link) as image:
            return image, await self._renditions.for_model(
                image, caller.name, region, max_bytes, marks
            )

    async def name_of(self, caller: Caller, image: Image) -> str | None:
        """Return an image's file name or caption in one of the caller's own shows."""
        return await self._ledger.read(shows.name_of, caller.name, image.id)

    @asynccontextmanager
    async def reading(self, caller: Caller, id_or_link: str) -> AsyncIterator[Image]:
        """Find an image. Raises `NotFound`, also if it is pruned while the block reads it."""
        image = await lookup.find(self._ledger, caller, id_or_link)
        try:
            yield image
        except Damaged:
            await lookup.find(self._ledger, caller, id_or_link)
            raise
