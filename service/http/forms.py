"""Multipart bodies, which carry images as they are, without base64.

One kind has the usual JSON in a part named `request`, whose sources name other parts. The other
kind is a plain form, which a show or an inbox item may be.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

import msgspec
from multipart import MultipartError, MultipartSegment, PushMultipartParser

from picledger import limits
from picledger.concurrency.spool import Spool
from picledger.errors import InvalidRequest, TooLarge, error_field, quoted
from picledger.images.formats import require_allowed_size
from picledger.schemas.images import PART_SCHEME

MEDIA_TYPE = "multipart/form-data"
REQUEST_PART = "request"
TAKES_FILES, PLAIN_FIELDS = "takes_files", "plain_fields"
"""A route sets the first `opt` to take files, and the second to its plain form's fields."""
IMAGE_FIELDS = ("image", "caption", "name", "page")
"""A plain form has these at most once for each image."""
SHOW_FIELDS = ("sessionId", "ttlSeconds", "locale")
ITEM_FIELDS = ("note", "sessionId", "ttlSeconds", "key")

_TEXT_PARTS = (REQUEST_PART, *IMAGE_FIELDS[1:], *SHOW_FIELDS, *ITEM_FIELDS)
_MOST_PARTS = len(IMAGE_FIELDS) * limits.SHOW_IMAGES + len(ITEM_FIELDS)


class FormPart(NamedTuple):
    spool: Spool
    file_name: str | None
    is_file: bool
    images_before: int


async def receive(
    pieces: AsyncIterator[bytes],
    boundary: str,
    new_spool: Callable[[], Spool],
    on_file: Callable[[Spool], Awaitable[None]],
) -> dict[str, list[FormPart]]:
    """Read a form's parts. Each file is given to `on_file` before any more is read.

    Raises `InvalidRequest`, or `TooLarge` as soon as one part is.
    """
    parts: defaultdict[str, list[FormPart]] = defaultdict(list)
    try:
        with PushMultipartParser(boundary, max_segment_count=_MOST_PARTS) as parser:
            async for piece in pieces:
                for event in parser.parse(piece) if piece else ():
                    if isinstance(event, MultipartSegment):
                        name, is_file = event.name or "", bool(event.filename or event.content_type)
                        spool, images_before = new_spool(), len(parts.get("image", ()))
                        parts[name].append(FormPart(spool, event.filename, is_file, images_before))
                    elif event:
                        _require_room(name, len(parts[name]) - 1, spool.size + len(event))
                        await spool.append(event)
                    elif event is None and name not in _TEXT_PARTS:  # the part has ended
                        await on_file(spool)
    except MultipartError as error:
        if isinstance(error.__cause__ or error.__context__, UnicodeError):
            raise InvalidRequest("a name in the form is not UTF-8; rename the file") from error
        raise InvalidRequest(f"the body is not a valid form: {error}") from error
    return dict(parts)


def _require_room(name: str, index: int, total: int) -> None:
    if name != REQUEST_PART:
        with error_field(f"images[{index}].image" if name == "image" else name[:100]):
            require_allowed_size(total)
    elif total > limits.REQUEST_BYTES:
        raise TooLarge(f"is over the limit of {limits.REQUEST_BYTES // limits.MIB} MiB", field=name)


def named_files(parts: dict[str, list[FormPart]]) -> dict[str, Spool]:
    """Return the parts of a body that has a `request` part, keyed by name. No name may repeat."""
    for name, same_name in parts.items():
        if len(same_name) > 1:
            raise InvalidRequest(f"the body has {len(same_name)} parts named {quoted(name)}")
    return {name: part.spool for name, (part,) in parts.items()}


async def as_json(
    parts: dict[str, list[FormPart]], fields: tuple[str, ...]
) -> tuple[bytes, dict[str, Spool]]:
    """Return the JSON request that a plain form stands for, and the files that it names."""
    for name, same_name in parts.items():
        if name not in (*IMAGE_FIELDS, *fields):
            known = ", ".join((*IMAGE_FIELDS, *fields))
            raise InvalidRequest(f"there is no such field; a form has {known}", field=name[:100])
        most = len(parts.get("image", [])) if name in IMAGE_FIELDS else 1
        if len(same_name) > most:
            raise InvalidRequest(f"is given {len(same_name)} times, for {most} at most", field=name)
    files, items = {}, []
    images = parts.get("image", [])
    captions, names, pages = (
        _by_image(parts.get(name, []), len(images)) for name in IMAGE_FIELDS[1:]
    )
    for at, image in enumerate(images):
        if not image.is_file:
            reason = "is text; send a file, as in curl -F image=@FILE"
            raise InvalidRequest(reason, field=f"images[{at}].image")
        files[str(at)] = image.spool
        own_name = None if image.file_name == "-" else image.file_name  # curl's standard input
        items.append(
            {
                "image": {
                    "data": f"{PART_SCHEME}{at}",
                    "page": await _value("page", pages.get(at)),
                },
                "caption": await _value("caption", captions.get(at)),
                "name": await _value("name", names.get(at)) or own_name,
            }
        )
    others = {name: await _value(name, parts[name][0]) for name in fields if name in parts}
    return msgspec.json.encode({"images": items, **others}), files


def _by_image(values: list[FormPart], images: int) -> dict[int, FormPart]:
    """Match a field's values to the images, and return them keyed by the image's index.

    They go in order, unless some images have none and each value is beside its own image. That is
    the image before it, or the one after it if the first value precedes every image.
    """
    shift = 1 if values and values[0].images_before else 0
    beside = {value.images_before - shift: value for value in values}
    is_clear = len(beside) == len(values) < images and images not in beside
    return beside if is_clear else dict(enumerate(values))


async def _value(name: str, part: FormPart | None) -> str | float | None:
    if part is None or not part.spool.size:
        return None
    most = limits.CUSTOM_CHARACTERS if name == "note" else limits.TEXT_CHARACTERS
    if part.spool.size > 4 * most:  # the longest that they can be in UTF-8
        raise InvalidRequest(f"is over the limit of {most:,} characters", field=name)
    is_number = name == "ttlSeconds"
    try:
        text = (await part.spool.read()).decode("utf-8-sig")
        return msgspec.json.decode(text, type=int | float) if is_number else text
    except ValueError as error:
        kind = "a number" if is_number else "text in UTF-8"
        raise InvalidRequest(f"is not {kind}", field=name) from error
