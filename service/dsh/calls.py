"""What the bridge runs `picledger dsh call` for: JSON in, JSON out."""

from service.client.api import Client
from service.config.settings import Settings
from service.dsh import received
from service.errors import Failure, explain
from service.schemas import parsing
from service.schemas.picks import PickRequest
from service.schemas.shows import ShowRequest
from storage.errors import StoreError

NAMES = ("connect", "show", "ask", "save")


async def call(settings: Settings, name: str, body: bytes) -> object:
    """`{"result": ...}`, or `{"error": ...}` for the model. All but `save` start the service."""
    client = Client(settings)
    try:
        if name == "show":
            return {"result": await client.show(parsing.decode(body, ShowRequest))}
        if name == "ask":
            return {"result": await client.ask(parsing.decode(body, PickRequest))}
        if name == "save":
            return {"result": {"saved": received.save(parsing.decode(body, received.SaveRequest))}}
        return {"result": {"url": await client.address(), "token": client.token()}}
    except (Failure, StoreError) as error:
        return {"error": explain(error)}
