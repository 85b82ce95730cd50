"""Reading JSON into requests, with errors that name the field."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from picledger import limits
from picledger.errors import InvalidRequest
from picledger.schemas import large_json
from picledger.schemas.base import ApiRequest

T = TypeVar("T")
R = TypeVar("R", bound=ApiRequest)

# JavaScript cuts strings in the middle of an emoji and then escapes the half that is left.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    rb"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>ud[89a-f][0-9a-f]{2}))",
    re.IGNORECASE,
)
# msgspec reports a field only in its message.
_MESSAGE = re.compile(r"(?P<what>.*?)(?: - at `(?:key` in `)?\$\.?(?P<where>[^`]*)`)?", re.DOTALL)
_MISSING = re.compile(r"Object missing required field `(.*)`")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_TOO_LONG = re.compile(r"Expected `(str|array|object)` of length <= ([0-9]+)")


def decode(body: bytes | bytearray, schema: type[R], limit: int = limits.JSON_BYTES) -> R:
    """Decode a request. Raises `InvalidRequest` or `TooLarge`. Use a thread for a large body."""
    with syntax_errors():
        value = large_json.load(body, parse, limit)
        if schema.verbatim and isinstance(value, dict) and b"\\u" in body:
            value |= {name: None for name in schema.verbatim if name in value}  # frees them first
            exact = large_json.load(body, parse_exactly, limit)
            value |= {name: exact[name] for name in schema.verbatim if name in exact}
    return convert(value, schema)


def convert(value: object, schema: type[T]) -> T:
    """Convert parsed JSON to `schema`, or raise `InvalidRequest` with the field at fault."""
    try:
        return msgspec.convert(value, schema)
    except msgspec.ValidationError as error:
        raise _explain(error, schema) from error


def parse(text: bytes | bytearray | memoryview) -> Any:
    """Parse JSON as clients really send it, after `fix_surrogates` if need be."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return msgspec.json.decode(fix_surrogates(text))


def parse_exactly(text: bytes | bytearray | memoryview) -> Any:
    """Parse JSON and lose nothing, not even half of a surrogate pair."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(bytes(text))  # five times slower


def fix_surrogates(text: bytes | bytearray | memoryview) -> bytes:
    """Remove a byte order mark from JSON, and put U+FFFD for any half of a surrogate pair."""
    text = bytes(text).removeprefix(codecs.BOM_UTF8)
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["lone"] else escape[0], text)


@contextmanager
def syntax_errors() -> Iterator[None]:
    """Turn what the parsers raise into `InvalidRequest`."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InvalidRequest(f"the body is not JSON in UTF-8: {error}") from error


def _explain(error: msgspec.ValidationError, schema: type[Any]) -> InvalidRequest:
    parts = _MESSAGE.fullmatch(str(error))
    what, where = (parts["what"], parts["where"] or "") if parts else (str(error), "")
    if missing := _MISSING.fullmatch(what):
        return InvalidRequest("is required", field=f"{where}.{missing[1]}".lstrip("."))
    if unknown := _UNKNOWN.fullmatch(what):
        reason = _unknown_field(unknown[1], _fields_at(inspect.type_info(schema), where))
        return InvalidRequest(reason, field=f"{where}.{unknown[1][:100]}".lstrip("."))
    if too_long := _TOO_LONG.fullmatch(what):
        unit = "characters" if too_long[1] == "str" else "entries"
        what = f"is over the limit of {int(too_long[2]):,} {unit}"
    if what.startswith("Expected `str` matching regex"):
        what = "a name is empty, or holds a character that is not allowed"
    reason = what[0].lower() + what[1:300]
    return InvalidRequest(reason, field=where) if where else InvalidRequest(f"the body: {reason}")


def _unknown_field(name: str, fields: dict[str, inspect.Type]) -> str:
    for outer, kind in fields.items():
        if name in _fields_of(kind):
            return f'goes inside {outer}, as in {{"{outer}": {{"{name}": ...}}}}'
    return f"there is no such field; the fields here are {', '.join(fields)}"


def _fields_at(kind: inspect.Type, path: str) -> dict[str, inspect.Type]:
    """Return the fields of the object at a path such as `images[0].image`."""
    for step in re.findall(r"\[[^]]*\]|[^.[]+", path):
        match _unwrap(kind):
            case inspect.ListType(item_type=item) | inspect.DictType(value_type=item):
                kind = item
            case _:
                kind = _fields_of(kind).get(step, kind)
    return _fields_of(kind)


def _fields_of(kind: inspect.Type) -> dict[str, inspect.Type]:
    fields = struct.fields if isinstance(struct := _unwrap(kind), inspect.StructType) else ()
    return {field.encode_name: field.type for field in fields}


def _unwrap(kind: inspect.Type) -> inspect.Type:
    """Return a type without its annotations, and without the None of an optional one."""
    if isinstance(kind, inspect.Metadata):
        return _unwrap(kind.type)
    return _unwrap(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind
