"""Messages whose content is a list of typed blocks, as in OpenAI's and Anthropic's APIs."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

import pybase64

from picledger.once import placeholder
from picledger.proxy.conversation import (
    Conversation,
    InlineImage,
    LinkOrDocument,
    Replacement,
    is_data_uri,
    label_of,
)
from picledger.schemas.documents import Json

_CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_INCIDENTAL = {*_CACHE_MARKERS, "id", "call_id", "tool_call_id", "tool_use_id", "status"}
_TEXT_TYPES = ("text", "input_text", "output_text")
_PDF = "application/pdf"
# Readers look for a PDF's header in its first 1,024 bytes.
_PDF_HEAD_CHARACTERS = 1500

Found = tuple[InlineImage, object] | LinkOrDocument | None
"""What a block holds, if it can be edited. An image comes with any option such as `detail`."""
ImageFinder = Callable[[list[Json], int], Found]
"""A format's function that examines the block at an index of a list."""


def add_input(
    conversation: Conversation, kind: str, content: Any, image_at: ImageFinder, *, is_tool: bool
) -> None:
    """Add a user's message or a tool's result, whose content is a string or a list of blocks."""
    if kind == "user":
        conversation.user_texts += texts_in(content)
    if isinstance(content, str):
        conversation.add_input(kind, _normal_text(content), is_tool_result=is_tool)
        return
    images: list[InlineImage] = []
    normal = _normal_form(conversation, content, image_at, images, in_tool_result=is_tool)
    is_tool_result = is_tool or any(block.get("type") == "tool_result" for block in content or [])
    conversation.add_input(kind, normal, images, is_tool_result=is_tool_result)


def _normal_text(text: str) -> list[object]:
    return [stripped] if (stripped := text.strip()) else []


def _normal_form(
    conversation: Conversation,
    content: Any,
    image_at: ImageFinder,
    images: list[InlineImage],
    *,
    in_tool_result: bool,
) -> list[object]:
    """Return the content as it is hashed, and add the images in it to `images`."""
    if isinstance(content, str):
        return _normal_text(content)
    normal: list[object] = []
    for index, block in enumerate(content or []):
        if block.get("type") in _TEXT_TYPES:
            normal += _normal_text(block.get("text") or "")
        elif isinstance(found := image_at(content, index), tuple):
            found[0].in_tool_result = in_tool_result
            images.append(found[0])
            normal.append([conversation.identify(found[0]), found[1]])
        elif block.get("type") == "tool_result":
            inner = _normal_form(
                conversation, block.get("content"), image_at, images, in_tool_result=True
            )
            normal.append([inner, bool(block.get("is_error"))])
        else:
            normal.append(essentials(block))
            if found:
                conversation.attach(found, in_tool_result=in_tool_result)
    return normal


def replacer(
    blocks: list[Json], index: int, text_type: str, with_image: Callable[[Replacement], Json]
) -> Callable[[Replacement], None]:
    """Return a function that replaces the block at `index`.

    `with_image` gives the fields that hold a new image. The block's cache marker stays on whatever
    comes last.
    """

    def replace(new: Replacement) -> None:
        note = [{"type": text_type, "text": new.note}] if new.note else []
        if new.base64:
            blocks[index : index + 1] = [*note, blocks[index] | with_image(new)]
        else:
            blocks[index] = note[0] | {
                k: v for k, v in blocks[index].items() if k in _CACHE_MARKERS
            }

    return replace


def link(blocks: list[Json], index: int, text_type: str, url: object) -> LinkOrDocument | None:
    """Return the block as an image that the provider is to download, if it has a URL."""
    replace = replacer(blocks, index, text_type, lambda _: {})
    return LinkOrDocument(replace, url) if url and isinstance(url, str) else None


def false_pdf(
    blocks: list[Json], index: int, text_type: str, data: object, label: object
) -> LinkOrDocument | None:
    """Return the block as a document, if its label or file name says PDF and its `data` is none."""
    is_false = isinstance(data, str) and is_false_pdf(data, str(label))
    return LinkOrDocument(replacer(blocks, index, text_type, lambda _: {})) if is_false else None


def is_false_pdf(data: str, label: str) -> bool:
    """Return whether a media type or file name says PDF, and the base64 has no PDF's header."""
    head = data[:_PDF_HEAD_CHARACTERS]
    if is_data_uri(head):
        label, head = label_of(head), head.partition(",")[2]
    if label.lower() != _PDF and not label.lower().endswith(".pdf"):
        return False
    digits = re.sub(r"\s|=", "", head)
    with suppress(ValueError):
        return b"%PDF-" not in pybase64.b64decode(digits[: len(digits) // 4 * 4], altchars="-_")
    return True


def take_images(contents: Iterable[object], image_type: str, text_type: str) -> list[Json]:
    """Put notes in place of the images in tools' results, and return blocks for the user's turn."""
    taken: list[Json] = []
    for blocks in (content for content in contents if isinstance(content, list)):
        for index, block in enumerate(blocks):
            if block.get("type") == image_type:
                blocks[index] = {"type": text_type, "text": placeholder.MOVED_AWAY}
                taken += [{"type": text_type, "text": placeholder.MOVED_HERE}, block]
    return taken


def insert_after_results(
    history: list[Json], is_result: Callable[[Json], bool], take: Callable[[list[Json]], Json]
) -> None:
    """Follow each run of tools' results with a user's message, if `take` finds content for one."""
    edited: list[Json] = []
    for are_results, run in groupby(history, is_result):
        edited += (items := [*run])
        if are_results and all((message := take(items)).values()):
            edited.append({"role": "user", **message})
    history[:] = edited


def join_texts(message: Json) -> None:
    """Make content that is all text a string, which is all that some providers take."""
    blocks = message.get("content")
    if isinstance(blocks, list) and all(block.get("type") in _TEXT_TYPES for block in blocks):
        message["content"] = "\n".join(texts_in(blocks))


def is_thinking(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")


def data_uri(image: Replacement) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def essentials(item: Json) -> Json:
    """Return an item without the ids, markers and nulls that clients change between requests."""
    return {
        key: value for key, value in item.items() if key not in _INCIDENTAL and value is not None
    }


def texts_in(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block.get("text") or "" for block in content or [] if block.get("type") in _TEXT_TYPES]
