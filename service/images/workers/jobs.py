"""What the server and a pixel worker say to each other.

Each message is a header in MessagePack and an image's bytes, after the lengths of both. It is not
pickle, because a worker handles untrusted input.
"""

import struct

import msgspec

from picledger.schemas.images import Region

LENGTHS = struct.Struct("!II")
OUT_OF_MEMORY = "this image takes too much memory to draw"
READY = b"!"

# Each frame costs this much to decode, besides its pixels.
_FRAME_COST = 10_000


class _Header(msgspec.Struct, frozen=True, tag=True):
    pass


class Normalise(_Header, frozen=True):
    """Check a file's format, and make the image that is stored for it."""

    format_name: str | None = None
    """This is None until a worker has detected it. Until then no SVG or PDF is drawn."""
    page: int = 1
    declared_type: str | None = None
    raster_only: bool = False
    max_cost: int | None = None


class Fit(_Header, frozen=True):
    """Normalise an image, then make a model's rendition within these limits."""

    format_name: str
    max_side: int
    max_bytes: int
    min_side: int
    max_cost: int | None = None


class CountPages(_Header, frozen=True):
    """Count the pages of a PDF without drawing any. Any other file has one."""

    format_name: str = "PDF"


class MakeThumbnail(_Header, frozen=True):
    format_name: str


class RenderForModel(_Header, frozen=True):
    format_name: str
    region: Region | None
    max_bytes: int
    marks: list[Region]


class DrawMarks(_Header, frozen=True):
    format_name: str
    regions: list[Region]


class Done(_Header, frozen=True):
    """The job succeeded, and this describes the image that follows."""

    media_type: str
    size: tuple[int, int] = (0, 0)
    frames: int = 1
    note: str = ""
    pages: int | None = None
    """The number of pages in a PDF."""
    source_type: str = ""
    """The media type of the file that was normalised."""


class Refused(_Header, frozen=True):
    """The job raised a `Problem`, which the server raises again."""

    code: str
    reason: str
    field: str | None


class WrongLane(_Header, frozen=True):
    """Nothing was decoded: the image costs more than `max_cost`, or turned out to be a drawing."""

    format_name: str
    cost: int


Job = Normalise | CountPages | Fit | MakeThumbnail | RenderForModel | DrawMarks
Result = Done | Refused | WrongLane


class CostExceeded(Exception):
    """An image costs more than its job allows, so the worker answers `WrongLane`."""

    def __init__(self, cost: int) -> None:
        self.cost = cost


def cost_of(pixels: int, frames: int, file_bytes: int) -> int:
    """Return a rough measure of the time and memory that an image takes, in pixels."""
    return (pixels + _FRAME_COST) * frames + file_bytes


def require_affordable(pixels: int, frames: int, file_bytes: int, max_cost: int | None) -> None:
    if max_cost is not None and (cost := cost_of(pixels, frames, file_bytes)) > max_cost:
        raise CostExceeded(cost)


def pack(header: Job | Result, data: bytes | bytearray = b"") -> list[bytes | bytearray]:
    encoded = msgspec.msgpack.encode(header)
    return [LENGTHS.pack(len(encoded), len(data)) + encoded, data]
