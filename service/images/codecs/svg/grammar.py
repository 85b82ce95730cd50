"""Which values a browser accepts for a property. It ignores others, so an earlier one counts.

The patterns are for values in lower case, and without functions.
"""

import re

UNDRAWN_UNITS = r"[sdl]?v(?:[whib]|min|max)|cq(?:[whib]|min|max)|r?(?:lh|cap|ic)|rex|rch|q"
"""This matches the CSS units of length that the renderer cannot convert to pixels."""

_SIZE = rf"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(%|px|pt|pc|in|cm|mm|r?em|ex|ch|{UNDRAWN_UNITS})?"
_LENGTH = f"-?{_SIZE}"
_LENGTHS = rf"{_LENGTH}([\s,]+{_LENGTH})*+,?"
_ANY = ".*"

ONLY_ATTRIBUTES = {
    *("x1", "x2", "y1", "y2", "dx", "dy", "fx", "fy", "fr"),
    *("textLength", "startOffset", "markerWidth", "markerHeight"),
}
"""These lengths cannot be set in CSS."""
GEOMETRY = {"x", "y", "width", "height", "cx", "cy", "r", "rx", "ry"}
"""CSS sets these lengths only on some elements."""

_VALUES = {
    " ".join(ONLY_ATTRIBUTES | GEOMETRY): rf"{_LENGTHS}|auto|stretch|\w+-content|-webkit-.+",
    "opacity fill-opacity stroke-opacity stop-opacity flood-opacity stroke-dashoffset": _LENGTH,
    "stroke-width stroke-miterlimit": _SIZE,
    "stroke-dasharray": f"{_LENGTHS}|none",
    "stroke-linecap": "butt|round|square",
    "stroke-linejoin": "miter|round|bevel",
    "fill-rule clip-rule": "nonzero|evenodd",
    "paint-order": r"normal|((fill|stroke|markers)\s*)+",
    "transform filter marker marker-start marker-mid marker-end": "none",
    "visibility": "visible|hidden|collapse",
    "display": "none|contents|(block|inline|flex|grid|table|flow|list-item|ruby|math|-webkit-).*",
    "font-size": f"{_SIZE}|(x+-)?(small|large)|medium|smaller|larger",
    "font-style": "normal|italic|oblique.*",
    "font-weight": f"{_SIZE}|normal|bold|bolder|lighter",
    "letter-spacing word-spacing line-height": f"{_LENGTH}|normal",
    "baseline-shift": f"{_LENGTH}|baseline|sub|super",
    "text-anchor": "start|middle|end",
    "text-align": "(-webkit-)?(left|right|center)|start|end|justify|match-parent",
    "white-space text-transform text-decoration dominant-baseline alignment-baseline": _ANY,
    "mix-blend-mode isolation overflow direction writing-mode transform-origin transform-box": _ANY,
}
_PATTERNS = {
    name: re.compile(f"inherit|{pattern}", re.DOTALL)
    for names, pattern in _VALUES.items()
    for name in names.split()
}
# The `transform` attribute takes bare numbers as lengths and angles, but the CSS property does not.
_WITHOUT_UNIT = re.compile(
    r"(translate|rotate|skew)[xyz]?\(([^()]*,)?\s*[-+]?[0.]*[1-9][\d.]*\s*[,)]", re.IGNORECASE
)
_NOT_FOR_RESVG = re.compile(rf"[A-Z]|\d(rem|ch|{UNDRAWN_UNITS})\b")


def is_known(name: str) -> bool:
    """Return whether a property's values are listed here. Their case never matters."""
    return name in _PATTERNS


def is_invalid(name: str, value: str) -> bool:
    """Return whether a browser is sure to ignore a declaration."""
    if "(" in value:
        return name == "transform" and _WITHOUT_UNIT.search(value) is not None
    return name in _PATTERNS and not _PATTERNS[name].fullmatch(value.lower())


def is_misread(name: str, value: str) -> bool:
    """Return whether resvg would read an attribute otherwise than a browser does."""
    if name not in _PATTERNS or "(" in value:
        return False
    return _NOT_FOR_RESVG.search(value) is not None or not _PATTERNS[name].fullmatch(value)
