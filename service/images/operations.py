"""Uploading an image by itself, and reading one by its id."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from service.caller import Caller
from service.concurrency.spool import Spool
from service.config.settings import Settings
from service.images import policies
from service.images.delivery import Damaged, Delivery
from service.images.intake import Intake
from service.schemas.images import ModelRendition, Region, Uploaded, facts_of
from storage import clock
from storage.tables.images import Image


class Images:
    def __init__(self, intake: Intake, delivery: Delivery, settings: Settings) -> None:
        self._intake, self._delivery, self._settings = intake, delivery, settings

    async def upload(self, caller: Caller, data: Spool) -> Uploaded:
        """Store an image that nothing refers to yet."""
        policy = policies.for_upload(caller.user, self._settings)
        image = await self._intake.add(caller.user, {"": data}, lambda _, added: added[""], policy)
        return Uploaded(**facts_of(image), expires_at=clock.as_datetime(policy.promised_until))

    async def for_model(
        self, caller: Caller, image_id: str, region: Region | None
    ) -> tuple[Image, ModelRendition]:
        async with self.reading(caller, image_id) as image:
            return image, await self._delivery.for_model(image, region)

    @asynccontextmanager
    async def reading(self, caller: Caller, image_id: str) -> AsyncIterator[Image]:
        """Find an image. Raises `NotFound`, also if it is pruned while the block reads it."""
        image = await self._intake.find(caller.user, image_id)
        try:
            yield image
        except Damaged:
            await self._intake.find(caller.user, image.id)
            raise
