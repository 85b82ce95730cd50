"""Finding the images and the replies in a host's messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from service.links import IMAGE_ID
from service.once.documents import Json
from service.once.placeholder import placeholder

_LARGEST_FACT = 2**40


@dataclass(frozen=True, slots=True)
class ImageBlock:
    """Whatever its attachment says beyond the id is optional, and ignored if ill-typed."""

    message_index: int
    message_id: str | int
    path: str
    block: Json

    @property
    def attachment_id(self) -> str:
        return str(self.block["attachment"]["attachmentId"])

    @property
    def bytes(self) -> int:
        return self._number("bytes")

    @property
    def image_id(self) -> str | None:
        """The stored image that its placeholder would offer. A host's own path comes first."""
        bare = self.attachment_id.removeprefix("sha256:")
        return bare if IMAGE_ID.fullmatch(bare) and not self._text("path") else None

    def placeholder(self, *, is_stored: bool) -> str:
        size = (self._number("width"), self._number("height"))
        arguments = {"id": self.image_id} if is_stored and self.image_id else None
        if path := self._text("path"):
            arguments = {"file_path": path}
        return placeholder(
            self.attachment_id, self._text("name"), size if all(size) else None, arguments
        )

    def _text(self, name: str) -> str | None:
        value = self.block["attachment"].get(name)
        return value if isinstance(value, str) else None

    def _number(self, name: str) -> int:
        value = self.block["attachment"].get(name)
        return value if isinstance(value, int) and 0 < value < _LARGEST_FACT else 0


def image_blocks(messages: Sequence[Json]) -> list[ImageBlock]:
    """Those that image-once may touch: in a message with an id, and not yet marked."""
    return [
        ImageBlock(index, message["id"], path, block)
        for index, message in enumerate(messages)
        if type(message.get("id")) in (str, int) and message["id"] != ""
        for path, block in _blocks(message.get("content"))
        if block.get("type") == "image" and not block.get("offloaded") and _has_id(block)
    ]


def last_replies(messages: Sequence[Json]) -> tuple[int, int]:
    """The index of the last assistant message, and of the last without tool calls; or -1."""
    replied = ended = -1
    for index, message in enumerate(messages):
        if message.get("role") == "assistant":
            replied = index
            if all(
                block.get("type") != "tool-call" for _, block in _blocks(message.get("content"))
            ):
                ended = index
    return replied, ended


def _blocks(content: Any, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for position, block in enumerate(content if isinstance(content, list) else []):
        if isinstance(block, dict):
            yield f"{prefix}{position}", block
            if block.get("type") == "tool-result":
                yield from _blocks(block.get("content"), f"{prefix}{position}.")


def _has_id(block: Json) -> bool:
    attachment = block.get("attachment")
    attachment_id = attachment.get("attachmentId") if isinstance(attachment, dict) else None
    return isinstance(attachment_id, str) and attachment_id != ""
