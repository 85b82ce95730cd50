"""What each tool does, and what a model reads in its result."""

import time
from collections.abc import Awaitable, Callable
from typing import Protocol

import msgspec
import pybase64
from mcp.types import ContentBlock, ImageContent, TextContent

from service.errors import NotFound
from service.links import IMAGE_ID, parse_pasted
from service.schemas.finding import ImagePage, Search
from service.schemas.images import ModelRendition
from service.schemas.picks import PickArguments, PickRequest, PickView
from service.schemas.shows import ShowArguments, ShowRequest, ShowView
from service.schemas.tools import FindArguments, ReadArguments, WaitArguments

# Many clients end a call at 60 s.
WAIT_SECONDS = 45
_PROGRESS_SECONDS = 5
_FOUND_BY_DEFAULT, _MOST_FOUND = 20, 100

_NOTES = {
    "new": "The person has not seen this yet. First write them a message with this url as a "
    "link. Then call wait_for_choice with this id.",
    "pending": "No answer yet. Make sure that the person has this url, then call wait_for_choice "
    "again, or end your turn and call it later.",
    "cancelled": "The person declined to answer. Do not ask again unless they want you to.",
    "expired": "Nobody answered in time. Ask again if you still need to know.",
}


class Service(Protocol):
    async def show(self, request: ShowRequest) -> ShowView: ...

    async def ask(self, request: PickRequest) -> PickView: ...

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        """Returns a pending pick early only if the server is stopping."""

    async def read_image(self, image_id: str, region: str | None) -> ModelRendition: ...

    async def list_images(self, search: Search) -> ImagePage: ...

    async def present(self, url: str) -> bool:
        """Open a page in the person's browser. False if that cannot be done from here."""


class Tools:
    """One tool call's work. Failures leave as `Failure` or `StoreError`."""

    def __init__(
        self,
        service: Service,
        report_progress: Callable[[float], Awaitable[None]],
        session_id: str | None,
    ) -> None:
        self._session_id = session_id
        self._service, self._report_progress = service, report_progress

    async def show_images(self, arguments: ShowArguments) -> list[ContentBlock]:
        show = await self._service.show(ShowRequest(arguments.images, self._session_id))
        return _json(
            id=show.id,
            markdown=show.markdown,
            url=show.url,
            note=f"{show.note} Add url as a link too: some clients do not draw images.",
            images=[
                {"id": i.id, "url": i.url, "width": i.width, "height": i.height}
                for i in show.images
            ],
        )

    async def ask_user_choice(self, arguments: PickArguments) -> list[ContentBlock]:
        deadline = time.monotonic() + WAIT_SECONDS
        pick = await self._service.ask(PickRequest(arguments.questions, self._session_id))
        if await self._service.present(pick.url):
            return await self._wait(pick.id, deadline)
        return _json(id=pick.id, status=pick.status, url=pick.url, note=_NOTES["new"])

    async def wait_for_choice(self, arguments: WaitArguments) -> list[ContentBlock]:
        try:
            pick_id = parse_pasted(arguments.id).id
        except ValueError:
            raise NotFound("give the id that ask_user_choice returned", field="id") from None
        return await self._wait(pick_id, time.monotonic() + WAIT_SECONDS)

    async def read_image(self, arguments: ReadArguments) -> list[ContentBlock]:
        image_id, region = IMAGE_ID.search(arguments.id.lower()), arguments.region
        if image_id is None:
            raise NotFound(
                "give an image's id, which is 64 hex digits, not a path or link", field="id"
            )
        spelled = ",".join(map(str, region)) if isinstance(region, list) else region
        rendition = await self._service.read_image(image_id[0], spelled or None)
        data = pybase64.b64encode_as_string(rendition.data)
        return [
            TextContent(text=rendition.note),
            ImageContent(data=data, mime_type=rendition.media_type),
        ]

    async def find_images(self, arguments: FindArguments) -> list[ContentBlock]:
        limit = min(arguments.limit or _FOUND_BY_DEFAULT, _MOST_FOUND)
        search = Search(q=arguments.query, since=arguments.since, limit=limit, proxied_since="1h")
        page = await self._service.list_images(search)
        fields = ("id", "source", "caption", "name", "createdAt", "url", "width", "height")
        listed = [
            {key: image[key] for key in fields if key in image}
            for image in msgspec.to_builtins(page.items)
        ]
        return _json(images=listed[:limit], more=bool(page.next_cursor or listed[limit:]))

    async def _wait(self, pick_id: str, deadline: float) -> list[ContentBlock]:
        """A call that is cancelled here leaves the pick open."""
        began = time.monotonic()
        while True:
            until = min(deadline, time.monotonic() + _PROGRESS_SECONDS)
            pick = await self._service.wait(pick_id, max(0, until - time.monotonic()))
            if pick.status == "answered":
                return _json(
                    id=pick.id, status=pick.status, answers=pick.answers, chosen=pick.chosen
                )
            server_is_stopping = time.monotonic() < until - 0.5
            if pick.status != "pending" or until == deadline or server_is_stopping:
                return _json(id=pick.id, status=pick.status, url=pick.url, note=_NOTES[pick.status])
            await self._report_progress(time.monotonic() - began)


def _json(**fields: object) -> list[ContentBlock]:
    return [TextContent(text=msgspec.json.encode(fields).decode())]
