"""The accepted formats, by Pillow's names, their media types, and what models take."""

# What every vendor's API takes.
MODEL_SIDE = 2000
MODEL_BYTES = 5_000_000 // 4 * 3  # 5 MB once it is base64

# The subtypes that mean each format. The first is the one that picledger reports.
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


def media_type_of(format_name: str) -> str:
    return f"image/{_SUBTYPES[format_name][0]}"


def format_named(spelling: str) -> str | None:
    """The format that `png`, `.JPG` or `image/png` means, if it is an accepted one."""
    return _FORMATS.get(
        spelling.partition(";")[0].strip().lower().removeprefix("image/").lstrip(".")
    )
