"""A client of the HTTP API, which reads sources itself and sends them as files."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from msgspec.structs import replace

from picledger.client import browser
from picledger.client.connection import Connection, Unreachable, WithFiles
from picledger.errors import InvalidRequest, NotFound, error_field
from picledger.images import names
from picledger.images.sources import Loader
from picledger.links import Links, find_link, parse_pasted
from picledger.schemas.finding import ImagePage, ImageSearch
from picledger.schemas.images import PART_SCHEME, ModelRendition, Source
from picledger.schemas.inbox import InboxItem, ItemIds, RecentSessions, SendRequest, Unread
from picledger.schemas.picks import AnswerRequest, PickRequest, PickView
from picledger.schemas.shows import ShowRequest, ShowView
from picledger.schemas.users import SignInLink

_WithImages = TypeVar("_WithImages", ShowRequest, SendRequest)

_RETRY_SECONDS = 0.3
_PATHS = Links("")


class Download(NamedTuple):
    data: bytes
    media_type: str
    name: str | None


def query_of(search: ImageSearch) -> str:
    return urlencode(msgspec.to_builtins(search))


class Client(Connection):
    @cached_property
    def _loader(self) -> Loader:
        return Loader(self._settings)

    async def show(
        self, request: ShowRequest, files: Mapping[str, bytes] | None = None
    ) -> ShowView:
        """Create a show. `files` are those that the request's sources name with `PART_SCHEME`."""
        return await self.call("POST", "/api/shows", ShowView, await self._form(request, files))

    async def send(
        self, request: SendRequest, files: Mapping[str, bytes] | None = None
    ) -> InboxItem:
        return await self.call("POST", "/api/inbox", InboxItem, await self._form(request, files))

    async def get_item(self, item_id: str) -> InboxItem:
        return await self.call("GET", f"/api/inbox/{quote(item_id, safe='')}", InboxItem)

    async def get_items(self, ids: Sequence[str]) -> list[InboxItem]:
        """Return the inbox items with these ids, leaving out any that were removed meanwhile."""
        items = []
        for item_id in ids:
            with suppress(NotFound):
                items.append(await self.get_item(item_id))
        return items

    async def unread(self, session_id: str | None, may_start: bool = True) -> Unread:
        path = f"/api/inbox/unread?{urlencode({'sessionId': session_id or ''})}"
        return await self.call("GET", path, Unread, may_start=may_start)

    async def mark_read(self, ids: Sequence[str]) -> list[str]:
        """Mark inbox items as read, and return the ids of those that no other reader had taken."""
        return (await self.call("POST", "/api/inbox/read", ItemIds, ItemIds([*ids]), False)).ids

    async def recent_sessions(self) -> RecentSessions:
        return await self.call("GET", "/api/inbox/sessions", RecentSessions)

    async def ask(self, request: PickRequest, files: Mapping[str, bytes] | None = None) -> PickView:
        sources, more = await self._load(request.sources(), request.cwd)
        loaded = iter(sources)
        questions = [
            replace(
                q,
                options=[
                    replace(o, image=next(loaded), name=o.image.file_name(o.name)) if o.image else o
                    for o in q.options or []
                ],
            )
            for q in request.questions
        ]
        body = WithFiles(replace(request, questions=questions, cwd=None), {**(files or {}), **more})
        return await self.call("POST", "/api/picks", PickView, body)

    async def answer(self, pick_id: str, request: AnswerRequest) -> PickView:
        path = f"/api/picks/{quote(pick_id, safe='')}/answer"
        return await self.call("POST", path, PickView, request)

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        """Return the pick once it is closed, or after `seconds`. The wait outlasts a restart."""
        deadline, pick = time.monotonic() + seconds, None
        while True:
            left = max(0, deadline - time.monotonic())
            try:
                path = f"/api/picks/{quote(pick_id, safe='')}?wait={left:.3f}"
                pick = await self.call("GET", path, PickView, may_start=False)
            except Unreachable:
                if not left and pick is None:
                    raise
            if pick and (pick.status != "pending" or time.monotonic() >= deadline):
                return pick
            await asyncio.sleep(_RETRY_SECONDS)

    async def touch(self, pick_id: str) -> None:
        await self.request("POST", f"/api/picks/{pick_id}/touch", may_start=False)

    async def cancel(self, pick_id: str) -> PickView:
        return await self.call("DELETE", f"/api/picks/{pick_id}", PickView, may_start=False)

    async def read_image(
        self,
        id_or_link: str,
        region: str | None,
        max_bytes: int | None = None,
        marks: str | None = None,
    ) -> ModelRendition:
        given = {"for": "model", "region": region, "maxBytes": max_bytes, "marks": marks}
        query = urlencode({name: value for name, value in given.items() if value})
        answer = await self.request("GET", f"{_api_path(id_or_link)}?{query}")
        headers = answer.headers
        return ModelRendition(answer.body, headers["Content-Type"], headers["X-Picledger-Note"])

    async def images_at(self, id_or_link: str) -> list[str]:
        """Return the links of a gallery's images, or else a list of the argument alone."""
        try:
            target = parse_pasted(id_or_link)
        except ValueError:
            return [id_or_link]
        if target.position is not None:
            return [id_or_link]
        show = await self.call("GET", _PATHS.gallery(target.id), ShowView)
        return [image.url for image in show.images]

    async def download(self, id_or_link: str, thumbnail: bool = False) -> Download:
        """Fetch a stored image, with the name that its link gives it."""
        query, target = "?size=thumb" if thumbnail else "", find_link(id_or_link)
        if target is None or target.position is None:
            answer = await self.request("GET", _api_path(id_or_link) + query)
        else:
            link = target.id, target.position
            try:
                answer = await self.request("GET", _PATHS.shown_image(*link) + query)
            except NotFound:
                answer = await self.request("GET", _PATHS.option_image(*link) + query)
        name = names.from_disposition(answer.headers.get("Content-Disposition", ""))
        return Download(answer.body, answer.headers["Content-Type"], name)

    async def list_images(self, search: ImageSearch) -> ImagePage:
        return await self.call("GET", f"/api/images?{query_of(search)}", ImagePage)

    async def sign_in_link(self) -> SignInLink:
        return await self.call("POST", "/api/signin-links", SignInLink)

    async def present(self, url: str) -> bool:
        return await asyncio.to_thread(browser.open_page, url)

    async def _form(self, request: _WithImages, files: Mapping[str, bytes] | None) -> WithFiles:
        loaded, more = await self._load(request.sources(), request.cwd)
        items = [
            replace(item, image=source, name=item.image.file_name(item.name))
            for item, source in zip(request.images, loaded, strict=True)
        ]
        return WithFiles(replace(request, images=items, cwd=None), {**(files or {}), **more})

    async def _load(
        self, sources: Mapping[str, Source], cwd: str | None
    ) -> tuple[list[Source], dict[str, bytes]]:
        """Read sources on this machine. Returns the sources to send, and their files."""
        loaded: list[Source] = []
        files: dict[str, bytes] = {}
        for field, source in sources.items():
            with error_field(field):
                if not await self._needs_no_file(source):
                    files[name := str(len(files))] = await self._loader.load(source, cwd)
                    source = replace(source, path=None, url=None, data=PART_SCHEME + name)
            loaded.append(source)
        return loaded, files

    async def _needs_no_file(self, source: Source) -> bool:
        """Return whether the server can take a source as it is, with no file from this machine.

        The server is asked about a link, since it may know itself by another name than the link
        does.
        """
        kind, value = source.chosen()
        if source.link() is None:
            return kind == "id" or (kind == "data" and value.startswith(PART_SCHEME))
        try:
            await self.request("HEAD", _api_path(value))
        except NotFound:
            return Links(await self.address()).owns(value)
        except InvalidRequest:  # a gallery's link; an answer to HEAD cannot say so
            pass
        return True


def _api_path(id_or_link: str) -> str:
    """Return the API's path for an image's id or link. Of a link, the host does not count."""
    if (target := find_link(id_or_link)) is None:
        return f"/api/images/{quote(id_or_link.strip(), safe='') or '-'}"
    position = "" if target.position is None else f"/{target.position}"
    return f"/api/images{_PATHS.gallery(target.id)}{position}"
