"""Editing JSON, with or without comments and trailing commas.

Positions are found in a copy in which those are blanked out, so `json` does all the parsing.
"""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from picledger.connect.formats.base import Keys, nested

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)")
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_COMMA = re.compile(r"\s*,")
_REST_OF_LINE = re.compile(r"(?:[ \t]*(?://[^\r\n]*|/\*[\s\S]*?\*/))*(?:[ \t]*(?=[\r\n]))?")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """Where a member of an object, or an item of a list, stands in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def parse(text: str) -> dict[str, Any]:
    _, plain = _blanked(text)
    values = json.loads(plain) if plain.strip() else {}
    if not isinstance(values, dict):
        raise ValueError("it does not hold a JSON object")
    return values


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value. A lone surrogate is written as an escape, since UTF-8 cannot hold one."""
    return _put(text, keys, value).encode(errors="backslashreplace").decode()


def _put(text: str, keys: Keys, value: object) -> str:
    if not _blanked(text)[0].strip():
        text += "\n{}\n" if text and not text.endswith("\n") else "{}\n"
    source = _Source(text)
    opening = source.root
    for depth, key in enumerate(keys, 1):
        if (member := source.find(opening, key)) is None:
            return source.append(opening, key, nested(keys[depth:], value))
        opening = member.value_start
    assert member
    spelled = source.spell(value, source.indent_before(member.start))
    return text[: member.value_start] + spelled + text[member.end :]


def remove(text: str, keys: Keys) -> str:
    source = _Source(text)
    opening = source.root
    for key in keys:
        member = source.find(opening, key)
        assert member
        parent, opening = opening, member.value_start
    assert member
    text = source.cut(parent, member)
    is_repeated = isinstance(member.key, str) and _Source(text).find(parent, member.key)
    return remove(text, keys) if is_repeated else text


def _blanked(text: str) -> tuple[str, str]:
    """Return the text with its comments blanked out, and that with trailing commas blanked too."""
    with suppress(ValueError):  # Claude Code's file is plain JSON, and can run to megabytes
        json.loads(text)
        return text, text
    code = _blank(_COMMENTS, text)
    return code, _blank(_TRAILING_COMMAS, code)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


class _Source:
    """A valid JSON text, in which an object or a list is named by its opening bracket's offset."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._code, self._plain = _blanked(text)
        self.root = self._plain.index("{")
        indented = re.search(r'^([ \t]+)"', self._code, re.MULTILINE)
        self._step = indented[1] if indented else "  "

    def find(self, opening: int, key: str | int) -> _Member | None:
        """Return the last member with this key, which is the one that counts."""
        members, _ = self._members(opening)
        return next((member for member in reversed(members) if member.key == key), None)

    def indent_before(self, position: int) -> str | None:
        """Return the white space that leads up to a position, or None if its line has more."""
        before = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return None if before.strip() else before

    def spell(self, value: object, indent: str | None) -> str:
        if indent is None or not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        spelled = json.dumps(value, ensure_ascii=False, indent=self._step)
        return spelled.replace("\n", f"\n{indent}")

    def append(self, opening: int, key: str | int, value: object) -> str:
        text, (members, closing) = self._text, self._members(opening)
        label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
        if not members:
            line = text[text.rfind("\n", 0, opening) + 1 : opening]
            outer = line.removesuffix(line.lstrip())
            inner, at = outer + self._step, len(text[:closing].rstrip())
            ending = "" if "\n" in text[at:closing] else f"\n{outer}"
            return f"{text[:at]}\n{inner}{label}{self.spell(value, inner)}{ending}{text[at:]}"
        last = members[-1]
        indent = self.indent_before(last.start)
        added = label + self.spell(value, indent)
        if indent is None:
            return f"{text[: last.end]}, {added}{text[last.end :]}"
        if comma := _COMMA.match(self._code, last.end):
            at = _skip(_REST_OF_LINE, text, comma.end())
            return f"{text[:at]}\n{indent}{added},{text[at:]}"
        at = _skip(_REST_OF_LINE, text, last.end)
        return f"{text[: last.end]},{text[last.end : at]}\n{indent}{added}{text[at:]}"

    def cut(self, opening: int, member: _Member) -> str:
        text, (members, closing) = self._text, self._members(opening)
        comma = _COMMA.match(self._code, member.end)
        start, end = member.start, comma.end() if comma else member.end
        indent = self.indent_before(start)
        comments = [found[1] for found in _COMMENTS.finditer(text, start, end) if found[1]]
        kept = "".join(f"{comment}\n{indent or ''}" for comment in comments)
        before, after = text[:start], text[end:]
        if not kept:
            if indent is None:
                before = before.rstrip(" ")
            elif re.match(r"[ \t]*\r?\n", after):
                before = before.removesuffix(f"\n{indent}")
            if len(members) == 1 and not (text[opening + 1 : start] + text[end:closing]).strip():
                before, after = text[: opening + 1], text[closing:]
        if not comma and len(members) > 1:
            at = self._code.index(",", members[-2].end)
            before = before[:at] + before[at + 1 :]
        return before + kept + after

    def _members(self, opening: int) -> tuple[list[_Member], int]:
        """Return the members of an object or a list, and the position of its closing bracket."""
        plain, end = self._plain, opening + 1
        members: list[_Member] = []
        while plain[start := _skip(_SEPARATORS, plain, end)] not in "]}":
            key, value_start = len(members), start
            if plain[opening] == "{":
                key, end = _DECODER.raw_decode(plain, start)
                value_start = _skip(_SEPARATORS, plain, end)
            _, end = _DECODER.raw_decode(plain, value_start)
            members.append(_Member(key, start, value_start, end))
        return members, start


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    return found.end() if (found := pattern.match(text, position)) else position
