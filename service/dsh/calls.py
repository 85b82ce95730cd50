"""What the bridge runs `picledger dsh call` for: JSON in, JSON out."""

from service.client.api import Client
from service.config.settings import Settings
from service.errors import Failure, explain
from service.schemas import parsing
from service.schemas.picks import PickRequest
from service.schemas.shows import ShowRequest
from storage.errors import StoreError

NAMES = ("connect", "show", "ask")


async def call(settings: Settings, name: str, body: bytes) -> object:
    """`{"result": ...}`, or `{"error": ...}` in words for the model. It starts the service."""
    client = Client(settings)
    try:
        if name == "show":
            return {"result": await client.show(parsing.decode(body, ShowRequest))}
        if name == "ask":
            return {"result": await client.ask(parsing.decode(body, PickRequest))}
        return {"result": {"url": await client.address(), "token": client.token()}}
    except (Failure, StoreError) as error:
        return {"error": explain(error)}
