"""The JSON routes for picks. A docstring here is the route's OpenAPI description."""

from typing import Annotated

from litestar import delete, get, post
from litestar.params import QueryParameter

from service import limits
from service.http.request import AppRequest
from service.http.routes.shows import Id
from service.schemas.picks import AnswerRequest, PickRequest, PickView

Wait = Annotated[
    float, QueryParameter(ge=0, description=f"Seconds; {limits.WAIT_SECONDS} at most count.")
]


@post("/picks", opt={"body": PickRequest})
async def create_pick(request: AppRequest) -> PickView:
    """Ask a person questions whose options may be images. They answer at url."""
    links = request.links
    async with request.parsed(PickRequest) as pick:
        return await request.runtime.picks.create(pick, links)


@get("/picks/{id:str}")
async def get_pick(request: AppRequest, pick_id: Id, wait: Wait = 0) -> PickView:
    """A pick. With wait, it returns as soon as the pick closes."""
    seconds = min(wait, limits.WAIT_SECONDS)
    return await request.while_connected(request.runtime.picks.get(pick_id, request.links, seconds))


@post("/picks/{id:str}/answer", status_code=200, opt={"body": AnswerRequest})
async def answer_pick(request: AppRequest, pick_id: Id) -> PickView:
    """Answer a pick. The first answer wins; the same again is fine, and another is a 409."""
    return await _answer(request, pick_id)


@delete("/picks/{id:str}", status_code=200)
async def cancel_pick(request: AppRequest, pick_id: Id) -> PickView:
    """Withdraw a pending pick."""
    return await request.runtime.picks.cancel(pick_id, request.links)


@post("/ask/{id:str}/answer", status_code=200, opt={"body": AnswerRequest})
async def answer_as_person(request: AppRequest, pick_id: Id) -> PickView:
    """Answer a pick, with its link as the only credential."""
    return await _answer(request, pick_id)


@post("/ask/{id:str}/cancel", status_code=200)
async def cancel_as_person(request: AppRequest, pick_id: Id) -> PickView:
    """Decline to answer, with the pick's link as the only credential."""
    return await request.runtime.picks.cancel(pick_id, request.links)


async def _answer(request: AppRequest, pick_id: str) -> PickView:
    async with request.parsed(AnswerRequest, limits.ANSWER_BYTES) as given:
        return await request.runtime.picks.answer(pick_id, given, request.links)


ROUTES = [create_pick, get_pick, answer_pick, cancel_pick]
PUBLIC_ROUTES = [answer_as_person, cancel_as_person]
