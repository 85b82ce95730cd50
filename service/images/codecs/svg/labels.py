"""Turning the HTML in each `foreignObject`, as Mermaid and draw.io write labels, into SVG text."""

import re
from xml.etree.ElementTree import Element, SubElement

from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.layout import Box, place
from picledger.images.codecs.svg.text_style import FontChooser, Style

# A label's box was sized for its author's font. Ours may need to be a little smaller to fit it.
_ZOOMS = (1, 0.95, 0.9, 0.85, 0.8)
_SLACK = 3
_REPEAT = re.compile(r"repeat\(\s*([0-9]{1,3})\s*,")
_KEPT = ("id", "transform", "opacity", "display", "clip-path", "mask", "filter")
# An SVG's own paint and text settings do not reach its HTML.
_RESET = {
    "stroke": "none",
    "fill-opacity": "1",
    "text-anchor": "start",
    "direction": "ltr",
    "dominant-baseline": "auto",
}


def convert(parent: Element, fonts: FontChooser, viewport: tuple[float, float]) -> None:
    _convert_inside(parent, Style(fonts).inside(parent), viewport)


def as_html(flow: Element) -> None:
    """Turn Inkscape's flowed text, which is paragraphs in a rectangle, into an HTML label."""
    region = flow.find("flowRegion/rect")
    box = {} if region is None else region.attrib
    flow.attrib.update({name: box[name] for name in ("x", "y", "width", "height") if name in box})
    flow.tag = "foreignObject"
    for element in flow.iter():
        if "fill" in element.attrib:
            element.set("color", element.attrib["fill"])
        if element.tag == "flowPara":
            element.set("display", "block")


def _convert_inside(parent: Element, style: Style, viewport: tuple[float, float]) -> None:
    for index, child in enumerate(parent):
        if child.get("display") == "none":
            continue
        if child.tag == "foreignObject":
            parent[index] = _label(child, style, viewport)
        elif len(child):
            _convert_inside(child, style.inside(child), viewport)


def _label(source: Element, style: Style, viewport: tuple[float, float]) -> Element:
    x, y, width, height = (
        values.length(source.get(name), viewport[index % 2]) or 0
        for index, name in enumerate(("x", "y", "width", "height"))
    )
    for grid in source.findall(".//*[@grid-template-columns]"):
        _as_rows(grid)
    attempts = []
    for zoom in _ZOOMS:
        box = Box(source, Style(style.fonts, zoom, style.size, style.properties))
        attempts.append(drawn := box.draw_content(width or box.widest, height or None))
        if drawn.width <= width + _SLACK and drawn.height <= height + _SLACK:
            break
    else:
        drawn = attempts[0]
    label = Element("g", {name: source.attrib[name] for name in _KEPT if name in source.attrib})
    label.attrib.update(_RESET)
    place(label, drawn.group, x, y)
    return label


def _as_rows(grid: Element) -> None:
    """Turn a grid into a table, since a single column of its cells would run off the canvas."""
    template = grid.attrib["grid-template-columns"]
    columns = int(found[1]) if (found := _REPEAT.match(template)) else len(values.words(template))
    if columns > 1 and "grid" in grid.get("display", ""):
        cells, grid[:] = list(grid), []
        grid.set("display", "block")
        for start in range(0, len(cells), columns):
            SubElement(grid, "div", display="table-row").extend(cells[start : start + columns])
