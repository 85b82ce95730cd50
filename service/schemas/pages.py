"""Which pages of a PDF a source asks for."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from msgspec import Meta

from picledger import limits
from picledger.errors import InvalidRequest, quoted

Page = (
    Annotated[str, Meta(max_length=500, description="Of a PDF: 2, 1-12 or all.")]
    | Annotated[int, Meta(ge=1, le=2**31)]
)
"""Models are taught the text, since a tool's schema can have only one type for a field."""

_RANGE = re.compile(r"\s*([0-9]{1,10})(?:\.0)?\s*(?:([-\u2010-\u2015])\s*([0-9]{1,10})?\s*)?")


@dataclass(frozen=True)
class PageSelection:
    ranges: list[tuple[int, int | None]]
    """The first and last page of each range. None stands for the PDF's last page."""

    @classmethod
    def parse(cls, written: str | int) -> Self:
        """Read `2`, `1-12`, `5-`, `all`, or several of those with commas between them."""
        ranges = []
        for part in str(written).lower().replace("all", "1-").split(","):
            found = _RANGE.fullmatch(part)
            first = int(found[1]) if found else 0
            last = (int(found[3]) if found[3] else None) if found and found[2] else first
            if first < 1 or (last is not None and last < first):
                raise InvalidRequest(
                    f"{quoted(str(written))} names no pages; write 2, 1-12, 1,3,5- or all",
                    field="page",
                )
            ranges.append((first, last))
        return cls(ranges)

    @property
    def single(self) -> int | None:
        """The one page that it names, or None if it may name several."""
        (first, last), *more = self.ranges
        return first if first == last and not more else None

    @property
    def is_open(self) -> bool:
        """Whether the selection depends on how many pages the PDF has."""
        return any(last is None for _, last in self.ranges)

    def numbers(self, page_count: int = 0) -> list[int]:
        """Return the pages, or raise `InvalidRequest` if a show cannot hold so many."""
        ranges = [range(first, (last or max(first, page_count)) + 1) for first, last in self.ranges]
        if (count := sum(map(len, ranges))) > (most := limits.SHOW_IMAGES):
            first = ranges[0].start
            raise InvalidRequest(
                f"these are {count:,} pages, and a show holds {most} images; "
                f"ask for {first}-{first + most - 1} first",
                field="page",
            )
        return [number for pages in ranges for number in pages]
