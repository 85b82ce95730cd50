"""The MCP tools' `Service` for `/mcp`: the operations themselves, as one caller."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from picledger.caller import Caller
from picledger.errors import Failure
from picledger.finding import operations as finding
from picledger.http import asgi
from picledger.images.inputs import Body
from picledger.mcp.service import FilePart
from picledger.runtime import Runtime
from picledger.schemas.finding import ImagePage, ImageSearch
from picledger.schemas.images import ModelRendition, Region
from picledger.schemas.inbox import InboxItem, SendRequest, Unread
from picledger.schemas.picks import AnswerRequest, PickRequest, PickView
from picledger.schemas.shows import ShowRequest, ShowView


@dataclass(frozen=True)
class InProcess:
    """Serves one request. Work that needs a pixel worker is dropped if the client hangs up."""

    runtime: Runtime
    caller: Caller
    body: Body
    receive: asgi.Receive
    stopped: asyncio.Future[Any]
    """This future is done once the client no longer wants the result."""

    async def show(self, request: ShowRequest) -> ShowView:
        creating = self.runtime.shows.create(self.caller, request, self.body)
        return await asgi.while_connected(self.receive, creating)

    async def get_show(self, show_id: str) -> ShowView:
        return await self.runtime.shows.get(self.caller, show_id)

    async def ask(self, request: PickRequest) -> PickView:
        creating = self.runtime.picks.create(self.caller, request, self.body)
        return await asgi.while_connected(self.receive, creating)

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        waiting = asyncio.create_task(self.runtime.picks.get(self.caller, pick_id, seconds))
        try:
            await asyncio.wait([waiting, self.stopped], return_when=asyncio.FIRST_COMPLETED)
            if self.stopped.done():
                raise Failure("the call was stopped; the question stays open")
            return waiting.result()
        finally:
            waiting.cancel()

    async def answer(self, pick_id: str, request: AnswerRequest) -> PickView:
        answering = self.runtime.picks.answer(self.caller, pick_id, request, self.body)
        return await asgi.while_connected(self.receive, answering, asgi.ANSWER_GRACE_SECONDS)

    async def touch(self, pick_id: str) -> None:
        await self.runtime.picks.touch(self.caller, pick_id)

    async def cancel(self, pick_id: str) -> PickView:
        return await self.runtime.picks.cancel(self.caller, pick_id)

    async def read_image(
        self,
        id_or_link: str,
        region: str | None,
        max_bytes: int | None = None,
        marks: str | None = None,
    ) -> ModelRendition:
        part = Region.parse(region) if region else None
        drawn = Region.parse_marks(marks)
        making = self.runtime.images.for_model(self.caller, id_or_link, part, max_bytes, drawn)
        _, rendition = await asgi.while_connected(self.receive, making)
        return rendition

    async def read_part(self, image_id: str, thumbnail: bool, start: int, stop: int) -> FilePart:
        delivery, renditions = self.runtime.delivery, self.runtime.renditions
        async with self.runtime.images.reading(self.caller, image_id) as image:
            if thumbnail:
                making = renditions.thumbnail(image, self.caller.name)
                file = await asgi.while_connected(self.receive, making)
            else:
                file = await delivery.original(image)
            if file.data is not None:
                return FilePart(file.data[start:stop], file.media_type, file.size)
            pieces = [piece async for piece in delivery.stream(file, start, min(stop, file.size))]
            return FilePart(b"".join(pieces), file.media_type, file.size)

    async def list_images(self, search: ImageSearch) -> ImagePage:
        return await finding.list_images(self.caller, self.runtime.store.ledger, search)

    async def send(self, request: SendRequest) -> InboxItem:
        sending = self.runtime.inbox.send(self.caller, request, self.body)
        return await asgi.while_connected(self.receive, sending, asgi.ANSWER_GRACE_SECONDS)

    async def get_item(self, item_id: str) -> InboxItem:
        return await self.runtime.inbox.get(self.caller, item_id)

    async def unread(self, session_id: str | None, may_start: bool = True) -> Unread:
        return await self.runtime.inbox.unread(self.caller, session_id)

    async def mark_read(self, ids: Sequence[str]) -> list[str]:
        if self.stopped.done():
            raise Failure("the call was stopped; nothing was marked as read")
        return await self.runtime.inbox.mark_read(self.caller, ids)
