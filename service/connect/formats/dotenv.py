"""Editing `.env` files. Lines other than `NAME=value` are ignored, as their readers do."""

import re
from typing import Any

from picledger.connect.formats.base import Keys

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(?P<name>[\w.-]+)(?:[ \t]*=|:[ \t])[ \t]*"""
    r"""(?P<quote>["'`]?)(?P<value>(?<=["'`])[\s\S]*?|(?:[^#\r\n]*[^#\s])?)(?P=quote).*\n?""",
    re.MULTILINE,
)


def parse(text: str) -> dict[str, Any]:
    return {found["name"]: found["value"] for found in _ASSIGNMENT.finditer(text)}


def put(text: str, keys: Keys, value: object) -> str:
    """Set a variable. The value is written as it is, so it must need no quotes."""
    if found := _last(text, keys):
        return f"{text[: found.start('value')]}{value}{text[found.end('value') :]}"
    gap = "\n" if text and not text.endswith("\n") else ""
    return f"{text}{gap}{keys[0]}={value}\n"


def remove(text: str, keys: Keys) -> str:
    while found := _last(text, keys):
        text = text[: found.start()] + text[found.end() :]
    return text


def _last(text: str, keys: Keys) -> re.Match[str] | None:
    return {found["name"]: found for found in _ASSIGNMENT.finditer(text)}.get(keys[0])
