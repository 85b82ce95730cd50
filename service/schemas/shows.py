"""Shows."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, field

from service import limits
from service.errors import InvalidRequest
from service.schemas.images import ImageFacts, Source
from service.schemas.parsing import ApiModel, Cwd, RejectedField, SessionId, TtlSeconds


class ShowItem(ApiModel, frozen=True):
    image: Source
    caption: (
        Annotated[str, Meta(description="A short description, shown with the image.")] | None
    ) = None


class ShowArguments(ApiModel, frozen=True):
    """What a model gives."""

    images: Annotated[
        list[ShowItem],
        Meta(
            description="The images, in the order to show them.",
            extra_json_schema={"minItems": 1, "maxItems": limits.SHOW_IMAGES},
        ),
    ]

    def sources(self) -> dict[str, Source]:
        """Each source by its field. Raises `InvalidRequest` for too few or too many."""
        if not 1 <= len(self.images) <= limits.SHOW_IMAGES:
            raise InvalidRequest(
                f"images: a show holds 1 to {limits.SHOW_IMAGES} images, not {len(self.images)}"
            )
        return {f"images[{at}].image": item.image for at, item in enumerate(self.images)}


class ShowRequest(ShowArguments, frozen=True):
    session_id: SessionId | None = None
    cwd: Cwd | None = None
    ttl_seconds: TtlSeconds | None = None
    locale: (
        Annotated[str, Meta(description="en or zh: the language of note and of a missing caption.")]
        | None
    ) = None
    misspelt_ttl: RejectedField = field(default=None, name="ttl_seconds")

    def __post_init__(self) -> None:
        if self.misspelt_ttl is not None:  # or a show that was meant to expire would be permanent
            raise ValueError("Write ttlSeconds, not ttl_seconds")


class ShownImage(ImageFacts, frozen=True):
    url: str
    caption: str


class ShowView(ApiModel, frozen=True):
    id: str
    markdown: list[str]
    note: str
    url: str
    expires_at: datetime | None
    images: list[ShownImage]
