"""The tools that only the view calls. Its frame can load nothing, so these are its whole API."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import pybase64
from mcp.types import ContentBlock
from msgspec import Meta

from picledger.errors import Failure, NotFound, Problem, as_problem
from picledger.links import SECRET_ID
from picledger.mcp.open_picks import OpenPicks
from picledger.mcp.results import json_blocks
from picledger.mcp.service import FilePart, Service
from picledger.schemas.base import ApiRequest
from picledger.schemas.inbox import SendRequest
from picledger.schemas.picks import AnswerRequest, PickView
from picledger.schemas.tools import Tool
from picledger.storage.errors import StoreError

# One host caps a result near 150,000 characters, and this is 128,000 as base64.
_PIECE_BYTES = 96_000


class ViewReadArguments(ApiRequest, frozen=True):
    kind: Literal["show", "pick", "thumb", "full", "touch"]
    """A touch reads nothing, but is sent as a read because a host may confirm any other call."""
    id: str
    offset: Annotated[int, Meta(ge=0)] = 0


class AnswerArguments(ApiRequest, frozen=True):
    id: str
    answer: AnswerRequest


class CancelArguments(ApiRequest, frozen=True):
    id: str


class SendArguments(ApiRequest, frozen=True):
    item: SendRequest


READ = Tool("view_read", ViewReadArguments, "For the view: a piece of a show, a pick or an image.")
ANSWER = Tool("view_answer", AnswerArguments, "For the view: the person's answer to a pick.")
CANCEL = Tool("view_cancel", CancelArguments, "For the view: the person declines to answer.")
SEND = Tool("view_send", SendArguments, "For the view: the person sends an item to the inbox.")
ALL = (READ, ANSWER, CANCEL, SEND)


@dataclass(frozen=True)
class ViewTools:
    """Runs the view's tools.

    The result of an answer says whether a waiting call has delivered it to the model. If none has,
    the view tells the model itself.
    """

    service: Service
    open_picks: OpenPicks

    async def view_read(self, arguments: ViewReadArguments) -> list[ContentBlock]:
        if arguments.kind == "touch":
            await self.service.touch(_checked(arguments.id))
            return json_blocks()
        kind, start, stop = arguments.kind, arguments.offset, arguments.offset + _PIECE_BYTES
        if kind in ("thumb", "full"):
            part = await self.service.read_part(arguments.id, kind == "thumb", start, stop)
        else:
            read = self.service.get_show if kind == "show" else self._get_pick
            whole = msgspec.json.encode(await read(_checked(arguments.id)))
            part = FilePart(whole[start:stop], "application/json", len(whole))
        data = pybase64.b64encode_as_string(part.data)
        return json_blocks(data=data, mediaType=part.media_type, size=part.size, piece=_PIECE_BYTES)

    async def view_answer(self, arguments: AnswerArguments) -> list[ContentBlock]:
        await self.service.answer(_checked(arguments.id), arguments.answer)
        return json_blocks(delivered=await self.open_picks.was_delivered(arguments.id))

    async def view_cancel(self, arguments: CancelArguments) -> list[ContentBlock]:
        await self.service.cancel(_checked(arguments.id))
        return json_blocks(delivered=await self.open_picks.was_delivered(arguments.id))

    async def view_send(self, arguments: SendArguments) -> list[ContentBlock]:
        return json_blocks(id=(await self.service.send(arguments.item)).id)

    async def _get_pick(self, pick_id: str) -> PickView:
        if storing := self.open_picks.storing(pick_id):
            pick_id = (await asyncio.shield(storing.task)).id
        pick = await self.service.wait(pick_id, 0)
        self.open_picks.mark_shown(pick.id)
        return pick


def explain(error: Failure | StoreError) -> str:
    """Return an expected error as JSON, for the view's script."""
    if isinstance(error, Problem | StoreError):
        problem = as_problem(error)
        details = {"code": problem.code, "field": problem.field, "reason": problem.reason}
        return msgspec.json.encode(details).decode()
    return msgspec.json.encode({"reason": str(error)}).decode()


def _checked(secret_id: str) -> str:
    if not SECRET_ID.fullmatch(secret_id):
        raise NotFound("there is no such show or pick", field="id")
    return secret_id
