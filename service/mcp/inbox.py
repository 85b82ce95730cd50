"""The tool `read_inbox`, and the notice by which a model hears that something is unread.

An item is marked as read only once its result is ready, so a call that fails or is stopped leaves
it unread. Marking says which items another reader took meanwhile, and those are left out.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec
from mcp import types

from picledger.config import units
from picledger.errors import Failure, NotFound
from picledger.mcp import results
from picledger.mcp.results import Picture, json_blocks
from picledger.mcp.service import Service
from picledger.schemas.inbox import Unread, item_id_in
from picledger.schemas.tools import InboxArguments
from picledger.storage.errors import StoreError

# Some clients end a call at 30 s.
_IMAGES_SECONDS = 25
# Clients cut a result at about 25,000 tokens. Only a result's first item may take it past this.
_TEXT_BYTES = 30_000

_MARKS_NOTE = "Marks are in the pixels of the full-size image, and numbered from 1 on its copy."
_AGAIN_NOTE = (
    "To read an item again, give an id from lastRead, or for an older one a url that find_images "
    "lists with the source inbox."
)


class _Entry(NamedTuple):
    """An inbox item or an uncollected answer, in the form that a result gives it."""

    id: str
    kind: Literal["items", "answers"]
    fields: dict[str, object]
    pictures: list[Picture]


@dataclass(frozen=True)
class InboxReader:
    """Reads the inbox on behalf of one MCP session."""

    service: Service
    session_id: str | None

    async def read_inbox(self, arguments: InboxArguments) -> list[types.ContentBlock]:
        deadline = asyncio.get_running_loop().time() + _IMAGES_SECONDS
        if arguments.id:
            entry = await self._find(item_id_in(arguments.id))
            blocks = await self._blocks([entry], deadline)
            await self.service.mark_read([entry.id])
            return blocks
        while (unread := await self.service.unread(self.session_id)).items or unread.answers:
            entries = await self._first_that_fit(unread)
            blocks = await self._blocks(entries, deadline)
            taken = await self.service.mark_read([entry.id for entry in entries])
            if own := [entry for entry in entries if entry.id in taken]:
                return blocks if own == entries else await self._blocks(own, deadline)
        note = f"{unread.hint} {_AGAIN_NOTE}" if unread.last_read else unread.hint
        return json_blocks(items=[], lastRead=unread.last_read, note=note)

    async def notice(self) -> list[types.ContentBlock]:
        """Return the block that ends every result while something is unread. It never fails."""
        with suppress(Failure, StoreError, TimeoutError):
            async with asyncio.timeout(results.BOOKKEEPING_SECONDS):
                unread = await self.service.unread(self.session_id, may_start=False)
            if count := len(unread.items) + len(unread.answers):
                waiting = units.count(count, "unread item")
                text = f"The person has sent you {waiting}. Call read_inbox now."
                return [types.TextContent(text=text)]
        return []

    async def _first_that_fit(self, unread: Unread) -> list[_Entry]:
        """Read unread entries in order, for as long as they fit in one result whole."""
        readers: dict[str, Callable[[str], Awaitable[_Entry]]] = {
            **dict.fromkeys(unread.items, self._item),
            **dict.fromkeys(unread.answers, self._answer),
        }
        entries: list[_Entry] = []
        pictures: list[Picture] = []
        size = 0
        for entry_id, read in readers.items():
            with suppress(NotFound):  # it was removed meanwhile
                entry = await read(entry_id)
                size += results.sent_size(msgspec.json.encode(entry.fields).decode())
                pictures += entry.pictures
                all_fit = len(results.pictures_that_fit(pictures, size)) == len(pictures)
                if entries and (size > _TEXT_BYTES or not all_fit):
                    break
                entries.append(entry)
        return entries

    async def _blocks(self, entries: list[_Entry], deadline: float) -> list[types.ContentBlock]:
        pictures = [picture for entry in entries for picture in entry.pictures]
        text = json_blocks(
            items=[entry.fields for entry in entries if entry.kind == "items"],
            answers=[entry.fields for entry in entries if entry.kind == "answers"] or None,
            note=_MARKS_NOTE if any(picture.is_marked for picture in pictures) else None,
        )
        return text + await results.picture_blocks(self.service, text, pictures, deadline)

    async def _find(self, entry_id: str) -> _Entry:
        """Return the item with this id, or else the answer to the pick with it."""
        try:
            return await self._item(entry_id)
        except NotFound:
            with suppress(NotFound):
                return await self._answer(entry_id)
            raise

    async def _item(self, item_id: str) -> _Entry:
        item = await self.service.get_item(item_id)
        images, pictures = [], []
        for number, image in enumerate(item.images, 1):
            whole = msgspec.to_builtins(image)
            wanted = ("id", "url", "name", "caption", "width", "height", "marks", "marked")
            images.append({name: whole[name] for name in wanted if name in whole})
            marks = ", with the person's marks" if image.marked else ""
            label = f"Image {number} of item {item.id}{marks} (id {(image.marked or image).id})."
            if image.marked:
                pictures += results.marked_pictures(label, image, image.marks or [], image.marked)
            else:
                pictures.append(Picture(image.id, label))
        fields = {"id": item.id, "createdAt": item.created_at, "note": item.note, "images": images}
        return _Entry(item.id, "items", fields, pictures)

    async def _answer(self, pick_id: str) -> _Entry:
        pick = await self.service.wait(pick_id, 0)
        asked = [{"id": one.id, "question": one.question} for one in pick.questions]
        fields = results.answer_fields(pick) | {"questions": asked}
        return _Entry(pick.id, "answers", fields, results.pictures_of_answer(pick))
