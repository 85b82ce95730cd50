"""A tool's arguments as clients really send them.

Some put an array or an object into a string, at any depth, or every number and boolean. The
request's own types say what was meant, so a text that only looks like JSON stays a text.

Models also fill the optional arguments that they do not use, with `0`, `""` or `"null"`.
"""

import json
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from picledger import limits
from picledger.errors import InvalidRequest
from picledger.schemas import large_json, parsing

T = TypeVar("T")

PACKED = "$packed"
"""This is the only key of arguments that all came as a single string."""

_STARTS_JSON = re.compile(r'\s*[\[{"]')
_STARTS_ARRAY = re.compile(r"\s*\[")
_NO_VALUE = re.compile(r"\s*(null|none|undefined)?\s*", re.IGNORECASE)
_NO_NAME = re.compile(r"\s*(null|None|undefined)?\s*")
_ZEROS = re.compile(r"[\s\[\],0]*")
# In these fields any text could be meant, so none counts as a filler.
_PROSE = ("caption", "header", "detail", "description", "query", "note")
_ANSWER = ("selected", "custom", "comment")
# A file or folder could be named 0.
_FILE_NAMES = ("path", "dir", "name")
_NUMBER = re.compile(r"\s*-?[0-9]{1,15}(\.[0-9]{1,15})?\s*")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def read(arguments: object, schema: type[T]) -> T:
    """Convert a tool's arguments to `schema`. Raises `InvalidRequest` or `TooLarge`.

    A string may hold images, so call this in a thread.
    """
    if isinstance(arguments, dict) and PACKED in arguments:
        arguments = arguments[PACKED] or {}
    return parsing.convert(_coerce(arguments, inspect.type_info(schema), ""), schema)


def _coerce(value: Any, kind: inspect.Type, path: str) -> Any:
    """Make a value fit its type. One that cannot is left as it is, for the conversion to report."""
    match kind, value:
        case inspect.Metadata(), _:
            return _coerce(value, kind.type, path)
        case inspect.UnionType(), _:
            return _coerce(value, _member_for(value, kind), path)
        case inspect.ListType() | inspect.StructType(), str() if _STARTS_JSON.match(value):
            return _coerce(_parse(value, path), kind, path)
        case inspect.ListType(), list():
            return [_coerce(one, kind.item_type, f"{path}[{at}]") for at, one in enumerate(value)]
        case inspect.ListType(), dict() | str():
            return _coerce([value], kind, path)
        case inspect.StructType(), dict():
            return value | {
                name: _coerce_field(value[name], field, f"{path}.{name}".lstrip("."))
                for field in kind.fields
                if (name := field.encode_name) in value
            }
        case inspect.BoolType(), str() | int():
            return _BOOLEANS.get(str(value).strip().lower(), value)
        case inspect.IntType(), str() if _NUMBER.fullmatch(value):
            return _coerce(float(value), kind, path)
        case inspect.IntType(), float() if value.is_integer():
            return int(value)
        case inspect.StrType(), int() | float():
            return json.dumps(value)
    return value


def _coerce_field(value: Any, field: inspect.Field, path: str) -> Any:
    is_optional = isinstance(field.type, inspect.UnionType) and field.type.includes_none
    if is_optional and _is_filler(value, field.name):
        return None
    coerced = _coerce(value, field.type, path)
    is_blank = isinstance(coerced, dict) and all(one is None for one in coerced.values())
    return None if is_optional and is_blank else coerced


def _is_filler(value: Any, name: str) -> bool:
    """Return whether the value of an optional field can only stand for no value."""
    if name in _PROSE + _ANSWER or isinstance(value, bool):
        return False
    match value:
        case str() if name in _FILE_NAMES:
            return bool(_NO_NAME.fullmatch(value))
        case str():
            return bool(_NO_VALUE.fullmatch(value) or _ZEROS.fullmatch(value))
        case list():
            return all(one in (0, "0") for one in value)
    return bool(value == 0)


def _member_for(value: Any, union: inspect.UnionType) -> inspect.Type:
    """Return the union's list type if the value is an array, and otherwise its first type."""
    first, is_text = union.types[0], isinstance(value, str)
    if isinstance(value, list) or (is_text and _STARTS_ARRAY.match(value)):
        return next((one for one in union.types if isinstance(one, inspect.ListType)), first)
    return first


def _parse(text: str, path: str) -> Any:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return large_json.load(text.encode(errors="replace"), parsing.parse, limits.MCP_JSON_BYTES)
    raise InvalidRequest("is a string with broken JSON in it; give the value itself", field=path)
