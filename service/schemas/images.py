"""Where an image comes from, and what is said of it once it is stored."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import unquote

from msgspec import Meta

from picledger import limits
from picledger.errors import InvalidRequest, quoted
from picledger.links import Target, find_link
from picledger.schemas.base import ApiModel, ApiRequest, name
from picledger.schemas.pages import Page, PageSelection

Kind = Literal["id", "data", "url", "path"]
_PRECEDENCE: tuple[Kind, ...] = ("id", "data", "url", "path")
_IS_URL = re.compile(r"\s*https?://", re.IGNORECASE)
# A URL as it is copied from a message, a program or markdown.
_WRAPPED_URL = re.compile(r"""\s*(?:[<"']|!?\[[^]]*\]\()(https?://\S*)[>"')]\s*""", re.IGNORECASE)

_PATH = Meta(
    max_length=limits.PATH_CHARACTERS,
    description="Absolute, or relative to the working folder.",
)
_URL = Meta(max_length=limits.URL_CHARACTERS, description="An http(s) URL of the image itself.")
_ID = Meta(
    max_length=limits.URL_CHARACTERS, description="A stored image's 64-digit id, or its link."
)


PART_SCHEME = "cid:"
"""In a multipart body, `data` may name another part in this way."""

Note = Annotated[
    str | None, Meta(description="What was left out in drawing an SVG or a PDF, if anything was.")
]
Pages = Annotated[int | None, Meta(description="How many pages its PDF has.")]
FileName = Annotated[str, name("A file name to find it by.")]


# A source is not frozen: loading it frees its data, and corrects a path that was pasted.
class Source(ApiRequest, frozen=False):  # type: ignore[misc]
    """Give one of path, url, data and id."""

    path: Annotated[str, _PATH] | None = None
    url: Annotated[str, _URL] | None = None
    data: (
        Annotated[str, Meta(description="A data URI (data:image/png;base64,...), or SVG markup.")]
        | None
    ) = None
    id: Annotated[str, _ID] | None = None
    page: Page | None = None
    media_type: (
        Annotated[str, name("Rarely needed: refuse the image unless it has this type.")] | None
    ) = None

    def chosen(self) -> tuple[Kind, str]:
        """Return the field that counts, and its value. Raises `InvalidRequest` if all are empty."""
        if given := self._first_given():
            return given
        raise InvalidRequest("has no source; give one of path, url, data or id")

    def selection(self) -> PageSelection | None:
        """Return the pages that it asks for, if it names any. Raises `InvalidRequest`."""
        written = str(self.page or "").strip()
        return PageSelection.parse(written) if written else None

    def single_page(self) -> int | None:
        """Return its page, for where a source stands for one image. Raises `InvalidRequest`."""
        if (selection := self.selection()) and selection.single is None:
            raise InvalidRequest("only a show takes several pages; name one here", field="page")
        return selection.single if selection else None

    def _first_given(self) -> tuple[Kind, str] | None:
        for kind in _PRECEDENCE:
            value: str | None = getattr(self, kind)
            if value and not value.isspace():
                wrapped = _WRAPPED_URL.fullmatch(value) if kind in ("url", "path") else None
                return kind, wrapped[1] if wrapped else value
        return None

    def link(self) -> Target | None:
        """Return its target, if its URL, or a URL given as its path, is like one of our links."""
        kind, value = self.chosen()
        is_url = kind == "url" or (kind == "path" and _IS_URL.match(value))
        return find_link(value) if is_url else None

    def file_name(self, given: str | None) -> str | None:
        """Return `given`, or else the name at the end of the path or URL, without any folder."""
        kind, value = self._first_given() or ("data", "")
        if value and self.link():
            value = ""
        if kind == "url" or value.lower().startswith("file:"):
            value = unquote(re.sub(r"\A[^/]*//[^/]*|[?#].*", "", value.strip(), flags=re.DOTALL))
        spelled = given or (value if kind in ("path", "url") else "")
        last = re.split(r"[/\\]", spelled.strip())[-1][: limits.NAME_CHARACTERS]
        return last.encode(errors="replace").decode() or None

    def drop_data(self) -> None:
        """Free the data URI. It is done in place, since a framework keeps the request it parsed."""
        self.data = None


class ImageFacts(ApiModel, frozen=True):
    id: str
    media_type: str
    bytes: int
    width: int
    height: int
    frames: int


def facts_of(image: object) -> dict[str, Any]:
    """Return the arguments for `ImageFacts`, taken from a stored image."""
    return {field: getattr(image, field) for field in ImageFacts.__struct_fields__}


class Uploaded(ImageFacts, frozen=True):
    expires_at: datetime
    pages: Pages = None
    note: Note = None


class Region(NamedTuple):
    """A rectangle in the pixels of the upright, full-size image."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str, field: str = "region") -> Self:
        parts = [part.strip() for part in text.split(",")]
        if len(parts) != 4 or not all(re.fullmatch(r"[0-9]{1,9}", part) for part in parts):
            raise InvalidRequest(f"{quoted(text)} is not x,y,w,h in whole pixels", field=field)
        return cls(*map(int, parts))

    @classmethod
    def parse_marks(cls, text: str | None) -> list[Self]:
        """Read the regions of an image's marks, with semicolons between them."""
        parts = text.split(";") if text else []
        if len(parts) > limits.IMAGE_MARKS:
            raise InvalidRequest(f"the limit is {limits.IMAGE_MARKS} marks", field="marks")
        return [cls.parse(part, "marks") for part in parts]

    def within(self, width: int, height: int) -> "Region":
        """Return the part on an image of this size. Raises `InvalidRequest` if there is none."""
        part = Region(
            self.x, self.y, min(self.width, width - self.x), min(self.height, height - self.y)
        )
        if part.width <= 0 or part.height <= 0:
            raise InvalidRequest(f"{self} lies outside this {width}x{height} image", field="region")
        return part

    def __str__(self) -> str:
        return ",".join(map(str, self))


@dataclass(frozen=True, slots=True)
class ModelRendition:
    data: bytes
    media_type: str
    note: str
    """The note tells the model how this differs from the image itself."""
