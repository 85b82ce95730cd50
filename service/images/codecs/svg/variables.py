"""CSS variables, and `light-dark()`."""

import re

import tinycss2

from picledger.images.codecs.svg import values

_DYNAMIC = re.compile(r"var\(|light-dark\(", re.IGNORECASE)
_LONGEST_VALUE = 10_000


def is_dynamic(value: str) -> bool:
    return "(" in value and _DYNAMIC.search(value) is not None


class Variables:
    """The variables that one element declares, which hide those that it inherits."""

    def __init__(self, declared: dict[str, str], outer: "Variables | None" = None) -> None:
        self._declared, self._outer = declared, outer
        self._known: dict[str, str] = {}

    def substitute(self, value: str) -> str:
        """Return a value as a light theme sees it, or "" if it needs a variable that is not set."""
        if not is_dynamic(value):
            return value
        if value not in self._known:
            self._known[value] = ""  # what a variable that refers to itself comes to
            self._known[value] = self._expanded(value)
        return self._known[value]

    def _get(self, name: str) -> str:
        if name in self._declared:
            return self.substitute(self._declared[name])
        return self._outer._get(name) if self._outer else ""

    def _expanded(self, value: str) -> str:
        result = ""
        for token in tinycss2.parse_component_value_list(value, skip_comments=True):
            part = token.serialize()
            if token.type == "function" and token.lower_name == "var":
                name, _, fallback = tinycss2.serialize(token.arguments).partition(",")
                part = self._get(name.strip()) or self.substitute(fallback.strip())
            elif token.type == "function" and token.lower_name == "light-dark":
                part = self.substitute(" ".join(t.serialize() for t in values.arguments(token)[0]))
            elif is_dynamic(part) and part.endswith(")"):
                start, _, inside = part[:-1].partition("(")
                part = (inside := self.substitute(inside)) and f"{start}({inside})"
            if not part or len(result := result + part) > _LONGEST_VALUE:
                return ""
        return result.strip()
