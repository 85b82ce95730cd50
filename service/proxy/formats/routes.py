"""What a wire format provides, and which paths speak which."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from picledger.proxy.conversation import Conversation, Hasher, ModelAnswer
from picledger.proxy.formats import chat, gemini, messages, ollama, responses
from picledger.schemas.documents import Json


class EventConsumer(Protocol):
    def feed(self, data: bytes) -> ModelAnswer | None:
        """Take one event. Returns the answer if this event ends it."""

    def end(self) -> ModelAnswer:
        """The answer, for a stream that closed without such an event."""


class WireFormat(Protocol):
    """What each format's module provides. Malformed input may raise any exception."""

    HISTORY: str
    """The request's field that holds the messages."""
    IMAGE_MARKERS: Sequence[bytes]
    """The JSON of a request with an inline image holds one of these. Others are only skimmed."""

    def read_request(self, body: Json, hasher: Hasher = ...) -> Conversation: ...

    def read_answer(self, body: Any) -> ModelAnswer:
        """Read an answer that was not streamed."""

    @property
    def StreamReader(self) -> Callable[[], EventConsumer]: ...  # noqa: N802  (a class)

    def error_body(self, message: str, status: int) -> Json:
        """Return the body of our own 502 or 503, in the form that this API's clients can show."""


class ApiRoute(NamedTuple):
    format: WireFormat
    only_counts: bool
    stem: str
    """The path before the route's own end. Azure and Gemini name the model there."""
    model: str
    """The model, for a request whose body names none."""
    is_compaction: bool = False
    """The answer hands the client's messages back, with any notes in place of their images."""
    reader: Callable[[Json, Hasher], Conversation] | None = None
    """On a socket, this reads a request as the continuation of what the provider holds."""

    def read_request(self, body: Json, hasher: Hasher) -> Conversation:
        return (self.reader or self.format.read_request)(body, hasher)


# Other publishers' models on Vertex have the same endings, and speak other formats.
_VERTEX = r"(?<=/publishers/anthropic/models)"
# The end of a path, its format, and whether it only counts tokens.
_ROUTES: list[tuple[str, WireFormat, bool]] = [
    (r"/chat/completions", chat, False),
    (r"/responses(/compact)?", responses, False),
    (r"/responses/input_tokens", responses, True),
    (r"/messages", messages, False),
    (r"/messages/count_tokens", messages, True),
    (rf"{_VERTEX}/count-tokens:rawPredict", messages, True),
    (rf"{_VERTEX}/(?P<model>[^/]+):(rawPredict|streamRawPredict)", messages, False),
    (r":(generateContent|streamGenerateContent)", gemini, False),
    (r":countTokens", gemini, True),
    (r"/api/chat", ollama, False),
]


def route_for(path: str) -> ApiRoute | None:
    for end, form, only_counts in _ROUTES:
        if found := re.search(rf"{end}\Z", path):
            stem = path[: found.start()]
            model = found.groupdict().get("model") or stem.rpartition("/")[2]
            return ApiRoute(form, only_counts, stem, model, path.endswith("/responses/compact"))
    return None
