"""The libmagic that `pylibmagic` bundles."""

import os

# pylibmagic edits the library search path, which child processes must not inherit.
_environment = os.environ.copy()
import pylibmagic  # noqa: E402, I001  (makes the next import find its library)
import magic  # noqa: E402

os.environ.clear()
os.environ.update(_environment)

_MAGIC = magic.Magic(mime=True, magic_file=str(pylibmagic.data / "magic.mgc"))


def media_type(head: bytes) -> str:
    """What a file that starts with these bytes is."""
    return _MAGIC.from_buffer(head)
