"""Reading, writing and hashing clients' JSON without changing any value."""

import json
from typing import Any

import msgspec

from service import limits
from service.schemas import large_json, parsing
from storage.files import digest
from storage.schema import ADMIN

Json = dict[str, Any]

# Several times the text that the largest context holds.
_ONE_STEP_BYTES = 32 * limits.MIB


def load(body: bytes | bytearray) -> Any:
    """Raises `ValueError`, `RecursionError` or `TooLarge`."""
    return large_json.load(body, parsing.parse_exactly, _ONE_STEP_BYTES)


def dump(value: object, *, sort_keys: bool = False) -> bytes:
    try:
        return msgspec.json.encode(value, order="sorted" if sort_keys else None)
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value)
        return json.dumps(plain, sort_keys=sort_keys, separators=(",", ":")).encode()


def owner_parts(owner: str) -> list[str]:
    """What keeps users' fingerprints apart. `ADMIN` has none, so stored ones stay valid."""
    return [] if owner == ADMIN else [owner]


def fingerprint(*parts: object) -> str:
    return digest(dump(parts, sort_keys=True))
