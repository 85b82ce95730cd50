"""The bounding box of an element, which `transform-box: fill-box` refers to."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from fontTools.misc.transform import Transform
from fontTools.pens.boundsPen import BoundsPen
from fontTools.pens.transformPen import TransformPen
from fontTools.svgLib.path import parse_path

from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.canvas import Size
from picledger.images.codecs.svg.text_style import Style

_FUNCTION = re.compile(r"(\w+)\s*\(([^)]*)\)")
_ASCENT, _DESCENT = 0.905, 0.212  # Arial's, in ems
_BASELINE_SHIFTS = {"middle": 0.26, "central": 0.35, "hanging": 0.72, "text-before-edge": _ASCENT}


class BoundingBox(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Boxes:
    """Measures the elements of one drawing by tracing their outlines."""

    def __init__(self, by_link: Mapping[str, Element], viewport: Size) -> None:
        self._by_link, self._viewport = by_link, viewport

    def of(self, element: Element, style: Style) -> BoundingBox | None:
        """Return the box in the element's own coordinates, or None if it cannot be measured."""
        pen = BoundsPen(None)
        try:
            self._trace(element, style, pen)
        except (ValueError, IndexError, TypeError, ArithmeticError, RecursionError):
            return None
        left, top, right, bottom = pen.bounds or (0, 0, 0, 0)
        return BoundingBox(left, top, right - left, bottom - top)

    def _trace(self, element: Element, style: Style, pen: Any) -> None:
        x, y = self._point(element, "x", "y")
        children = list(element) if element.tag in ("g", "a", "switch") else []
        if (
            element.tag == "use"
            and (used := self._by_link.get(element.get("href", ""))) is not None
        ):
            if used.tag in ("symbol", "svg"):
                raise ValueError("its viewport scales it")
            children, pen = [used], TransformPen(pen, Transform().translate(x, y))
        for child in children:
            if child.get("display") != "none":
                self._trace(child, style.inside(child), TransformPen(pen, _matrix_of(child)))
        for outline in self._outlines(element, style, x, y):
            parse_path(outline, pen)

    def _outlines(self, element: Element, style: Style, x: float, y: float) -> Iterator[str]:
        match element.tag:
            case "path":
                yield element.get("d", "")
            case "polygon" | "polyline":
                yield f"M{element.get('points', '')}"
            case "line":
                ends = *self._point(element, "x1", "y1"), *self._point(element, "x2", "y2")
                yield "M{} {} {} {}".format(*ends)
            case "rect" | "image" | "foreignObject" | "svg":
                yield _rectangle(x, y, *self._point(element, "width", "height"))
            case "circle" | "ellipse":
                x, y = self._point(element, "cx", "cy")
                radii = ("r", "r") if element.tag == "circle" else ("rx", "ry")
                across, down = self._point(element, *radii)
                arc = f"a{across} {down} 0 0 0"
                yield f"M{x - across} {y}{arc} {2 * across} 0{arc} {-2 * across} 0"
            case "text":
                lines = [span for span in element if "x" in span.attrib] or [element]
                for line in lines:
                    own = style if line is element else style.inside(line)
                    x, baseline = self._point(line, "x", "y")
                    y = baseline if "y" in line.attrib else y
                    y += values.length(line.get("dy"), em=own.size) or 0
                    width = own.width_of(" ".join("".join(line.itertext()).split()))
                    above = _ASCENT - _BASELINE_SHIFTS.get(own.get("dominant-baseline"), 0)
                    height = own.size * (_ASCENT + _DESCENT)
                    yield _rectangle(x - width * own.anchor, y - own.size * above, width, height)

    def _point(self, element: Element, across: str, down: str) -> tuple[float, float]:
        return (
            values.length(element.get(across), self._viewport[0]) or 0,
            values.length(element.get(down), self._viewport[1]) or 0,
        )


def _rectangle(x: float, y: float, width: float, height: float) -> str:
    return f"M{x} {y}h{width}v{height}h{-width}z"


def _matrix_of(element: Element) -> Any:
    matrix = Transform()
    for name, arguments in _FUNCTION.findall(element.get("transform", "")):
        numbers = [float(number) for number in values.NUMBER.findall(arguments)]
        angle = math.radians(numbers[0])
        match name:
            case "matrix":
                matrix = matrix.transform(numbers)
            case "translate" | "scale":
                matrix = getattr(matrix, name)(*numbers)
            case "rotate":
                x, y = numbers[1:] or (0, 0)
                matrix = matrix.translate(x, y).rotate(angle).translate(-x, -y)
            case "skewX" | "skewY":
                matrix = matrix.skew(*((angle, 0) if name == "skewX" else (0, angle)))
    return matrix
