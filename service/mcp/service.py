"""What the tools need of the service. `/mcp` has it in process, and `picledger mcp` over HTTP."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from picledger.schemas.finding import ImagePage, ImageSearch
from picledger.schemas.images import ModelRendition
from picledger.schemas.inbox import InboxItem, SendRequest, Unread
from picledger.schemas.picks import AnswerRequest, PickRequest, PickView
from picledger.schemas.shows import ShowRequest, ShowView


class FilePart(NamedTuple):
    data: bytes
    media_type: str
    size: int
    """The size of the whole file."""


class Service(Protocol):
    async def show(self, request: ShowRequest) -> ShowView: ...

    async def get_show(self, show_id: str) -> ShowView: ...

    async def ask(self, request: PickRequest) -> PickView: ...

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        """Return the pick once it is closed, after `seconds`, or when the server stops."""

    async def answer(self, pick_id: str, request: AnswerRequest) -> PickView: ...

    async def touch(self, pick_id: str) -> None: ...

    async def cancel(self, pick_id: str) -> PickView: ...

    async def read_image(
        self,
        id_or_link: str,
        region: str | None,
        max_bytes: int | None = None,
        marks: str | None = None,
    ) -> ModelRendition: ...

    async def read_part(self, image_id: str, thumbnail: bool, start: int, stop: int) -> FilePart:
        """Return some bytes of a stored image, or of its thumbnail."""

    async def list_images(self, search: ImageSearch) -> ImagePage: ...

    async def send(self, request: SendRequest) -> InboxItem: ...

    async def get_item(self, item_id: str) -> InboxItem: ...

    async def unread(self, session_id: str | None, may_start: bool = True) -> Unread:
        """Return what waits for a session. With `may_start`, a stopped server is started."""

    async def mark_read(self, ids: Sequence[str]) -> list[str]:
        """Mark items or answers as read, and return those that no other reader had taken."""
