"""What a wire format provides, and which paths speak which."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from picledger.proxy.conversation import Conversation, Hasher, ModelAnswer
from picledger.proxy.formats import chat, gemini, messages, ollama, responses
from picledger.schemas.documents import Json


class EventConsumer(Protocol):
    """Puts a streamed answer together from its events."""

    def feed(self, data: bytes) -> ModelAnswer | None:
        """Take one event, and return the answer if this event ends it."""

    def end(self) -> ModelAnswer:
        """Return the answer of a stream that closed before any event had ended it."""


class WireFormat(Protocol):
    """What each format's module provides. Malformed input may raise any exception."""

    HISTORY: str
    """The request's field that holds the messages."""
    IMAGE_MARKERS: Sequence[bytes]
    """The JSON of a request with an inline image holds one of these. Others are only skimmed."""

    def read_request(self, body: Json, hasher: Hasher = ...) -> Conversation:
        """Read a request into a conversation, whose functions edit `body` in place."""

    def read_answer(self, body: Any) -> ModelAnswer:
        """Read an answer that was not streamed."""

    @property
    def StreamReader(self) -> Callable[[], EventConsumer]: ...  # noqa: N802  (a class)

    def error_body(self, message: str, status: int) -> Json:
        """Return the body of our own 502 or 503, in the form that this API's clients can show."""


class ApiRoute(NamedTuple):
    """What a request's path says about it."""

    format: WireFormat
    only_counts: bool
    """Whether the route only counts tokens, so that nothing is recorded."""
    stem: str
    """The path before the route's own end. Azure and Gemini name the model there."""
    model: str
    """The model in the path, which counts if the body names none."""
    is_compaction: bool = False
    """Whether the answer hands the client's messages back, with our notes in place of images."""
    reader: Callable[[Json, Hasher], Conversation] | None = None
    """On a socket, this reads a request as the continuation of what the provider holds."""

    def read_request(self, body: Json, hasher: Hasher) -> Conversation:
        return (self.reader or self.format.read_request)(body, hasher)


# Other publishers' models on Vertex have the same endings, and speak other formats.
_VERTEX = r"(?<=/publishers/anthropic/models)"
# Each entry has the end of a path, its format, and whether it only counts tokens.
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
    """Return the route of a path, or None if the proxy does not know its API."""
    for end, form, only_counts in _ROUTES:
        if found := re.search(rf"{end}\Z", path):
            stem = path[: found.start()]
            model = found.groupdict().get("model") or stem.rpartition("/")[2]
            return ApiRoute(form, only_counts, stem, model, path.endswith("/responses/compact"))
    return None
