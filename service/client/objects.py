"""Turning a Python program's images into files, without importing Pillow or matplotlib."""

import io
import os
from typing import Any

from picledger import limits
from picledger.errors import InvalidRequest, SourceUnavailable
from picledger.images.formats import require_allowed_size

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
_TIFF_MODES = ("CMYK", "LAB", "I", "F", "I;16L")


def file_of(image: Any) -> bytes:
    """Return the bytes of an open file, a Pillow image or a figure. Raises a `Problem`."""
    try:
        data = _encoded(image)
    except (OSError, ValueError) as error:
        raise SourceUnavailable(f"cannot read this {type(image).__name__}: {error}") from error
    require_allowed_size(len(data))
    return data


def name_of(image: object) -> str | None:
    """Return the name of the file from which an open file or a Pillow image comes, if any."""
    path = getattr(image, "filename", None) or (
        hasattr(image, "read") and getattr(image, "name", 0)
    )
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    return os.fsencode(os.path.basename(path)).decode(errors="replace")  # noqa: PTH119


def _encoded(image: Any) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if hasattr(image, "getbands"):
        return _from_pillow(image)
    if hasattr(image, "read"):
        return _from_file(getattr(image, "buffer", image))  # it may be open in text mode
    if hasattr(figure := getattr(image, "figure", image), "savefig"):  # plots return their axes
        figure.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()
    raise InvalidRequest(
        f"this {type(image).__name__} is not an image; give a path, a URL, bytes, an open file, "
        "a Pillow image or a matplotlib figure"
    )


def _from_file(file: Any) -> bytes:
    """Read a file from its start, since one just written is at its end, and keep its position."""
    position = file.tell() if isinstance(file, io.IOBase) and file.seekable() else None
    if position is not None:
        file.seek(0)
    data = bytearray()
    while len(data) <= limits.IMAGE_BYTES and (piece := file.read(limits.MIB)):
        data += piece.encode() if isinstance(piece, str) else piece
    if position is not None:
        file.seek(position)
    return bytes(data)


def _from_pillow(image: Any) -> bytes:
    """Encode an image without loss, or as a JPEG if that would be over the size limit."""
    if image.mode not in _PNG_MODES + _TIFF_MODES:
        image = image.convert("RGBA")
    # The server turns the image upright by its EXIF data, and then removes that.
    kept = {"exif": image.getexif(), "icc_profile": image.info.get("icc_profile")}
    image.save(file := io.BytesIO(), "PNG" if image.mode in _PNG_MODES else "TIFF", **kept)
    if file.tell() > limits.IMAGE_BYTES and image.mode in ("L", "RGB", "CMYK"):
        image.save(file := io.BytesIO(), "JPEG", quality=95, **kept)
    return file.getvalue()
