"""The accepted formats, by Pillow's names, their media types, and the sizes of renditions."""

from picledger import limits
from picledger.errors import MediaTypeMismatch, TooLarge, quoted

# Every vendor's API takes an image within these limits.
MODEL_MIN_SIDE = 32
MODEL_SIDE = 2000
MODEL_BYTES = 5_000_000 // 4 * 3  # 5 MB once it is base64
# As base64, with a tool's text beside it, this stays under the 1 MB that some MCP clients allow.
TOOL_RESULT_BYTES = 720_000

# A card 320 CSS pixels wide is sharp on a screen of twice the density.
THUMBNAIL_SIDE = 640
# An image more than this many times as high as it is wide is a page. A phone's screen is not.
LONG_PAGE_RATIO = 3

# Each format goes by these media subtypes. The first is the one that picledger reports.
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
    "SVG": ("svg+xml", "svg", "svgz", "svg+xml-compressed"),
    "PDF": ("pdf", "x-pdf"),
}
# These are drawn by a renderer, and stored as PNG.
VECTOR_FORMATS = ("SVG", "PDF")
_FORMATS = {subtype: name for name, subtypes in _SUBTYPES.items() for subtype in subtypes}


def media_type_of(format_name: str) -> str:
    return f"{'application' if format_name == 'PDF' else 'image'}/{_SUBTYPES[format_name][0]}"


def format_named(spelling: str) -> str | None:
    """Return the accepted format that `png`, `.JPG` or `image/png` means, or else None."""
    media_type = spelling.partition(";")[0].strip().lower()
    return _FORMATS.get(media_type.removeprefix("image/").removeprefix("application/").lstrip("."))


def require_declared(declared: str | None, format_name: str) -> None:
    """Raise `MediaTypeMismatch` if a `mediaType` was given and means another format."""
    if declared and declared.strip() and format_named(declared) != format_name:
        raise MediaTypeMismatch(
            f"mediaType says {quoted(declared)}, but the bytes are {media_type_of(format_name)}; "
            "correct it or leave it out"
        )


def require_allowed_size(size: int, limit: int = limits.IMAGE_BYTES) -> None:
    if size > limit:
        raise TooLarge(f"the image is over the limit of {limit // limits.MIB} MiB")


def thumbnail_rows(width: int, height: int) -> int:
    """Return how many rows a thumbnail shows: all of them, or the top of a very tall image."""
    is_page = height > LONG_PAGE_RATIO * width
    return min(height, max(width * 4 // 3, THUMBNAIL_SIDE)) if is_page else height
