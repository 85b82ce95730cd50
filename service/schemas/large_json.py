"""Parsing large JSON without stopping the event loop.

A JSON parser holds the GIL until it is done, so a thread alone does not help. But a large body is
large because of a few long strings, the images. They are cut out and parsed one at a time, and
other threads run in between. Call these functions in a thread.
"""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from picledger import limits
from picledger.errors import TooLarge

Parse = Callable[[bytes | bytearray | memoryview], Any]

_BACKSLASH = ord("\\")
_WIDE_ESCAPE = re.compile(rb"\\u(?!00)")


def load(body: bytes | bytearray, parse: Parse, limit: int = limits.JSON_BYTES) -> Any:
    """Return what `parse(body)` would, but give it only `limit` bytes or one string at a time."""
    if len(body) <= min(limit, limits.WIDE_TEXT_BYTES):
        return parse(body)
    if len(body) <= limit:
        for _ in _strings(body):  # only to check them
            pass
        return parse(body)
    outline, strings = split(body, parse, limit)
    return join(parse(outline), strings)


def split(
    body: bytes | bytearray, parse: Parse, limit: int
) -> tuple[bytes | bytearray, dict[str, str]]:
    """Return `body` with a marker for each long string, and the strings keyed by their markers.

    Raises `TooLarge` if the rest is over `limit`.
    """
    outline, strings, prefix = bytearray(), dict[str, str](), secrets.token_hex(8)
    copied = 0
    for start, end in _strings(body):
        _require_within(len(outline) + start - copied, limit)
        if end - start > limits.LONG_STRING_BYTES:
            marker = f"{prefix}{len(strings)}"
            strings[marker] = parse(memoryview(body)[start:end])
            outline += body[copied:start] + f'"{marker}"'.encode()
            copied = end
    _require_within(len(outline) + len(body) - copied, limit)
    return outline + body[copied:], strings


def join(value: Any, strings: Mapping[str, str]) -> Any:
    """Put the strings from `split` back into its parsed outline, or a part of it."""
    if not strings:
        return value
    if isinstance(value, str):
        return strings.get(value, value)
    if isinstance(value, list):
        return [join(item, strings) for item in value]
    if isinstance(value, dict):
        return {strings.get(key, key): join(item, strings) for key, item in value.items()}
    return value


def _strings(body: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """Yield each string's start and end. Raises `TooLarge` past `limits.WIDE_TEXT_BYTES`."""
    end = wide_bytes = 0
    while (start := body.find(b'"', end)) >= 0 and (end := _end_of_string(body, start)):
        is_long = end - start > limits.LONG_STRING_BYTES
        if is_long and len(body) > limits.WIDE_TEXT_BYTES and _is_wide(body, start, end):
            wide_bytes += end - start
        if wide_bytes > limits.WIDE_TEXT_BYTES:
            most = limits.WIDE_TEXT_BYTES // limits.MIB
            raise TooLarge(f"the body has over {most} MiB of long texts that are not all ASCII")
        yield start, end


def _is_wide(body: bytes | bytearray, start: int, end: int) -> bool:
    escape = body.find(b"\\", start, end)  # far quicker over base64 than the pattern is
    return (
        bool(escape >= 0 and _WIDE_ESCAPE.search(body, escape, end))
        or not body[start:end].isascii()
    )


def _end_of_string(body: bytes | bytearray, start: int) -> int:
    """Return the position after a string's closing quote, or 0 if there is none."""
    at = start
    while (at := body.find(b'"', at + 1)) >= 0:
        before = at - 1
        while body[before] == _BACKSLASH:
            before -= 1
        if (at - before) % 2:
            break
    return at + 1


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(
            f"the body has over {limit // limits.MIB} MiB of JSON besides its images and long texts"
        )
