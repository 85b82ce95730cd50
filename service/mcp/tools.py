"""What each tool does, and what a model reads in its result."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from mcp.types import ContentBlock, TextContent

from picledger.client.connection import Unreachable
from picledger.errors import Failure, NotFound
from picledger.links import IMAGE_ID, find_link, parse_pasted
from picledger.mcp import results, tasks
from picledger.mcp.browser import Browser
from picledger.mcp.inbox import InboxReader
from picledger.mcp.open_picks import OpenPicks, Storing
from picledger.mcp.results import json_blocks
from picledger.mcp.service import Service
from picledger.schemas.finding import ImageSearch
from picledger.schemas.picks import PickArguments, PickRequest, PickView
from picledger.schemas.shows import ShowArguments, ShowRequest, notes_on
from picledger.schemas.tools import WAIT_SECONDS, FindArguments, ReadArguments, WaitArguments
from picledger.storage.errors import StoreError

Say = Callable[[str], Awaitable[None]]
"""A function that sends a progress message."""

# Some clients end a call at 30 s. What the wait leaves of this is for the answer's images.
_CALL_SECONDS = 28
# A long wait ends once the server has been away for this long, so that the model can say so.
_OUTAGE_SECONDS = 300
# A host that draws views has had one read its question within this.
_VIEW_SECONDS = 10
_POLL_SECONDS = 0.3
_FOUND_BY_DEFAULT, _MOST_FOUND = 20, 100

_NOTES = {
    "unseen": "The person has not seen this yet. First write them a message with this url as a "
    "link. Then call wait_for_choice with this id.",
    "storing": "Its images are still being stored, so there is no link yet. Call wait_for_choice "
    "with this id now.",
    "in chat": "The person sees the question in this chat, and answers it there. Call "
    "wait_for_choice with this id now. Give them the url only if they cannot see the question.",
    "not drawn": "The question did not appear in this chat. First write the person a message with "
    "this url as a link. Then call wait_for_choice with this id.",
    "pending": "No answer yet. Make sure that the person has this url, then call wait_for_choice "
    "again, or end your turn and call it later.",
    "pending in chat": "No answer yet. Call wait_for_choice again, or end your turn and call it "
    "when the person says that they have answered.",
    # Claude Code gives its model a task's result as an event, without the images.
    "after a task": "If this came as a background event, call wait_for_choice with this id again. "
    "It returns the person's answer at once, with any images.",
    "cancelled": "The person declined to answer. Do not ask again unless they want you to.",
    "expired": "Nobody answered in time. Ask again if you still need to know.",
    "shown in chat": "The person sees these images in this chat already, so do not paste the "
    "markdown. Give them the url only if they ask for a link or cannot see the images.",
}


@dataclass(frozen=True)
class Tools:
    """Does the work of one tool call. Its methods may raise `Failure` or `StoreError`."""

    service: Service
    say: Say
    open_picks: OpenPicks
    session_id: str | None
    browser: Browser | None
    in_chat: bool
    """Whether the client draws shows and questions itself, with MCP Apps."""
    began: float
    """When the call came, on the event loop's clock."""
    long_wait: float | None
    """How many seconds `wait_for_choice` may wait, if the client was set up to allow more."""
    takes_tasks: bool

    async def show_images(self, arguments: ShowArguments) -> list[ContentBlock]:
        show = await self.service.show(ShowRequest(arguments.images, self.session_id))
        await self.say(f"See the images at {show.url}")
        if self.browser and not self.in_chat:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.began + _CALL_SECONDS):
                    await self.browser.present_show()
        paste = f"{show.note} Add url as a link too: some clients do not draw images."
        in_chat = " ".join([_NOTES["shown in chat"], *notes_on(show.images)])
        return json_blocks(
            id=show.id,
            markdown=show.markdown,
            url=show.url,
            note=in_chat if self.in_chat else paste,
            images=_only(show.images, "id", "url", "width", "height", "pages"),
        )

    async def ask_user_choice(self, arguments: PickArguments) -> list[ContentBlock]:
        task = asyncio.create_task(
            self.service.ask(PickRequest(arguments.questions, self.session_id))
        )
        try:
            await asyncio.wait([task], timeout=self._seconds_to_wait())
        except asyncio.CancelledError:
            task.cancel()
            raise
        if not task.done():
            return _still_storing(self.open_picks.keep_storing(task))
        return await self._present(task.result())

    async def wait_for_choice(self, arguments: WaitArguments) -> list[ContentBlock] | tasks.Task:
        try:
            pick_id = parse_pasted(arguments.id).id
        except ValueError:
            raise NotFound("give the id that ask_user_choice returned", field="id") from None
        if storing := self.open_picks.storing(pick_id):
            await asyncio.wait([storing.task], timeout=self._seconds_to_wait())
            if not storing.task.done():
                return _still_storing(storing)
            pick_id = storing.task.result().id
        pick = await self._find(pick_id)
        if storing and not storing.is_presented and pick.status == "pending":
            storing.is_presented = True
            return await self._present(pick)
        if self.in_chat:
            pick = await self._wait_for_view(pick)
            if pick.status == "pending" and not self.open_picks.is_shown(pick.id):
                return await self._present_outside_chat(pick)
        if self.takes_tasks and pick.status == "pending":
            return tasks.new_task(pick.id, _waiting(pick))
        return await self._wait(pick, self.long_wait)

    async def get_task(self, task_id: str) -> tasks.Task:
        """Return the state of a task that `wait_for_choice` returned."""
        try:
            pick = await self.service.wait(tasks.pick_of(task_id), 0)
        except Unreachable as error:
            return tasks.working(task_id, str(error))
        if pick.status == "pending":
            return tasks.working(task_id, _waiting(pick))
        blocks = await self._wait(pick)
        if pick.status == "answered":
            blocks.append(TextContent(text=_NOTES["after a task"]))
        notice = await InboxReader(self.service, self.session_id).notice()
        return tasks.completed(task_id, blocks + notice)

    async def read_image(self, arguments: ReadArguments) -> list[ContentBlock]:
        region = arguments.region
        spelled = ",".join(map(str, region)) if isinstance(region, list) else region
        wanted = image_reference(arguments.id, "id")
        return results.image_blocks("", await self.service.read_image(wanted, spelled or None))

    async def find_images(self, arguments: FindArguments) -> list[ContentBlock]:
        limit = min(arguments.limit or _FOUND_BY_DEFAULT, _MOST_FOUND)
        search = ImageSearch(
            q=arguments.query, since=arguments.since, limit=limit, proxied_since="1h"
        )
        page = await self.service.list_images(search)
        if not page.items and search.q in ("null", "0"):  # a model's way to leave it out
            page = await self.service.list_images(msgspec.structs.replace(search, q=None))
        fields = ("id", "source", "caption", "name", "createdAt", "url", "width", "height")
        listed = _only(page.items, *fields, "matched")
        return json_blocks(images=listed[:limit], more=bool(page.next_cursor or listed[limit:]))

    def _seconds_to_wait(self) -> float:
        return max(0, self.began + WAIT_SECONDS - asyncio.get_running_loop().time())

    async def _present(self, pick: PickView) -> list[ContentBlock]:
        """Bring a new question to the person, and wait for the answer only if they can see it."""
        await self.say(f"Please answer at {pick.url}")
        if self.browser and not self.in_chat:
            with suppress(TimeoutError, Unreachable):
                async with asyncio.timeout_at(self.began + _CALL_SECONDS):
                    is_seen = await self.browser.present_pick(pick)
                    pick = await self.service.wait(pick.id, 0)
                if is_seen or pick.status != "pending":
                    return await self._wait(pick)
        return _unanswered(pick, "in chat" if self.in_chat else "unseen")

    async def _wait_for_view(self, pick: PickView) -> PickView:
        """Return the pick once it is closed or a view has read it, or when that is overdue."""
        with suppress(TimeoutError, Unreachable):
            async with asyncio.timeout_at(self.began + _VIEW_SECONDS):
                while pick.status == "pending" and not self.open_picks.is_shown(pick.id):
                    pick = await self.service.wait(pick.id, _POLL_SECONDS)
        return pick

    async def _present_outside_chat(self, pick: PickView) -> list[ContentBlock]:
        """Open the browser and return the link, if a host declares MCP Apps but draws none."""
        self.open_picks.mark_shown(pick.id)
        await self.say(f"Please answer at {pick.url}")
        if self.browser:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.began + _CALL_SECONDS):
                    await self.browser.present_pick(pick)
        return _unanswered(pick, "not drawn")

    async def _find(self, pick_id: str) -> PickView:
        """Return a pick as it stands, and keep trying if the server is restarting."""
        reason = "picledger did not answer in time"
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self.began + _CALL_SECONDS):
                while True:
                    try:
                        return await self.service.wait(pick_id, 0)
                    except Unreachable as error:
                        reason = str(error)
                        await asyncio.sleep(_POLL_SECONDS)
        raise Unreachable(f"{reason}. The question stays open; call wait_for_choice again.")

    async def _wait(self, pick: PickView, seconds: float | None = None) -> list[ContentBlock]:
        """Wait until `seconds` after the call began. A stopped call leaves the pick open."""
        deadline = self.began + (seconds or WAIT_SECONDS)
        with self.open_picks.awaiting(pick.id):
            if pick.status == "pending":
                await self.say(_waiting(pick))
                pick = await self._poll(pick, deadline)
            if pick.status == "pending":
                return _unanswered(pick, "pending in chat" if self.in_chat else "pending")
            if pick.status != "answered":
                self.open_picks.mark_delivered(pick.id)
                return _unanswered(pick, pick.status)
            soon = asyncio.get_running_loop().time() + _CALL_SECONDS
            images_by = min(soon, deadline + _CALL_SECONDS - WAIT_SECONDS)
            blocks = await results.answer_blocks(self.service, pick, images_by)
            # Marking fails if the call was stopped meanwhile, and the view then tells the model.
            with suppress(Failure, StoreError, TimeoutError):
                async with asyncio.timeout(results.BOOKKEEPING_SECONDS):
                    await self.service.mark_read([pick.id])
                self.open_picks.mark_delivered(pick.id)
            return blocks

    async def _poll(self, pick: PickView, deadline: float) -> PickView:
        """Return the pick once it is closed, or at the deadline. It waits through a restart."""
        now = asyncio.get_running_loop().time
        heard_at = now()
        while (left := min(deadline, heard_at + _OUTAGE_SECONDS) - now()) > 0:
            seconds = min(left, WAIT_SECONDS)
            with suppress(TimeoutError, Unreachable):
                async with asyncio.timeout(seconds + 1):  # a stalled server must not hold the call
                    pick, heard_at = await self.service.wait(pick.id, seconds), now()
            if pick.status != "pending" or seconds == left:
                break
        return pick


def image_reference(text: str, field: str) -> str:
    """Return a text that has one of our links, or the one image id in it. Raises `NotFound`."""
    if find_link(text):
        return text
    if len(image_ids := set(IMAGE_ID.findall(text.lower()))) == 1:
        return str(image_ids.pop())
    reason = "give one image's id, which is 64 hex digits, or its picledger link; not a path"
    raise NotFound(reason, field=field)


def _waiting(pick: PickView) -> str:
    return f"Waiting for your answer at {pick.url}"


def _unanswered(pick: PickView, note: str) -> list[ContentBlock]:
    whole = f"{_NOTES[note]} {pick.note or ''}".strip()
    return json_blocks(id=pick.id, status=pick.status, url=pick.url, note=whole)


def _still_storing(storing: Storing) -> list[ContentBlock]:
    return json_blocks(id=storing.provisional_id, status="pending", note=_NOTES["storing"])


def _only(items: object, *fields: str) -> list[dict[str, object]]:
    return [{key: one[key] for key in fields if key in one} for one in msgspec.to_builtins(items)]
