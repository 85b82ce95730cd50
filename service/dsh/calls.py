"""The plugin runs these calls through `picledger dsh call`. Each takes and returns JSON."""

from typing import TypeVar

from picledger.client.api import Client
from picledger.config.settings import Settings
from picledger.dsh import received
from picledger.errors import Failure, explain
from picledger.schemas import arguments, parsing
from picledger.schemas.inbox import item_id_in
from picledger.schemas.picks import PickRequest
from picledger.schemas.shows import ShowRequest
from picledger.schemas.tools import InboxArguments
from picledger.storage.errors import StoreError

T = TypeVar("T")

NAMES = ("connect", "show", "ask", "save", "inbox")


class _InboxCall(InboxArguments, frozen=True):
    session_id: str | None = None


async def call(settings: Settings, name: str, body: bytes) -> object:
    """Run a call, and return `{"result": ...}`, or `{"error": ...}` for the model.

    Every call but `save` starts the service if it is down.
    """
    client = Client(settings, name="dsh")
    try:
        if name == "show":
            return {"result": await client.show(_read(body, ShowRequest))}
        if name == "ask":
            return {"result": await client.ask(_read(body, PickRequest))}
        if name == "inbox":
            return {"result": await _peek(client, _read(body, _InboxCall))}
        if name == "save":
            return {"result": {"saved": received.save(_read(body, received.SaveRequest))}}
        return {"result": {"url": await client.address(), "token": client.token()}}
    except (Failure, StoreError) as error:
        return {"error": explain(error)}


def _read(body: bytes, schema: type[T]) -> T:
    return arguments.read(parsing.parse(body), schema)


async def _peek(client: Client, call: _InboxCall) -> object:
    """Fetch inbox items. The plugin marks them as read later, once dsh has the images."""
    if call.id:
        return {"items": [await client.get_item(item_id_in(call.id))], "byId": True}
    unread = await client.unread(call.session_id)
    items = await client.get_items(unread.items)
    return {"items": items, "lastRead": unread.last_read, "note": unread.hint}
