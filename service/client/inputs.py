"""Requests made from the arguments of `show`, `ask` and `send`, on a command line or in Python."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import zip_longest

from picledger.client import objects
from picledger.errors import (
    Failure,
    InvalidRequest,
    Problem,
    SourceUnavailable,
    TooLarge,
    UnsupportedImage,
    error_field,
    quoted,
)
from picledger.images.sources import paths
from picledger.links import IMAGE_ID, find_link
from picledger.schemas.images import PART_SCHEME, Source
from picledger.schemas.inbox import ImageToSend, SendRequest
from picledger.schemas.pages import PageSelection
from picledger.schemas.picks import Option, PickRequest, Question
from picledger.schemas.shows import ShowItem, ShowRequest

Files = dict[str, bytes]
"""The files that a request's sources name with `PART_SCHEME`."""

IMAGE_NAME = re.compile(
    r"\.(a?png|jpe?g|jfif|webp|gif|hei[cf]|avif|tiff?|bmp|ico|svgz?|pdf)$", re.IGNORECASE
)
# A name with one of these endings also means a file, though not one that can be drawn.
_OTHER_MEDIA_NAME = re.compile(r"\S\.(mp4|m4v|mov|webm|mkv|avi|ogv|wmv|mpe?g|jxl)$", re.IGNORECASE)
_URL = re.compile(r"(?!file:|vscode://file/)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_NOT_PLAIN_TEXT = re.compile(rb"\0|<(\w+:)?svg|<html|%PDF-")
_TEXT_PREFIX = "text:"
_NO_IMAGE = (SourceUnavailable, UnsupportedImage)
_ARGUMENT_FIELD = re.compile(r"(?:images|questions\[0\]\.(options))\[(\d+)\]\.(?:image|label)")


def show_request(
    images: Sequence[object],
    captions: Sequence[object],
    pages: Sequence[int | str | None],
    session: str | None,
    ttl: timedelta | None,
) -> tuple[ShowRequest, Files]:
    """Build a show. Captions and pages go to the images in order.

    If there is only one image, each of its pages becomes an image of the show.
    """
    selections = [PageSelection.parse(page) for page in pages if page is not None]
    if len(images) == 1 and len(captions) > len(pages) == len(selections):
        is_known = not any(selection.is_open for selection in selections)
        pages = [page for one in selections for page in one.numbers()] if is_known else pages
    images = [*images] * len(pages) if len(images) == 1 and pages else images
    _require_no_more("captions", captions, "images", images)
    _require_no_more("pages", pages, "images", images)
    files: Files = {}
    items = []
    for at, (image, caption, page) in enumerate(zip_longest(images, captions, pages)):
        with error_field(f"images[{at}].image"):
            source = _source_of(image, page, files)
        items.append(ShowItem(source, _text(caption), objects.name_of(image)))
    return ShowRequest(items, _text(session), ttl_seconds=_seconds(ttl)), files


def send_request(
    images: Sequence[object], note: str | None, session: str | None
) -> tuple[SendRequest, Files]:
    shown, files = show_request(images, (), (), session, None)
    sent = [ImageToSend(item.image, name=item.name) for item in shown.images]
    return SendRequest(sent, _text(note), shown.session_id), files


def pick_request(
    question: str,
    choices: Sequence[object],
    labels: Sequence[object],
    multi: bool,
    session: str | None,
    ttl: timedelta | None,
) -> tuple[PickRequest, Files]:
    """Build a question. A choice that is a text is a label or names an image; others are images."""
    _require_no_more("labels", labels, "options", choices)
    files: Files = {}
    options: list[Option] = []
    for at, (choice, given) in enumerate(zip_longest(choices, labels)):
        name = objects.name_of(choice)
        if isinstance(choice, str):
            label, image = _option_for(choice)
        else:
            with error_field(f"questions[0].options[{at}].image"):
                image = _source_of(choice, None, files)
            label = image.path or name or ""
            if not label or (name and label in (option.label for option in options)):
                label = f"Image {at + 1}"
        options.append(
            Option(_text(label if given is None else given) or "", image=image, name=name)
        )
    asked = Question("choice", _text(question) or "", multi_select=bool(multi), options=options)
    return PickRequest([asked], _text(session), ttl_seconds=_seconds(ttl)), files


@contextmanager
def naming_arguments(arguments: Sequence[object]) -> Iterator[None]:
    """Make an error name the argument as it was given, not the field that it became."""
    try:
        yield
    except Problem as problem:
        if found := _ARGUMENT_FIELD.fullmatch(problem.field or ""):
            at = min(int(found[2]), len(arguments) - 1)  # one file may have given several pages
            argument = arguments[at]
            name = (
                quoted(argument) if isinstance(argument, str | os.PathLike) else f"image {at + 1}"
            )
            problem.field = None if name in problem.reason else name
            if found[1] and isinstance(argument, str) and isinstance(problem, _NO_IMAGE):
                problem.reason += f"; to offer it as text, put {_TEXT_PREFIX} before it"
        raise


def _source_of(image: object, page: int | str | None, files: Files) -> Source:
    """Return the source for an argument, and add an object's bytes to `files`.

    An object that is given again is added only once, since a stream can be read only once.
    """
    if isinstance(image, str):
        return _source_for(image, page)
    if isinstance(image, os.PathLike):
        return Source(path=os.fsdecode(image), page=page)
    if (part := f"object-{id(image)}") not in files:
        files[part] = objects.file_of(image)
    return Source(data=PART_SCHEME + part, page=page)


def _source_for(argument: str, page: int | str | None = None) -> Source:
    """Return the source that a text names. A file wins over an id or a snippet spelled the same."""
    if argument.startswith("data:"):
        return Source(data=argument, page=page)
    if _URL.match(argument.strip()):
        return Source(url=argument, page=page)
    if (
        IMAGE_ID.fullmatch(argument) or ("://" in argument and find_link(argument))
    ) and not os.path.lexists(argument):
        return Source(id=argument, page=page)
    return Source(path=argument, page=page)


def _option_for(argument: str) -> tuple[str, Source | None]:
    """Return an option's label and image. `text:` is removed only before what would be an image."""
    rest = argument.removeprefix(_TEXT_PREFIX)
    image = _image_for(rest)
    return (rest, None) if image and rest != argument else (argument, image)


def _image_for(argument: str) -> Source | None:
    """Return a source if the argument is named like an image, is our link, or names a file.

    A file that cannot be drawn is a source too, so that it is refused and not offered as a text.
    """
    source = _source_for(argument)
    name = argument.partition("?")[0] if source.url else argument
    if IMAGE_NAME.search(name) or _OTHER_MEDIA_NAME.search(name):
        return source
    if source.url or source.id:
        return source if find_link(argument) else None
    try:
        file = paths.read_file(argument, None, None)
    except Failure as error:
        return source if isinstance(error, TooLarge) else None
    # A plain word, such as `test` or `Makefile`, may be the name of a text file by chance.
    is_word = not re.search(r"[./\\]", argument)
    return None if is_word and not _NOT_PLAIN_TEXT.search(file.data) else source


def _require_no_more(name: str, values: Sequence[object], what: str, of: Sequence[object]) -> None:
    if len(values) > len(of):
        raise InvalidRequest(f"there are more {name} than {what}")


def _text(value: object) -> str | None:
    """Return a value as text that JSON can hold, although a file's name may not be UTF-8."""
    if value is None:
        return None
    escaped = re.sub(r"[\ud800-\udc7f\udd00-\udfff]", "\ufffd", str(value))
    return escaped.encode(errors="surrogateescape").decode(errors="replace")


def _seconds(ttl: timedelta | None) -> float | None:
    return None if ttl is None else ttl.total_seconds()
