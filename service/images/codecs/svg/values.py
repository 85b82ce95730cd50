"""CSS lengths and arithmetic."""

import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tinycss2

_LENGTH = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)([a-z%]*)\s*", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4}
FONT_SIZE = 16.0
_LONGEST = 1e12
_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {
    "calc": sum,
    "min": min,
    "max": max,
    "clamp": statistics.median,
}


def length(text: str | None, whole: float | None = None, em: float = FONT_SIZE) -> float | None:
    """Return a length in pixels, or None for a keyword or a percentage of an unknown `whole`."""
    if not (found := _LENGTH.fullmatch(text or "")):
        return None
    units = _PIXELS | font_units(em)
    unit = (whole and whole / 100) if found[2] == "%" else units.get(found[2].lower())
    return None if unit is None else round(max(-_LONGEST, min(_LONGEST, float(found[1]) * unit)), 9)


def font_units(em: float) -> dict[str, float]:
    """Return the pixels in each unit that depends on a font's size."""
    return {"em": em, "ex": em / 2, "ch": em / 2, "rem": FONT_SIZE}


def number(tokens: Sequence[Any], names: Mapping[str, float]) -> float:
    """Return the value of a `calc()` expression, with lengths in pixels. Raises `ValueError`.

    `names` gives the values of words, and of further units such as `%`.
    """
    terms, operator = [0.0], "+"
    for token in tokens:
        if token.type == "literal":
            operator = token.value
        elif token.type != "whitespace":
            operand = _operand(token, names)
            if operator == "*":
                terms[-1] *= operand
            elif operator == "/" and operand:
                terms[-1] /= operand
            elif operator in "+-":
                terms.append(-operand if operator == "-" else operand)
            else:
                raise ValueError(operator)
    return sum(terms)


def arguments(function: Any) -> list[list[Any]]:
    """Return the tokens between a CSS function's commas, without white space."""
    parts: list[list[Any]] = [[]]
    for token in function.arguments:
        if token == ",":
            parts.append([])
        elif token.type != "whitespace":
            parts[-1].append(token)
    return parts


def words(text: str) -> list[Any]:
    """Return the tokens of a CSS value, without white space."""
    tokens = tinycss2.parse_component_value_list(text, skip_comments=True)
    return [token for token in tokens if token.type != "whitespace"]


def _operand(token: Any, names: Mapping[str, float]) -> float:
    if token.type == "() block":
        return number(token.content, names)
    if token.type == "function" and token.lower_name in _FUNCTIONS:
        return _FUNCTIONS[token.lower_name]([number(part, names) for part in arguments(token)])
    unit = "%" if token.type == "percentage" else getattr(token, "lower_unit", "")
    if unit in names:
        return float(token.value * names[unit])
    written = token.serialize()
    if (value := names.get(written, length(written))) is None:
        raise ValueError(written)
    return value
