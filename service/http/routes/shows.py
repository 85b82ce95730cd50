"""The JSON routes for shows and sessions."""

from urllib.parse import unquote

from litestar import delete, get, post
from litestar.params import JSONBody

from picledger.admin import pruning
from picledger.http import forms, openapi
from picledger.http.auth import CallerDep, Id, RuntimeDep
from picledger.http.request import AppRequest
from picledger.schemas.admin import Totals
from picledger.schemas.shows import ShowRequest, ShowView


@post(
    "/shows",
    opt={forms.TAKES_FILES: True, forms.PLAIN_FIELDS: forms.SHOW_FIELDS},
    operation_class=openapi.TakesShowForm,
)
async def create_show(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, data: JSONBody[ShowRequest]
) -> ShowView:
    """Store 1 to 50 images, all or none, and get markdown that shows them."""
    return await request.while_connected(runtime.shows.create(caller, data, request.image_body))


@get("/shows/{id:str}")
async def get_show(runtime: RuntimeDep, caller: CallerDep, show_id: Id) -> ShowView:
    """Get a show, with links made for this request."""
    return await runtime.shows.get(caller, show_id)


@delete("/shows/{id:str}")
async def delete_show(runtime: RuntimeDep, caller: CallerDep, show_id: Id) -> None:
    """Delete a show. Its links stop working at once."""
    await runtime.shows.delete(caller, show_id)


@delete("/sessions/{id:path}", status_code=200)
async def delete_session(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, session_id: Id
) -> Totals:
    """Remove all that a session of yours holds, except pinned shows and pending picks."""
    # The router tidies the slashes in `session_id`, but an id may hold any.
    exact = unquote(request.scope["raw_path"]).partition("/sessions/")[2]
    return await runtime.jobs.run(
        caller.name,
        pruning.remove_session,
        caller,
        runtime.store,
        exact,
        runtime.jobs.until_stopped,
    )


ROUTES = [create_show, get_show, delete_show, delete_session]
