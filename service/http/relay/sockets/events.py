"""The JSON messages of a Responses socket, as far as relaying them depends on it."""

from contextlib import suppress
from typing import TypeVar

import msgspec
from websockets.frames import Opcode

from picledger.concurrency.memory import BodyMemory
from picledger.http.relay.sockets.messages import SocketMessage
from picledger.proxy.formats.openings import ANNOUNCEMENTS
from picledger.proxy.rescue import refusals
from picledger.proxy.rescue.refusals import Refusal
from picledger.schemas import documents

HISTORY_LOST = "previous_response_not_found"

_FAILURES = ("error", "response.failed")
_ENDS = (*_FAILURES, "response.completed", "response.incomplete", "response.cancelled")


class ClientEvent(msgspec.Struct, frozen=True):
    type: str = ""
    stream_id: str | None = None
    previous_response_id: str | None = None
    model: str | None = None
    generate: bool | None = None
    store: bool | None = None


class _Error(msgspec.Struct, frozen=True):
    code: str | int | None = None
    message: str | None = None


class _Response(msgspec.Struct, frozen=True):
    id: str | None = None
    error: _Error | None = None


class ServerEvent(msgspec.Struct, frozen=True):
    type: str = ""
    stream_id: str | None = None
    response: _Response | None = None
    status: int | str | None = None
    status_code: int | None = None
    error: _Error | str | None = None
    code: str | int | None = None
    message: str | None = None

    @property
    def response_id(self) -> str | None:
        return self.response.id if self.response else None

    @property
    def is_failure(self) -> bool:
        return self.type in _FAILURES

    @property
    def is_end(self) -> bool:
        return self.type in _ENDS

    @property
    def is_output(self) -> bool:
        """Whether the provider has taken the request, so that it must not be sent again."""
        is_aside = self.type in ANNOUNCEMENTS or self.type.startswith("response.steer")
        return self.type.startswith("response.") and not is_aside and not self.is_failure

    @property
    def cause(self) -> _Error:
        """The error of a failure, wherever its type of event has it."""
        error = self.error or (self.response and self.response.error)
        return error if isinstance(error, _Error) else _Error(self.code, error or self.message)

    def refusal(self, text: bytes) -> Refusal | None:
        """Return a failure's refusal. One with no status is like an error in an HTTP stream."""
        if self.cause.code == HISTORY_LOST:
            return None
        status = self.status if isinstance(self.status, int) else self.status_code or 200
        body = text if self.type == "error" else documents.dump({"error": self.cause})
        return refusals.classify(status, body)


Event = TypeVar("Event", ClientEvent, ServerEvent)


async def read(kind: type[Event], message: SocketMessage, memory: BodyMemory) -> Event:
    """Read a message's outermost fields. What is not understood is an event with no type."""
    if message.opcode == Opcode.TEXT:
        async with memory.reserve(message.plain):
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(await message.plain.read(), type=kind)
    return kind()


def ask_for_history(request: ClientEvent, why: str) -> bytes:
    """Return the error after which a client sends the whole history."""
    error = {
        "type": "invalid_request_error",
        "code": HISTORY_LOST,
        "message": f"picledger needs the whole input, without previous_response_id: {why}",
        "param": "previous_response_id",
    }
    lane = {} if request.stream_id is None else {"stream_id": request.stream_id}
    return documents.dump({"type": "error", "status": 400, "error": error} | lane)
