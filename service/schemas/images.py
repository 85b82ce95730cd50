"""Where an image comes from, and what is said of it once it is stored."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta

from service.errors import InvalidRequest
from service.schemas.parsing import ApiModel

Kind = Literal["id", "data", "url", "path"]
_PRECEDENCE: tuple[Kind, ...] = ("id", "data", "url", "path")


class Source(ApiModel, frozen=True):
    """Where an image comes from. Give one of path, url, data and id."""

    path: (
        Annotated[
            str, Meta(description="An image file: absolute, or relative to the working folder.")
        ]
        | None
    ) = None
    url: Annotated[str, Meta(description="An http(s) URL of the image itself.")] | None = None
    data: Annotated[str, Meta(description="A data URI: data:image/png;base64,...")] | None = None
    id: Annotated[str, Meta(description="The 64-digit id of a stored image.")] | None = None
    media_type: (
        Annotated[str, Meta(description="Rarely needed: refuse the image unless it has this type.")]
        | None
    ) = None

    def chosen(self) -> tuple[Kind, str]:
        """The field that counts, and its value. Raises `InvalidRequest` if all are empty."""
        for kind in _PRECEDENCE:
            value: str | None = getattr(self, kind)
            if value and not value.isspace():
                return kind, value
        raise InvalidRequest("has no source; give one of path, url, data or id")


class ImageFacts(ApiModel, frozen=True):
    id: str
    media_type: str
    bytes: int
    width: int
    height: int
    frames: int


def facts_of(image: object) -> dict[str, Any]:
    """The arguments that fill `ImageFacts`, from a stored image."""
    return {name: getattr(image, name) for name in ImageFacts.__struct_fields__}


class Uploaded(ImageFacts, frozen=True):
    expires_at: datetime


@dataclass(frozen=True, slots=True)
class ModelRendition:
    data: bytes
    media_type: str
    note: str
    """Tells the model how this differs from the image itself."""
