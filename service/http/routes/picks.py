"""The JSON routes for picks."""

from collections.abc import Callable
from typing import Annotated, Any

from litestar import delete, get, post
from litestar.params import JSONBody, QueryParameter

from picledger import limits
from picledger.caller import Caller
from picledger.http import asgi, auth, forms
from picledger.http.auth import CallerDep, Id, RuntimeDep
from picledger.http.request import REFUSAL_IF_LARGE, AppRequest, Connection
from picledger.picks.operations import Picks, already_closed
from picledger.schemas.picks import AnswerRequest, PickRequest, PickView

Wait = Annotated[
    float, QueryParameter(ge=0, description=f"Seconds, capped at {limits.WAIT_SECONDS}.")
]


def _visitor(connection: Connection) -> Caller:
    return Caller(None, auth.caller_of(connection).links)


def _answer_options(caller_of: Callable[[Connection], Caller]) -> dict[str, Any]:
    async def find_pick_first(connection: Connection, _: object) -> None:
        """Only a pending pick takes a large body. A small one may repeat the winning answer."""
        picks: Picks = connection.app.state.runtime.picks
        pick = await picks.get(caller_of(connection), connection.path_params["id"])
        if pick.status != "pending":
            connection.state[REFUSAL_IF_LARGE] = already_closed(pick.status)

    return {
        "status_code": 200,
        "guards": [find_pick_first],
        "request_max_body_size": limits.ANSWER_BYTES,
        "opt": {"json_bytes": limits.ANSWER_JSON_BYTES},
    }


@post("/picks", opt={forms.TAKES_FILES: True})
async def create_pick(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, data: JSONBody[PickRequest]
) -> PickView:
    """Ask a person questions whose options may be images. They answer at url."""
    return await request.while_connected(runtime.picks.create(caller, data, request.image_body))


@get("/picks/{id:str}")
async def get_pick(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, pick_id: Id, wait: Wait = 0
) -> PickView:
    """Get a pick. With wait, this returns as soon as the pick closes."""
    seconds = min(wait, limits.WAIT_SECONDS)
    return await request.while_connected(runtime.picks.get(caller, pick_id, seconds))


@post("/picks/{id:str}/answer", **_answer_options(auth.caller_of))
async def answer_pick(
    runtime: RuntimeDep,
    caller: CallerDep,
    request: AppRequest,
    pick_id: Id,
    data: JSONBody[AnswerRequest],
) -> PickView:
    """Answer a pick. The first answer wins; the same again is fine, and another is a 409."""
    answering = runtime.picks.answer(caller, pick_id, data, request.image_body)
    return await request.while_connected(answering, asgi.ANSWER_GRACE_SECONDS)


@delete("/picks/{id:str}", status_code=200)
async def cancel_pick(runtime: RuntimeDep, caller: CallerDep, pick_id: Id) -> PickView:
    """Withdraw a pending pick."""
    return await runtime.picks.cancel(caller, pick_id)


@post("/picks/{id:str}/touch", status_code=204)
async def touch_pick(runtime: RuntimeDep, caller: CallerDep, pick_id: Id) -> None:
    """Say that a person is working on a pick, which puts off its notification."""
    await runtime.picks.touch(caller, pick_id)


@post("/ask/{id:str}/touch", status_code=204)
async def touch_as_person(runtime: RuntimeDep, request: AppRequest, pick_id: Id) -> None:
    """Say that you are working on a pick, with its link as the only credential."""
    await runtime.picks.touch(_visitor(request), pick_id)


@post("/ask/{id:str}/answer", **_answer_options(_visitor))
async def answer_as_person(
    runtime: RuntimeDep, request: AppRequest, pick_id: Id, data: JSONBody[AnswerRequest]
) -> PickView:
    """Answer a pick, with its link as the only credential."""
    answering = runtime.picks.answer(_visitor(request), pick_id, data, request.image_body)
    return await request.while_connected(answering, asgi.ANSWER_GRACE_SECONDS)


@post("/ask/{id:str}/cancel", status_code=200)
async def cancel_as_person(runtime: RuntimeDep, request: AppRequest, pick_id: Id) -> PickView:
    """Decline to answer, with the pick's link as the only credential."""
    return await runtime.picks.cancel(_visitor(request), pick_id)


ROUTES = [create_pick, get_pick, answer_pick, cancel_pick, touch_pick]
PUBLIC_ROUTES = [answer_as_person, cancel_as_person, touch_as_person]
