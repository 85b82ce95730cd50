"""The wire formats. Each module says where its images are, what a message's normal form is,
and how a reply ends. What does not fit its format raises, and then goes on unchanged."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from service.once.documents import Json
from service.proxy.conversation import Conversation, Reply
from service.proxy.formats import chat, messages, responses


class ReplyStream(Protocol):
    def feed(self, data: bytes) -> list[Reply] | None:
        """Take one event. Once the stream has ended, returns the replies that ended well."""


class Format(Protocol):
    TEXT_TYPE: str

    def read_request(self, body: Json) -> Conversation: ...

    def read_reply(self, body: Json) -> list[Reply]:
        """The replies that ended well, in an answer that was not streamed."""

    @property
    def StreamReader(self) -> Callable[[], ReplyStream]: ...  # noqa: N802  (a class)


class Route(NamedTuple):
    format: Format
    only_counts: bool = False
    stem: str = ""
    """The path before the route's own end. Azure names the model there."""


_ROUTES = {
    "/chat/completions": Route(chat),
    "/responses": Route(responses),
    "/responses/input_tokens": Route(responses, only_counts=True),
    "/messages": Route(messages),
    "/messages/count_tokens": Route(messages, only_counts=True),
}


def route_for(path: str) -> Route | None:
    for end, route in _ROUTES.items():
        if path.endswith(end):
            return route._replace(stem=path.removesuffix(end))
    return None
