"""Building a tool's result, within the size that every client takes."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import pybase64
from mcp.types import ContentBlock, ImageContent, TextContent

from picledger.errors import Failure, quoted
from picledger.images import close_ups
from picledger.images.formats import MODEL_SIDE
from picledger.mcp.service import Service
from picledger.schemas.feedback import Mark, MarkedImage
from picledger.schemas.images import ModelRendition, Region
from picledger.schemas.inbox import SentImage
from picledger.schemas.picks import OptionImage, PickView
from picledger.storage.errors import StoreError

# Claude Desktop refuses a result over 1 MB. The rest is for the message around the blocks.
_RESULT_BYTES = 990_000
_JSON_BYTES = 800_000
# Fewer bytes would not leave a screenshot legible.
_LEAST_IMAGE_BYTES = 80_000
_LABEL_BYTES = 6_000
# A close-up needs bytes by its area, but no fewer than this.
_CLOSE_UP_PIXELS_PER_BYTE, _LEAST_CLOSE_UP_BYTES = 20, 20_000
# A screenshot that is full of text holds about this many pixels in a byte, at our lowest quality.
_TEXT_PIXELS_PER_BYTE = 7
# Clients cut a result at about 25,000 tokens, and an image takes up to 1,600.
_MOST_PICTURES = 14
_NEVER_SHORTENED = ("id", "showId", "url", "status", "note", "path", "region")

BOOKKEEPING_SECONDS = 0.8
"""How long a finished result waits for a question to the inbox."""


class Picture(NamedTuple):
    """An image that a result may include, with the line of text that introduces it."""

    id: str
    label: str
    is_marked: bool = False
    region: str | None = None
    """For a close-up, the part of the original to show, with `marks` drawn on."""
    marks: str | None = None
    half_size_bytes: int = 0
    """A marked copy that gets fewer bytes than this is followed by its `spare_close_ups`."""
    spare_close_ups: tuple["Picture", ...] = ()

    def least_bytes(self) -> int:
        if not self.region:
            return _LEAST_IMAGE_BYTES
        _, _, width, height = Region.parse(self.region)
        area = min(width * height, MODEL_SIDE**2)
        return max(_LEAST_CLOSE_UP_BYTES, area // _CLOSE_UP_PIXELS_PER_BYTE)


def json_blocks(**fields: object) -> list[ContentBlock]:
    """Return the fields that are not None as JSON, with long texts cut if it would be too large."""
    whole = msgspec.to_builtins({key: value for key, value in fields.items() if value is not None})
    text, longest = msgspec.json.encode(whole).decode(), 16_384
    while sent_size(text) > _JSON_BYTES and longest:
        longest //= 4
        note = f"Texts over {longest} characters are cut short, and end in …, to fit the result."
        text = msgspec.json.encode(_shortened(whole, longest) | {"truncated": note}).decode()
    return [TextContent(text=text)]


def image_blocks(label: str, rendition: ModelRendition) -> list[ContentBlock]:
    data = pybase64.b64encode_as_string(rendition.data)
    return [
        TextContent(text=f"{label} {rendition.note}".strip()),
        ImageContent(data=data, mime_type=rendition.media_type),
    ]


async def answer_blocks(service: Service, pick: PickView, deadline: float) -> list[ContentBlock]:
    """Return an answer's JSON, followed by its images."""
    text = json_blocks(**answer_fields(pick))
    return text + await picture_blocks(service, text, pictures_of_answer(pick), deadline)


def answer_fields(pick: PickView) -> dict[str, object]:
    names = ("id", "status", "answers", "chosen", "feedback", "attachments", "note")
    return {name: value for name in names if (value := getattr(pick, name)) is not None}


def pictures_of_answer(pick: PickView) -> list[Picture]:
    offered = {image.id: image for asked in pick.questions for image in asked.images or []}
    pictures = []
    for one in pick.feedback or []:
        label = _label(f"The person's marks on {quoted(one.label)}", one.question, one.marked.id)
        pictures += marked_pictures(label, offered[one.id], one.marks, one.marked)
    return pictures + [
        Picture(one.id, _label(f"The person's attachment {number}", one.question, one.id))
        for number, one in enumerate(pick.attachments or [], 1)
    ]


def marked_pictures(
    label: str, original: OptionImage | SentImage, marks: Sequence[Mark], marked: MarkedImage
) -> list[Picture]:
    """Return a marked copy, followed by its close-ups if it is large enough to need them."""
    drawn = ";".join(str(mark.region) for mark in marks)
    parts = tuple(
        Picture(
            original.id,
            f"Close-up of mark {', '.join(map(str, one.marks))} of the marked image {marked.id}.",
            True,
            one.region,
            drawn,
        )
        for one in marked.close_ups or close_ups.around(marks, original.width, original.height)
    )
    if marked.close_ups:
        return [Picture(marked.id, label, True), *parts]
    needed = original.width * original.height // 4 // _TEXT_PIXELS_PER_BYTE
    return [Picture(marked.id, label, True, half_size_bytes=needed, spare_close_ups=parts)]


def pictures_that_fit(pictures: Sequence[Picture], json_bytes: int) -> dict[Picture, int]:
    """Return the pictures that fit beside JSON of this size, each with the bytes that it may take.

    Close-ups are left out first, and then marked copies, since the marks are in the JSON too.
    """
    room = _RESULT_BYTES - json_bytes
    least: dict[Picture, int] = {}
    for picture in sorted(pictures, key=lambda one: (one.is_marked, bool(one.region))):
        size = picture.least_bytes() * 4 // 3 + _LABEL_BYTES
        if size <= room and len(least) < _MOST_PICTURES and picture not in least:
            room, least[picture] = room - size, picture.least_bytes()
    total = sum(least.values())
    return {picture: own + room * 3 // 4 * own // total for picture, own in least.items()}


async def picture_blocks(
    service: Service, after: Sequence[ContentBlock], pictures: Sequence[Picture], deadline: float
) -> list[ContentBlock]:
    """Return those of the pictures that fit after the blocks of text, and that come in time."""
    used = sum(sent_size(block.model_dump()["text"]) for block in after)
    used += 80 * sum(not picture.region for picture in pictures)
    pictures = [*_with_spare_close_ups(pictures, used)]
    blocks: list[ContentBlock] = []
    renditions = await _read_all(service, pictures_that_fit(pictures, used), deadline)
    left_out = [picture for picture in pictures if picture not in renditions]
    for picture in pictures:
        if rendition := renditions.pop(picture, None):
            blocks += image_blocks(picture.label, rendition)
    if any(picture.region for picture in left_out):
        note = "Some close-ups are left out. Give read_image the image's id and a region to see."
        blocks.append(TextContent(text=note))
    if ids := [picture.id for picture in left_out if not picture.region]:
        note = f"Marked or attached images that this result leaves out: {', '.join(ids)}."
        blocks.append(TextContent(text=f"{note} Give each id to read_image to see it."))
    return blocks


def _label(what: str, question: str, image_id: str) -> str:
    return f"{what}, for question {quoted(question, 100)} (id {image_id})."


def _with_spare_close_ups(pictures: Sequence[Picture], json_bytes: int) -> Iterator[Picture]:
    """Add the close-ups of each marked copy that a crowded result shrinks to under half size."""
    shares = pictures_that_fit(pictures, json_bytes)
    for picture in pictures:
        yield picture
        if 0 < shares.get(picture, 0) < picture.half_size_bytes:
            yield from picture.spare_close_ups


async def _read_all(
    service: Service, max_bytes: Mapping[Picture, int], deadline: float
) -> dict[Picture, ModelRendition]:
    """Return the renditions that come in time. The answer must arrive even if some fail."""
    renditions = {}

    async def read(picture: Picture) -> None:
        with suppress(Failure, StoreError, TimeoutError):
            async with asyncio.timeout_at(deadline):
                renditions[picture] = await service.read_image(
                    picture.id, picture.region, max_bytes[picture], picture.marks
                )

    await asyncio.gather(*map(read, max_bytes))
    return renditions


def sent_size(text: str) -> int:
    """Return a text's size in a message, from a sender that escapes everything but ASCII."""
    return len(json.dumps(text))


def _shortened(value: Any, longest: int) -> Any:
    match value:
        case str() if len(value) > longest:
            return f"{value[:longest]}…"
        case list():
            return [_shortened(item, longest) for item in value]
        case dict():
            return {
                key: item if key in _NEVER_SHORTENED else _shortened(item, longest)
                for key, item in value.items()
            }
    return value
