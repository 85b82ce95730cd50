"""File names for images that are downloaded or saved."""

import re
import unicodedata
from urllib.parse import quote, unquote

from picledger import limits
from picledger.images.formats import format_named
from picledger.platform import paths

_STEM_BYTES = 150
_EXTENSIONS = {"image/jpeg": "jpg"}
# This matches what Windows forbids, control characters, and marks that can disguise an extension.
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\s\x00-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069]+')
_PAGE = re.compile(r" \(page [0-9]{1,10}\)\Z")
_DEVICE = re.compile(paths.DEVICE_NAME, re.IGNORECASE)
# Some browsers take a percent sign in `filename` for an escape.
_NOT_PLAIN = re.compile(r"[^ -~]|[%;]")
_DISPOSITION = re.compile(r"""inline; filename="([^"]*)"(?:; filename\*=UTF-8''(\S+))?""")


def file_name(wanted: str | None, media_type: str) -> str:
    """Return a name like `wanted` that every platform allows, with the type's extension."""
    stem = _FORBIDDEN.sub(" ", unicodedata.normalize("NFC", wanted or "")).strip()
    extension = _EXTENSIONS.get(media_type) or media_type.removeprefix("image/")
    page = _PAGE.search(stem)
    before, dot, after = (stem := _PAGE.sub("", stem)).rpartition(".")
    if dot and after.isalnum() and (named := format_named(after)):
        stem = before
        extension = (
            after if after.lower() == "jpeg" and named == format_named(media_type) else extension
        )
    stem = stem.encode(errors="ignore")[:_STEM_BYTES].decode(errors="ignore")
    stem = stem.lstrip(" .-~").rstrip(" .") or "image"
    return f"{'_' if _DEVICE.match(stem) else ''}{stem}{page[0] if page else ''}.{extension}"


def of_page(name: str | None, page: int) -> str:
    """Return a name for one page of a PDF, so that no two pages are saved under the same."""
    suffix = f" (page {page})"
    return _PAGE.sub("", name or "document.pdf")[: limits.NAME_CHARACTERS - len(suffix)] + suffix


def disposition(name: str | None, media_type: str) -> str:
    """Return a Content-Disposition header. A name outside ASCII is spelled twice (RFC 6266)."""
    full = file_name(name, media_type)
    plain = _NOT_PLAIN.sub("_", full)
    exact = "" if plain == full else f"; filename*=UTF-8''{quote(full, safe='')}"
    return f'inline; filename="{plain}"{exact}'


def from_disposition(header: str) -> str | None:
    """Return the file name in a header that `disposition` wrote, or None for any other."""
    found = _DISPOSITION.fullmatch(header)
    return unquote(found[2] or found[1]) if found else None
