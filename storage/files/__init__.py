"""Where image files are kept: the interface, a folder, and an S3 bucket."""

from storage.files.base import (
    EXTENSIONS,
    MARKER,
    Files,
    Staged,
    image_id_in,
    image_name,
    thumbnail_name,
)

__all__ = ["EXTENSIONS", "MARKER", "Files", "Staged", "image_id_in", "image_name", "thumbnail_name"]
