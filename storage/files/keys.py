"""Image ids, and the names that their files are stored under."""

import hashlib
import re

_EXTENSIONS = {"image/png": "png", "image/jpeg": "jpg", "image/webp": "webp", "image/gif": "gif"}
_OUR_KEY = re.compile(
    r"(?:thumbnails/)?([0-9a-f]{2})/(?P<id>\1[0-9a-f]{62})(?:-[0-9a-f]{16})?\.(?:png|jpg|webp|gif)"
)


def digest(data: bytes | bytearray) -> str:
    """The SHA-256 in hex. Of an image's stored bytes, this is its id."""
    return hashlib.sha256(data).hexdigest()


def image_name(image_id: str, media_type: str) -> str:
    return f"{image_id[:2]}/{image_id}.{_EXTENSIONS[media_type]}"


def thumbnail_name(image_id: str) -> str:
    return f"thumbnails/{image_name(image_id, 'image/webp')}"


def image_id_in(key: str) -> str | None:
    """The image that a file belongs to, or None if picledger would not give a file this name."""
    match = _OUR_KEY.fullmatch(key)
    return match["id"] if match else None
