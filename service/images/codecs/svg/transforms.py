"""Spelling CSS transforms as the `transform` attribute, which has fewer functions and no units.

resvg ignores a transform that it cannot read, which may leave a text off the canvas.
"""

import math
from typing import Any
from xml.etree.ElementTree import Element

from picledger.images.codecs.svg import canvas, values
from picledger.images.codecs.svg.canvas import Size
from picledger.images.codecs.svg.omissions import Omissions
from picledger.images.codecs.svg.text_style import Style

DECLARED = "css-transform"
"""The cascade leaves an element's CSS transform functions in this attribute."""
SINGLE_PROPERTIES = ("translate", "rotate", "scale")
"""These apply in this order, before `transform`."""

_OWN_BOXES = ("fill-box", "content-box", "stroke-box", "border-box")
_ORIGINS = {"left": "0", "top": "0", "center": "50%", "right": "100%", "bottom": "100%"}
_DEGREES = {"deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}
_SAME_IN_SVG = {"rotate": "rotate", "rotatez": "rotate", "matrix": "matrix"}
_SAME_IN_SVG |= {"skewx": "skewX", "skewy": "skewY"}


def resolve(root: Element, style: Style, omissions: Omissions) -> None:
    """Turn each CSS transform, with its box and its origin, into a plain `transform`."""
    viewport, boxes = canvas.viewport(root), None
    if root.find(".//*[@transform-box]") is not None:
        from picledger.images.codecs.svg.boxes import Boxes  # slow to import

        boxes = Boxes({f"#{element.get('id')}": element for element in root.iter()}, viewport)

    def visit(element: Element, style: Style) -> None:
        for child in element if element.tag != "foreignObject" else ():
            visit(child, style.inside(child))
        declared, written = element.attrib.pop(DECLARED, ""), element.get("transform", "")
        if not declared and not (boxes and written):
            return
        box = (0.0, 0.0, *viewport)
        if boxes and element.get("transform-box") in _OWN_BOXES:
            if (own := boxes.of(element, style)) is None:
                omissions.add("transform-box on a symbol or a damaged shape")
            box = own or box
        functions = [
            _function(token, box[2:], style.size)
            for token in values.words(declared)
            if token.type == "function"
        ]
        if None in functions:
            omissions.add("3D and other rare CSS transforms")
        x, y = _origin(element.attrib.pop("transform-origin", "0 0"), box[2:], style.size)
        x, y = box[0] + x, box[1] + y
        steps = [f"translate({x} {y})", *functions, written, f"translate({-x} {-y})"]
        element.set("transform", " ".join(filter(None, steps)))

    if boxes or any(DECLARED in element.attrib for element in root.iter()):
        visit(root, style.inside(root))


def _origin(written: str, size: Size, em: float) -> tuple[float, float]:
    across, down, *_ = *(word.serialize() for word in values.words(written)), "center", "center"
    if across in ("top", "bottom") or down in ("left", "right"):
        across, down = down, across
    x, y = (
        _number(values.words(_ORIGINS.get(word, word))[0], whole, em)
        for word, whole in zip((across, down), size, strict=True)
    )
    return (0, 0) if math.isnan(x + y) else (x, y)


def _function(function: Any, size: Size, em: float) -> str | None:
    """Spell a CSS transform function as SVG does, or return None if SVG has no such function."""
    name = function.lower_name
    kind = next((one for one in ("translate", "scale") if name.startswith(one)), name)
    axis = name.removeprefix(kind)
    wholes = (1, 1) if kind == "scale" else size[::-1] if axis == "y" else size
    tokens = (token for part in values.arguments(function) for token in part)
    numbers = [_number(token, wholes[at % 2], em) for at, token in enumerate(tokens)]
    if not numbers or any(map(math.isnan, numbers)):
        return None
    if kind in ("translate", "scale"):
        same = 1.0 if kind == "scale" else 0.0
        by_axis = {"x": [numbers[0], same], "y": [same, numbers[0]], "z": [same]}
        numbers = by_axis.get(axis, numbers[:2])
    elif kind == "skew":
        across, down, *_ = (math.tan(math.radians(angle)) for angle in (*numbers, 0))
        kind, numbers = "matrix", [1, down, across, 1, 0, 0]
    elif not (kind := _SAME_IN_SVG.get(name, "")):
        return None
    return f"{kind}({' '.join(map(str, numbers))})"


def _number(token: Any, whole: float, em: float) -> float:
    """Return the value of a length, an angle or a sum of them, or NaN for any other token."""
    try:
        number = values.number([token], {"%": whole / 100, **values.font_units(em), **_DEGREES})
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
