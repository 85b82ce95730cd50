"""The JSON routes for picks."""

from typing import Annotated

from litestar import delete, get, post
from litestar.params import JSONBody, QueryParameter

from service import limits
from service.caller import Caller
from service.http.auth import CallerDep, Id, RuntimeDep
from service.http.request import AppRequest
from service.schemas.picks import AnswerRequest, PickRequest, PickView

Wait = Annotated[
    float, QueryParameter(ge=0, description=f"Seconds, capped at {limits.WAIT_SECONDS}.")
]


@post("/picks")
async def create_pick(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, data: JSONBody[PickRequest]
) -> PickView:
    """Ask a person questions whose options may be images. They answer at url."""
    return await runtime.picks.create(caller, data, request.release_body)


@get("/picks/{id:str}")
async def get_pick(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, pick_id: Id, wait: Wait = 0
) -> PickView:
    """A pick. With wait, it returns as soon as the pick closes."""
    seconds = min(wait, limits.WAIT_SECONDS)
    return await request.while_connected(runtime.picks.get(caller, pick_id, seconds))


@post("/picks/{id:str}/answer", status_code=200, request_max_body_size=limits.ANSWER_BYTES)
async def answer_pick(
    runtime: RuntimeDep, caller: CallerDep, pick_id: Id, data: JSONBody[AnswerRequest]
) -> PickView:
    """Answer a pick. The first answer wins; the same again is fine, and another is a 409."""
    return await runtime.picks.answer(caller, pick_id, data)


@delete("/picks/{id:str}", status_code=200)
async def cancel_pick(runtime: RuntimeDep, caller: CallerDep, pick_id: Id) -> PickView:
    """Withdraw a pending pick."""
    return await runtime.picks.cancel(caller, pick_id)


@post("/ask/{id:str}/answer", status_code=200, request_max_body_size=limits.ANSWER_BYTES)
async def answer_as_person(
    runtime: RuntimeDep, caller: CallerDep, pick_id: Id, data: JSONBody[AnswerRequest]
) -> PickView:
    """Answer a pick, with its link as the only credential."""
    return await runtime.picks.answer(Caller(None, caller.links), pick_id, data)


@post("/ask/{id:str}/cancel", status_code=200)
async def cancel_as_person(runtime: RuntimeDep, caller: CallerDep, pick_id: Id) -> PickView:
    """Decline to answer, with the pick's link as the only credential."""
    return await runtime.picks.cancel(Caller(None, caller.links), pick_id)


ROUTES = [create_pick, get_pick, answer_pick, cancel_pick]
PUBLIC_ROUTES = [answer_as_person, cancel_as_person]
