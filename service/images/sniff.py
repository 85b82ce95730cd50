"""What a file is, by its bytes."""

import importlib
from types import ModuleType

from service.errors import MediaTypeMismatch, UnsupportedImage, quoted


def _load_magic() -> ModuleType:
    try:
        return importlib.import_module("magic")
    except ImportError:
        # It brings its own libmagic, but patches ctypes, so it is the second choice.
        importlib.import_module("pylibmagic")
        return importlib.import_module("magic")


_magic = _load_magic()
_HEAD_BYTES = 2048

# Pillow's name for each accepted format, and the media subtypes that mean it. The first is ours.
_SUBTYPES = {
    "PNG": ("png", "apng", "vnd.mozilla.apng", "x-png"),
    "JPEG": ("jpeg", "jpg", "jpe", "jfif", "pjpeg", "mpo"),
    "WEBP": ("webp",),
    "GIF": ("gif",),
    "HEIF": ("heic", "heif", "heic-sequence", "heif-sequence"),
    "AVIF": ("avif", "avif-sequence"),
    "TIFF": ("tiff", "tif"),
    "BMP": ("bmp", "x-ms-bmp", "x-bmp"),
    "ICO": ("x-icon", "ico", "vnd.microsoft.icon"),
}
_FORMATS = {subtype: name for name, subtypes in _SUBTYPES.items() for subtype in subtypes}
_ACCEPTED = "accepted are PNG, JPEG, WebP, GIF, HEIC, AVIF, TIFF, BMP and ICO"
_IN_WORDS = {
    "image/svg+xml": "an SVG drawing, which must be rendered to PNG first",
    "text/html": "an HTML page",
    "application/pdf": "a PDF document",
    "text/plain": "plain text",
    "application/octet-stream": "data of no known type",
}


def media_type_of(format_name: str) -> str:
    return f"image/{_SUBTYPES[format_name][0]}"


def format_named(spelling: str) -> str | None:
    """The format that `png`, `.JPG` or `image/png` means, if it is an accepted one."""
    return _FORMATS.get(
        spelling.partition(";")[0].strip().lower().removeprefix("image/").lstrip(".")
    )


def sniff(data: bytes) -> str:
    """The format of `data`. Raises `UnsupportedImage`, naming what it is instead."""
    if not data:
        raise UnsupportedImage(f"the file is empty; {_ACCEPTED}")
    found: str = _magic.from_buffer(data[:_HEAD_BYTES], mime=True)
    format_name = format_named(found)
    if format_name is None:
        what = f"{_IN_WORDS[found]} ({found})" if found in _IN_WORDS else found
        raise UnsupportedImage(f"this is {what}; {_ACCEPTED}")
    # AVIF may lead with HEIF's generic brand, and list its own after it.
    if format_name == "HEIF" and b"avif" in data[8 : min(int.from_bytes(data[:4]), _HEAD_BYTES)]:
        return "AVIF"
    return format_name


def require_declared(declared: str | None, format_name: str) -> None:
    """Raise `MediaTypeMismatch` if a `mediaType` was given and means another format."""
    if declared and declared.strip() and format_named(declared) != format_name:
        raise MediaTypeMismatch(
            f"mediaType says {quoted(declared)}, but the bytes are {media_type_of(format_name)}; "
            "correct it or leave it out"
        )
