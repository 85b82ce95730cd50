"""What the bridge runs `picledger dsh call` for: JSON in, JSON out."""

from service.client.api import Client
from service.errors import Failure, explain
from service.settings import Settings
from service.shapes import wire
from service.shapes.picks import PickRequest
from service.shapes.shows import ShowRequest
from storage.errors import StoreError

NAMES = ("connect", "show", "ask")


async def call(settings: Settings, name: str, body: bytes) -> object:
    """`{"result": ...}`, or `{"error": ...}` in words for the model. It starts the service."""
    client = Client(settings)
    try:
        if name == "show":
            return {"result": await client.show(wire.decode(body, ShowRequest))}
        if name == "ask":
            return {"result": await client.ask(wire.decode(body, PickRequest))}
        return {"result": {"url": await client.address(), "token": client.token()}}
    except (Failure, StoreError) as error:
        return {"error": explain(error)}
