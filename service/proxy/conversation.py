"""A request's conversation in a normal form, the same for every wire format.

The form leaves out all that clients change between requests without changing what was said.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from service.once import documents
from service.once.documents import Json, fingerprint
from storage.files import digest

_THINKING = re.compile(r"\A<think>.*?</think>")
_CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_INCIDENTAL = {*_CACHE_MARKERS, "id", "call_id", "tool_call_id", "tool_use_id", "status"}
_TEXT_TYPES = ("text", "input_text", "output_text")


@dataclass
class Reply:
    """All that the assistant said in one go, but for its reasoning."""

    text: str = ""
    calls: list[tuple[str, object]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._words or self.calls)

    def add_call(self, name: str, arguments: object) -> None:
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = documents.load((arguments or "{}").encode())
        self.calls.append((name, arguments))

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._words, self.calls)

    @property
    def _words(self) -> str:
        """Clients join, split and trim the parts of a reply, and drop inline reasoning."""
        return _THINKING.sub("", "".join(self.text.split()))


@dataclass
class InlineImage:
    """An inline image, where it lies in the request."""

    blocks: list[Any]
    index: int
    data_uri: str
    replies_before: int
    prefix_hash: str = ""
    """A hash of its position and of the conversation up to and including its message."""

    def replace(self, text_type: str, text: str) -> None:
        markers = {k: v for k, v in self.blocks[self.index].items() if k in _CACHE_MARKERS}
        self.blocks[self.index] = {"type": text_type, "text": text, **markers}


ImageFinder = Callable[[Json], tuple[str, object] | None]
"""For a block that is an inline image: its data URI, and whatever else shapes how it is seen."""


class Conversation:
    """A format builds it with `add_input`, `reply` and `add_system`, in the request's order."""

    def __init__(self, image_in: ImageFinder, tools: object) -> None:
        self._image_in = image_in
        self._chain = ""
        self._open_reply: Reply | None = None
        self.images: list[InlineImage] = []
        self.replies: list[Reply] = []
        self.tools = [tools]
        self.instructions: list[str] = []
        self.user_texts: list[str] = []
        self.is_held_by_server = False

    def reply(self) -> Reply:
        """The reply to add an assistant's item to. A run of such items is one reply."""
        if self._open_reply is None:
            self._open_reply = Reply()
            self.replies.append(self._open_reply)
        return self._open_reply

    def add_system(self, content: Any) -> None:
        """A system or developer message, which is no part of an occurrence's identity."""
        self.instructions += texts_in(content)

    def add_input(self, kind: str, content: Any) -> None:
        """Anything else that the model is told: a user's message, or a tool's result."""
        if self._open_reply is not None:
            self._chain = fingerprint(self._chain, self._open_reply.fingerprint)
            self._open_reply = None
        if kind == "user":
            self.user_texts += texts_in(content)
        first = len(self.images)
        self._chain = fingerprint(self._chain, kind, self._normal(content))
        for position, inline in enumerate(self.images[first:]):
            inline.prefix_hash = fingerprint(self._chain, position)

    def _normal(self, content: Any) -> list[object]:
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
        normal: list[object] = []
        for index, block in enumerate(blocks):
            if block.get("type") in _TEXT_TYPES:
                normal += filter(None, [block["text"].strip()])
            elif image := self._image_in(block):
                self.images.append(InlineImage(blocks, index, image[0], len(self.replies)))
                normal.append([digest(image[0].encode()), image[1]])
            elif block.get("type") == "tool_result":
                normal.append([self._normal(block.get("content")), bool(block.get("is_error"))])
            else:
                normal.append(essentials(block))
        return normal


def essentials(item: Json) -> Json:
    return {
        key: value for key, value in item.items() if key not in _INCIDENTAL and value is not None
    }


def texts_in(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    else:
        yield from (block["text"] for block in content or [] if block.get("type") in _TEXT_TYPES)


def is_data_uri(url: object) -> bool:
    return isinstance(url, str) and url[:5].lower() == "data:"
