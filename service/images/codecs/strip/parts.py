"""Shared code for the metadata strippers."""

from dataclasses import dataclass

from picledger import limits
from picledger.errors import CorruptImage, TooLarge


@dataclass(frozen=True, slots=True)
class Stripped:
    """A file without its metadata, and what the stripper learned of it."""

    data: bytes
    orientation: int = 1
    """The EXIF orientation that the file carried."""
    browser_safe: bool = True
    """Whether every browser shows `data` as the original was meant. If not it is converted."""
    lossy: bool = False
    lacked_end: bool = False
    """Whether a JPEG's last scan had no end marker, and so may be cut short or hold a trailer."""


def cut_short(format_name: str) -> CorruptImage:
    return CorruptImage(f"this {format_name} is damaged: it is cut short")


class Reader:
    """A cursor that refuses to read past the end of a file."""

    def __init__(self, data: bytes | memoryview, format_name: str) -> None:
        self.data = memoryview(data)
        self.at = 0
        self._format_name = format_name
        self._frames = 0

    def take(self, count: int) -> memoryview:
        start, self.at = self.at, self.at + count
        if self.at > len(self.data):
            raise self.cut_short()
        return self.data[start : self.at]

    def byte(self) -> int:
        return self.take(1)[0]

    def since(self, start: int) -> memoryview:
        return self.data[start : self.at]

    def at_end(self) -> bool:
        return self.at >= len(self.data)

    def count_frame(self) -> None:
        """Count a frame. The first too many raises `TooLarge`, since reading all takes seconds."""
        self._frames += 1
        if self._frames > limits.FRAMES:
            raise TooLarge(f"the animation is over the limit of {limits.FRAMES:,} frames")

    def cut_short(self) -> CorruptImage:
        return cut_short(self._format_name)

    def corrupt(self, reason: str) -> CorruptImage:
        return CorruptImage(f"this {self._format_name} is damaged: {reason}")
