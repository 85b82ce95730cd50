"""Finding the images and the replies in a host's messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from picledger import limits
from picledger.errors import TooLarge
from picledger.links import IMAGE_ID
from picledger.once.placeholder import placeholder
from picledger.schemas.documents import Json

_LARGEST_FACT = 2**40


@dataclass(frozen=True, slots=True)
class ImageBlock:
    """An image in a host's message. Optional fields of the wrong type are ignored."""

    message_id: str | int
    path: str
    block: Json
    replies_before: int
    is_from_tool: bool

    @property
    def attachment_id(self) -> str:
        return str(self.block["attachment"]["attachmentId"])

    @property
    def bytes(self) -> int:
        return self._number("bytes")

    @property
    def image_id(self) -> str | None:
        """Return the id that its placeholder would offer, or None if it has a path or no id."""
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


class Outline(NamedTuple):
    """What image-once needs to know of a host's messages."""

    images: list[ImageBlock]
    """The images that may be replaced, which are in a message with an id and not yet marked."""
    replies: int
    ended: int
    """How many replies there are up to the last one without tool calls."""


def outline(messages: Sequence[Json]) -> Outline:
    """Find the images and count the replies. It raises `TooLarge` if there are too many images."""
    images: list[ImageBlock] = []
    replies = ended = 0
    for message in messages:
        content, role, own_id = message.get("content"), message.get("role"), message.get("id")
        if role == "assistant":
            replies += 1
            has_call = any(block.get("type") == "tool-call" for _, block in _blocks(content))
            ended = ended if has_call else replies
        if type(own_id) not in (str, int) or not _is_a_name(str(own_id)):
            continue
        for path, block in _blocks(content):
            if block.get("type") == "image" and not block.get("offloaded") and _has_id(block):
                is_from_tool = role == "tool" or "." in path
                images.append(ImageBlock(message["id"], path, block, replies, is_from_tool))
            if len(images) > limits.CONVERSATION_IMAGES:
                raise TooLarge(f"hold over {limits.CONVERSATION_IMAGES:,} images", field="messages")
    return Outline(images, replies, ended)


def _blocks(content: Any, prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Yield each block with its path, such as "3.1" for one inside a tool's result."""
    for position, block in enumerate(content if isinstance(content, list) else []):
        if isinstance(block, dict):
            yield f"{prefix}{position}", block
            if block.get("type") == "tool-result":
                yield from _blocks(block.get("content"), f"{prefix}{position}.")


def _is_a_name(message_id: str) -> bool:
    """Return whether a message's id is short enough for the answer to repeat it for each image."""
    return 0 < len(message_id) <= limits.NAME_CHARACTERS


def _has_id(block: Json) -> bool:
    attachment = block.get("attachment")
    attachment_id = attachment.get("attachmentId") if isinstance(attachment, dict) else None
    return isinstance(attachment_id, str) and attachment_id != ""
