"""Decoding `data` sources."""

import re
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import pybase64

from service.errors import InvalidDataUri
from service.images.sources import size

_HEADER = re.compile(r"\s*data:([^,]{0,500}),", re.IGNORECASE)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def decode(uri: str) -> bytes:
    """The bytes in a data URI. Its base64 may be unpadded, wrapped, spaced or URL-safe."""
    header = _HEADER.match(uri)
    if header is None:
        raise InvalidDataUri("data must be a data URI, which starts like data:image/png;base64,")
    size.require_allowed(len(uri) // 4)  # no spelling takes more than that for a byte
    if not header[1].strip().lower().endswith("base64"):
        raise InvalidDataUri("the data URI must hold base64, as in data:image/png;base64,")
    digits = uri[header.end() :].encode(errors="replace")
    with suppress(ValueError):  # most are in the standard spelling
        size.require_allowed(len(data := pybase64.b64decode(digits, validate=True)))
        return data
    digits = unquote_to_bytes(digits).translate(_URL_SAFE, delete=b" \t\r\n\f").rstrip(b"=")
    size.require_allowed(len(digits) * 3 // 4)
    try:
        return pybase64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError as error:
        raise InvalidDataUri("the data URI holds invalid or incomplete base64") from error


def encode(data: bytes) -> str:
    return f"data:application/octet-stream;base64,{pybase64.b64encode_as_string(data)}"
