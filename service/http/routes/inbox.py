"""The JSON routes for the inbox."""

from typing import Annotated

from litestar import get, post
from litestar.params import JSONBody, QueryParameter

from picledger import limits
from picledger.http import asgi, forms, openapi
from picledger.http.auth import CallerDep, Id, RuntimeDep
from picledger.http.request import AppRequest
from picledger.schemas.inbox import InboxItem, ItemIds, RecentSessions, SendRequest, ShownBy, Unread

Session = Annotated[str | None, QueryParameter(name="sessionId", max_length=limits.NAME_CHARACTERS)]


@post(
    "/inbox",
    opt={forms.TAKES_FILES: True, forms.PLAIN_FIELDS: forms.ITEM_FIELDS},
    operation_class=openapi.TakesItemForm,
)
async def send_item(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, data: JSONBody[SendRequest]
) -> InboxItem:
    """Send images, marks and a note to your agents. A repeated request is sent only once."""
    sending = runtime.inbox.send(caller, data, request.image_body)
    return await request.while_connected(sending, asgi.ANSWER_GRACE_SECONDS)


@get("/inbox/unread")
async def get_unread(runtime: RuntimeDep, caller: CallerDep, session_id: Session = None) -> Unread:
    """List the ids of what waits for one of your sessions, or for any of them."""
    return await runtime.inbox.unread(caller, session_id or None)


@post("/inbox/read", status_code=200)
async def mark_read(runtime: RuntimeDep, caller: CallerDep, data: JSONBody[ItemIds]) -> ItemIds:
    """Mark items or answers as read, and get those that no other call had taken."""
    return ItemIds(await runtime.inbox.mark_read(caller, data.ids))


@get("/inbox/sessions")
async def list_sessions(runtime: RuntimeDep, caller: CallerDep) -> RecentSessions:
    """List your sessions that last showed or asked something, the latest first."""
    return await runtime.inbox.sessions(caller)


@get("/inbox/shows/{id:str}")
async def get_shown_by(runtime: RuntimeDep, caller: CallerDep, show_id: Id) -> ShownBy:
    """Get the session that receives the marks on a show of your own."""
    return await runtime.inbox.shown_by(caller, show_id)


@get("/inbox/{id:str}")
async def get_item(runtime: RuntimeDep, caller: CallerDep, item_id: Id) -> InboxItem:
    """Get an item of yours. This does not mark it as read."""
    return await runtime.inbox.get(caller, item_id)


ROUTES = [send_item, get_unread, mark_read, list_sessions, get_shown_by, get_item]
