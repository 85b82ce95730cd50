"""JSON that belongs to someone else, and must go on with nothing lost."""

import json
from typing import Any

import msgspec

from storage.tables.images import digest

Json = dict[str, Any]


def load(body: bytes | bytearray) -> Any:
    """Raises `ValueError` or `RecursionError`."""
    try:
        return msgspec.json.decode(body)
    except msgspec.DecodeError:
        return json.loads(body)  # five times slower, but it keeps half a surrogate pair


def dump(value: object, *, sort_keys: bool = False) -> bytes:
    try:
        return msgspec.json.encode(value, order="sorted" if sort_keys else None)
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value)
        return json.dumps(plain, sort_keys=sort_keys, separators=(",", ":")).encode()


def fingerprint(*parts: object) -> str:
    return digest(dump(parts, sort_keys=True))
