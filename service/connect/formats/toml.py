"""Editing TOML, through tomlkit.

tomlkit takes the comments above a table for the end of the table before, and gathers an array's
tables in one place. So it is given one section at a time, and header lines are handled here.
"""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from picledger.connect.formats.base import Keys, lookup, nested

_DIRECTIVES = re.compile(r"(?:#:.*\n)*")  # such as `#:schema`, which must come first
_HEADER = re.compile(r"(?:^\n)?^[ \t]*(\[.*)\n?", re.MULTILINE)


def parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # tomlkit is slower, but knows TOML 1.1
        return _document(text).unwrap()


def put(text: str, keys: Keys, value: object) -> str:
    edited = _put(text, keys, value)
    _check_edit(text, edited, _leaves_outside(parse(text), keys) | _leaves(value, keys))
    return edited


def remove(text: str, keys: Keys) -> str:
    edited = _remove(text, keys)
    _check_edit(text, edited, _leaves_outside(parse(text), keys))
    return edited


def _put(text: str, keys: Keys, value: object) -> str:
    if keys[:-1] and not _header_of(text, keys[:-1]):
        gap = "\n" if text.endswith("\n") else "\n\n" if text else ""
        extended = text + gap + tomlkit.dumps(nested(keys, value))
        if _stays_valid(text, extended):  # an inline or a dotted table takes no header
            return extended
    before, section, after = _split(text, keys)
    table = section
    while len(keys) > 1 and keys[0] in table:
        table, keys = lookup(table, keys[:1]), keys[1:]
    table[str(keys[0])] = _inline(nested(keys[1:], value))
    return before + tomlkit.dumps(section) + after


def _remove(text: str, keys: Keys) -> str:
    if isinstance(value := lookup(parse(text), keys), dict):
        for name in value:
            text = _remove(text, (*keys, name))
        if header := _header_of(text, keys):
            return text[: header.start()] + text[header.end() :]
    before, section, after = _split(text, keys)
    if lookup(section, keys) is not None:
        del lookup(section, keys[:-1])[keys[-1]]
    return before + tomlkit.dumps(section) + after


def _split(text: str, keys: Keys) -> tuple[str, tomlkit.TOMLDocument, str]:
    """Return the text before the section that holds `keys`, that section, and the text after.

    A section runs from its header to its last value.
    """
    array_header = rf"(?m)^\s*\[\[\s*{re.escape(str(keys[0]))}\s*]]"
    if len(keys) == 1 and re.search(array_header, text):
        return "", _document(text), ""  # an array of tables has a section for each item
    headers = (_header_of(text, keys[:depth]) for depth in range(len(keys) - 1, 0, -1))
    if header := next(filter(None, headers), None):
        start, body = header.span()
    else:
        start = body = found.end() if (found := _DIRECTIVES.match(text)) else 0
    ends = [line.start() for line in _HEADER.finditer(text, body)]
    end = next((end for end in ends if _is_valid(text[start:end])), len(text))
    lines = text[start:end].splitlines(keepends=True)
    while lines and lines[-1].strip()[:1] in ("", "#") and _is_valid("".join(lines[:-1])):
        end -= len(lines.pop())
    return text[:start], _document(text[start:end]), text[end:]


def _is_valid(text: str, parser: Callable[[str], object] = parse) -> bool:
    with suppress(ValueError):
        parser(text)
        return True
    return False


def _stays_valid(text: str, edited: str) -> bool:
    """Return whether the edited text is valid.

    tomllib judges if it could read the original, since tomlkit lets a table be defined twice.
    """
    return _is_valid(edited, tomllib.loads if _is_valid(text, tomllib.loads) else parse)


def _document(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise ValueError(str(error)) from error


def _header_of(text: str, keys: Keys) -> re.Match[str] | None:
    """Find the header line of a table. The match includes a blank line before it."""
    for line in _HEADER.finditer(text):
        with suppress(tomllib.TOMLDecodeError):
            is_match = tomllib.loads(line[1].strip()) == nested(keys, {})
            if is_match and _is_valid(text[: line.start()]):  # and so not inside a string
                return line
    return None


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _inline(item) for name, item in value.items()})
    return table


def _check_edit(text: str, edited: str, expected: dict[Keys, object]) -> None:
    """Raise `ValueError` unless an edit gave the expected values.

    TOML has so many ways to spell a table that no edit is trusted.
    """
    if not _stays_valid(text, edited) or _leaves(parse(edited)) != expected:
        raise ValueError("its tables are laid out in a way that cannot be edited safely")


def _leaves(value: object, keys: Keys = ()) -> dict[Keys, object]:
    if not isinstance(value, dict):
        return {keys: value}
    return {
        path: leaf
        for name, item in value.items()
        for path, leaf in _leaves(item, (*keys, name)).items()
    }


def _leaves_outside(values: object, keys: Keys) -> dict[Keys, object]:
    return {path: leaf for path, leaf in _leaves(values).items() if path[: len(keys)] != keys}
