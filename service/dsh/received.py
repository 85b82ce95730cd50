"""The tool `save_received_images` copies a chat's images out of dsh's own store."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from picledger import limits
from picledger.client import saving
from picledger.errors import Failure, InvalidRequest, quoted
from picledger.schemas.base import ApiModel, ApiRequest, Cwd, name
from picledger.schemas.tools import Tool

_DEFAULT_FOLDER = "received"
# dsh tells a model that cannot see images only the first 8 digits.
_ID = re.compile(r"\b[0-9a-f]{8,64}\b")
_LISTED_IDS = 10
_NAME = name("A file name. By default, the image's own.")


class Wanted(ApiRequest, frozen=True):
    attachment_id: Annotated[
        str, name("The sha256:... given with the image, or in its place. A short one will do.")
    ]
    name: Annotated[str, _NAME] | None = None


class SaveReceivedArguments(ApiRequest, frozen=True):
    images: Annotated[list[Wanted], Meta(extra_json_schema={"minItems": 1})]
    dir: (
        Annotated[
            str,
            Meta(
                max_length=limits.PATH_CHARACTERS,
                description=f"A folder inside the chat's folder; {_DEFAULT_FOLDER} by default.",
            ),
        ]
        | None
    ) = None


class ReceivedImage(ApiRequest, frozen=True):
    """This is dsh's description of an image in the chat."""

    attachment_id: str
    media_type: str
    width: int
    height: int
    name: str | None = None
    path: str | None = None


class SaveRequest(SaveReceivedArguments, frozen=True, kw_only=True):
    folder: Cwd
    received: list[ReceivedImage]


class SavedFile(ApiModel, frozen=True):
    attachment_id: str
    path: str
    media_type: str
    bytes: int
    width: int
    height: int


class NotSaved(ApiModel, frozen=True):
    attachment_id: str
    path: str
    error: str


SAVE_RECEIVED_IMAGES = Tool(
    "save_received_images",
    SaveReceivedArguments,
    "Save images of this conversation, such as those that the person pasted or attached, as files "
    "in the chat's folder. It never overwrites a file, so use the paths that it returns. It works "
    "even if you cannot see the images.",
)


def save(request: SaveRequest) -> list[SavedFile | NotSaved]:
    """Save the images, and return a result for each. Raise `Failure` if the folder is unusable."""
    if not request.images:
        raise InvalidRequest("is empty", field="images")
    given = (request.dir or "").strip() or _DEFAULT_FOLDER
    folder = saving.folder_inside(Path(request.folder), given)
    results: list[SavedFile | NotSaved] = []
    for wanted in request.images:
        try:
            image = _find(wanted.attachment_id, request.received)
            results.append(_copy(image, folder, (wanted.name or "").strip() or image.name))
        except Failure as error:
            results.append(NotSaved(wanted.attachment_id, "", str(error)))
    return results


def _find(given: str, received: Sequence[ReceivedImage]) -> ReceivedImage:
    by_id = {image.attachment_id: image for image in received}
    digits = _ID.findall(given.lower())
    found = [id_ for id_ in by_id if digits and id_.startswith(f"sha256:{digits[-1]}")]
    if len(found) == 1:
        return by_id[found[0]]
    if found:
        raise Failure(f"{quoted(given)} could be any of {', '.join(found)}")
    latest = ", ".join([*by_id][-_LISTED_IDS:])
    known = f"its latest are {latest}" if latest else "it has none"
    raise Failure(f"no image in this chat has the id {quoted(given)}; {known}")


def _copy(image: ReceivedImage, folder: Path, file_name: str | None) -> SavedFile:
    if image.path is None:
        raise Failure("this dsh does not keep its images in files")
    try:
        data = Path(image.path).read_bytes()
    except OSError as error:
        raise Failure(f"cannot read dsh's copy of the image: {error.strerror}") from error
    path = saving.write_new(folder, file_name, image.media_type, data)
    size = (len(data), image.width, image.height)
    return SavedFile(image.attachment_id, str(path), image.media_type, *size)
