"""The base of the API's types, and reading JSON into them with errors that name the field."""

import codecs
import re
from typing import Annotated, Any, TypeVar

import msgspec

from service import limits
from service.errors import InvalidRequest

T = TypeVar("T")


class ApiModel(msgspec.Struct, rename="camel", frozen=True, kw_only=True, omit_defaults=True):
    """A request or an answer. A field left at its default is left out of the JSON."""


SessionId = Annotated[
    str,
    msgspec.Meta(
        max_length=limits.NAME_CHARACTERS,
        description="The host's id for the conversation. Admins can prune by it.",
    ),
]
TtlSeconds = Annotated[
    float,
    msgspec.Meta(gt=0, le=limits.TTL_SECONDS, description="How long it lives, in seconds."),
]
Cwd = Annotated[str, msgspec.Meta(description="The folder that relative paths start from.")]
# A field that is not part of the API, but is written so often that ignoring it would do harm.
RejectedField = Annotated[Any, msgspec.Meta(extra_json_schema={"x-unlisted": True})]

# JavaScript cuts strings in the middle of an emoji and then escapes the half that is left.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    rb"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>ud[89a-f][0-9a-f]{2}))",
    re.IGNORECASE,
)
_COMPLAINT = re.compile(r"(?P<what>.*?)(?: - at `(?:key` in `)?\$\.?(?P<where>.*)`)?", re.DOTALL)
_MISSING = re.compile(r"Object missing required field `(.*)`")


def may_have_surrogates(body: bytes | bytearray) -> bool:
    return _SURROGATE.search(body) is not None


def fix_surrogates(body: bytes | bytearray) -> bytes | memoryview:
    """JSON without a byte order mark, and with U+FFFD for any half of a surrogate pair."""
    text = memoryview(body)[len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0 :]
    return _ESCAPE.sub(_replace_lone, text) if may_have_surrogates(body) else text


def decode(body: bytes | bytearray, shape: type[T]) -> T:
    """Parse `fix_surrogates` JSON. Raises `InvalidRequest`."""
    try:
        return msgspec.json.decode(fix_surrogates(body), type=shape)
    except msgspec.ValidationError as error:
        raise _explain(error) from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidRequest(f"the body is not JSON in UTF-8: {error}") from error


def convert(value: object, shape: type[T]) -> T:
    """As `decode`, for JSON that is already parsed."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise _explain(error) from error


def _replace_lone(escape: re.Match[bytes]) -> bytes:
    return rb"\ufffd" if escape["lone"] else escape[0]


def _explain(error: msgspec.ValidationError) -> InvalidRequest:
    parts = _COMPLAINT.fullmatch(str(error))
    what, where = (parts["what"], parts["where"]) if parts else (str(error), None)
    if missing := _MISSING.fullmatch(what):
        return InvalidRequest(f"{where + '.' if where else ''}{missing[1]}: is required")
    return InvalidRequest(f"{where or 'the body'}: {what[0].lower()}{what[1:]}")
