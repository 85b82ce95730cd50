"""Lossless removal of metadata. Each format keeps only the parts that it knows to affect the look.

A filter copies those parts unchanged and in order, so a clean file comes out byte for byte, and
filtering twice is filtering once. It raises `CorruptImage` where the structure is broken.
"""

from collections.abc import Callable

from service.images.codecs.strip import gif, jpeg, png, webp
from service.images.codecs.strip.parts import Stripped

FILTERS: dict[str, Callable[[bytes], Stripped]] = {
    "PNG": png.strip,
    "JPEG": jpeg.strip,
    "WEBP": webp.strip,
    "GIF": gif.strip,
}

__all__ = ["FILTERS", "Stripped"]
