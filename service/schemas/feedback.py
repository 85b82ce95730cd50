"""What a person can add to an answer: marks on the options' images, and images of their own."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from picledger import limits
from picledger.errors import InvalidRequest
from picledger.schemas.base import ApiModel, ApiRequest, text
from picledger.schemas.images import FileName, Note, Pages, Region, Source

# This is not `int`, which would refuse 10.0.
_Pixels = Annotated[float, Meta(ge=0, le=limits.SIDE_PIXELS, multiple_of=1)]
_QuestionId = Annotated[str, Meta(description="The question's id.")]


class GivenMark(ApiRequest, frozen=True):
    """A box or a point, in whole pixels of the upright, full-size image. A point's size is 0."""

    x: _Pixels
    y: _Pixels
    width: _Pixels = 0
    height: _Pixels = 0
    comment: Annotated[str, text()] | None = None


class GivenFeedback(ApiRequest, frozen=True):
    question: _QuestionId
    label: str
    marks: Annotated[list[GivenMark], Meta(max_length=limits.IMAGE_MARKS)]


class GivenAttachment(ApiRequest, frozen=False):  # type: ignore[misc]
    question: _QuestionId
    data: Annotated[str, Meta(description="A data URI.")]
    name: FileName | None = None

    def take_source(self) -> Source:
        """Move the data URI into a source, which can free it."""
        source, self.data = Source(data=self.data), ""
        return source


class Mark(ApiModel, frozen=True):
    x: int
    y: int
    width: int
    height: int
    comment: str

    @property
    def region(self) -> Region:
        return Region(self.x, self.y, self.width, self.height)


class CloseUp(ApiModel, frozen=True):
    """A part of the original around some of its marks, to be asked for with for=model."""

    marks: Annotated[list[int], Meta(description="The numbers of those marks, from 1.")]
    region: Annotated[str, Meta(description="x,y,w,h")]


class MarkedImage(ApiModel, frozen=True):
    """A copy of the image with its marks drawn on, numbered from 1."""

    id: str
    url: str
    close_ups: list[CloseUp] | None = None


class Feedback(ApiModel, frozen=True):
    question: str
    label: str
    marks: list[Mark]
    id: Annotated[str, Meta(description="The id of the image as it was offered.")]
    marked: MarkedImage


class Attachment(ApiModel, frozen=True):
    question: str
    id: str
    url: str
    name: str | None = None
    pages: Pages = None
    note: Note = None


def check_marks(field: str, given: Sequence[GivenMark], width: int, height: int) -> list[Mark]:
    """Return the marks, or raise `InvalidRequest` if one leaves an image of this size."""
    marks = [Mark(int(m.x), int(m.y), int(m.width), int(m.height), m.comment or "") for m in given]
    for at, mark in enumerate(marks):
        if mark.x + max(1, mark.width) > width or mark.y + max(1, mark.height) > height:
            reason = f"{mark.region} does not lie within this {width}x{height} image"
            raise InvalidRequest(reason, field=f"{field}[{at}]")
    return marks
