"""Decoding `data` sources."""

import re
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import pybase64

from picledger import limits
from picledger.errors import InvalidDataUri
from picledger.images.formats import require_allowed_size

_HEADER = re.compile(r"\s*data:([^,]{0,500}),", re.IGNORECASE)
_ESCAPES = {
    form % byte: bytes([byte]) for byte in b"+/=-_ \t\r\n" for form in (b"%%%02X", b"%%%02x")
}
_MARKUP = re.compile(r"(?:\s|\ufeff|%EF%BB%BF|%0[9AD]|%20)*+(?:<|%3C)", re.IGNORECASE)
_BARE_MARKUP = re.compile(r"[\s\ufeff]*+<")
_PIECE = re.compile(rb".{1,65536}[^%]*", re.DOTALL)  # it ends before an escape, not inside one
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def decode(uri: str, limit: int = limits.IMAGE_BYTES) -> bytes:
    """Return the bytes in a data URI. Its base64 may be unpadded, wrapped, spaced or URL-safe.

    An SVG may be text instead, as it is or percent-encoded, and may even lack the URI's header.
    """
    if _BARE_MARKUP.match(uri):
        require_allowed_size(len(data := uri[: limit + 1].encode(errors="replace")), limit)
        return data
    header = _HEADER.match(uri)
    if header is None:
        raise InvalidDataUri("data must be a data URI, which starts like data:image/png;base64,")
    require_allowed_size(len(uri) // 4, limit)  # no spelling takes more than that for a byte
    if _MARKUP.match(uri, header.end()):
        require_allowed_size(len(data := _unquoted(uri[header.end() :])), limit)
        return data
    if not header[1].strip().lower().endswith("base64"):
        raise InvalidDataUri("the data URI must hold base64, as in data:image/png;base64,")
    digits = uri[header.end() :].encode(errors="replace")
    with suppress(ValueError):  # most are in the standard spelling
        require_allowed_size(len(data := pybase64.b64decode(digits, validate=True)), limit)
        return data
    for escape, character in _ESCAPES.items():  # `unquote` would make an object for each escape
        digits = digits.replace(escape, character)
    digits = digits.translate(_URL_SAFE, delete=b" \t\r\n\f").rstrip(b"=")
    require_allowed_size(len(digits) * 3 // 4, limit)
    try:
        return pybase64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError as error:
        raise InvalidDataUri("the data URI holds invalid or incomplete base64") from error


def _unquoted(text: str) -> bytes:
    """Decode percent escapes. A percent sign that starts none, as in `width="100%"`, stays.

    It goes piece by piece, because `unquote_to_bytes` makes an object for each escape.
    """
    pieces = _PIECE.finditer(text.encode(errors="replace"))
    return b"".join(unquote_to_bytes(piece[0]) for piece in pieces)


def encode(data: bytes) -> str:
    return f"data:application/octet-stream;base64,{pybase64.b64encode_as_string(data)}"
