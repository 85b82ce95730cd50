"""Telling a file's format from its bytes, with the libmagic that is installed with picledger."""

import re

from picledger.errors import UnsupportedImage
from picledger.images.codecs import svg_text
from picledger.images.formats import VECTOR_FORMATS, format_named
from picledger.platform.libmagic import bundled_libmagic

with bundled_libmagic() as database:
    import magic

    _MAGIC = magic.Magic(mime=True, magic_file=database)

_HEAD_BYTES = 2048
_BEFORE_PDF = b"\xef\xbb\xbf \t\r\n"  # what a web script may print before the file
_JPEG_XL = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
# libmagic takes a fragment of a page for plain text, and XHTML for XML.
_HTML = re.compile(rb"(?is).*?<(html|body|div|p|h1|table|section|main)[\s>]")

_ACCEPTED = "the accepted formats are PNG, JPEG, WebP, GIF, HEIC, AVIF, TIFF, BMP, ICO, SVG and PDF"
_IN_WORDS = {
    "text/html": "an HTML page",
    "text/plain": "plain text",
    "application/octet-stream": "data of no known type",
}


def sniff(data: bytes | bytearray) -> str:
    """Return the format of `data`. Raises `UnsupportedImage`, naming what it is instead."""
    if not (head := bytes(data[:_HEAD_BYTES])):
        raise UnsupportedImage(f"the file is empty; {_ACCEPTED}")
    found = _MAGIC.from_buffer(head)
    format_name = format_named(found)
    if format_name in (None, "SVG"):  # libmagic misses many an SVG, and sees some in other files
        if svg_text.is_svg(data):
            return "SVG"
        if head.lstrip(_BEFORE_PDF).startswith(b"%PDF-"):
            return "PDF"
    if format_name is None or format_name == "SVG":
        found = "text/html" if format_name else found
        what = f"{_IN_WORDS[found]} ({found})" if found in _IN_WORDS else found
        raise UnsupportedImage(f"this is {what}; {_ACCEPTED}{_how_to_convert(found, head)}")
    # AVIF may lead with HEIF's generic brand, and list its own after it.
    if format_name == "HEIF" and b"avif" in head[8 : int.from_bytes(head[:4])]:
        return "AVIF"
    return format_name


def _how_to_convert(media_type: str, head: bytes) -> str:
    """Return a sentence that says how to get an image from such a file, if there is a usual way."""
    if media_type == "image/jxl" or head.startswith(_JPEG_XL):
        return ". Convert JPEG XL first: `djxl FILE out.png`"
    if media_type.startswith("video/"):
        return ". Take a frame from the video: `ffmpeg -ss 1 -i FILE -frames:v 1 out.png`"
    if media_type in ("text/html", "application/xhtml+xml") or (
        media_type.startswith("text/") and _HTML.match(head)
    ):
        return (
            ". To show a page, take a screenshot of it: "
            "`chromium --headless --screenshot=out.png --window-size=1280,800 FILE_OR_URL`"
        )
    return ""


def sniff_raster(data: bytes | bytearray) -> str:
    """Return the format of `data`, but refuse an SVG or a PDF, which a PNG cannot replace."""
    if (format_name := sniff(data)) in VECTOR_FORMATS:
        raise UnsupportedImage(f"this is {format_name}, not a raster image")
    return format_name
