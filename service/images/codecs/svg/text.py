"""Rewriting a drawing's text for resvg, and giving every character a font that has it.

resvg loses letters, or crashes, when one line needs several fonts and a script joins its
characters. So in such a line each font's run gets a position of its own, and is shaped alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, SubElement

from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.parse import XML_SPACE
from picledger.images.codecs.svg.text_style import FontChooser, Style

_SPANS = ("tspan", "textPath", "a")
_LEFT_TO_RIGHT_MARK = "\u200e"
# resvg looks for these no further up than an element's parent.
_BASELINES = ("dominant-baseline", "alignment-baseline")
_BOLD, _ITALIC = {"font-weight": "bold"}, {"font-style": "italic"}
_HTML_SPANS = {"b": _BOLD, "strong": _BOLD, "i": _ITALIC, "em": _ITALIC, "span": {}, "code": {}}
_MIRRORED = {"": "end", "start": "end", "end": "start"}
_KEEPING_SPACES = ("pre", "pre-wrap", "break-spaces", "preserve")


@dataclass
class _Line:
    x: str
    runs: list[tuple[Element, Style]] = field(default_factory=list)


def simplify(root: Element, fonts: FontChooser) -> None:
    """Rewrite the ways to write and place a text that resvg would drop, or put off the canvas."""
    for span in (span for text in root.iter("text") for span in text.iter()):
        if (style := _HTML_SPANS.get(span.tag)) is not None:
            span.tag, span.attrib = "tspan", style | span.attrib
    for number, span in enumerate(root.findall(".//textPath[@path]")):
        name = f"picledger-text-path-{number}"
        SubElement(SubElement(root, "defs"), "path", id=name, d=span.attrib.pop("path"))
        span.set("href", f"#{name}")
    _place(root, Style(fonts))


def _place(element: Element, outer: Style) -> None:
    if element.get("display") == "none":
        return
    style = outer.inside(element)
    for child in element:
        if len(child) or child.text:
            _place(child, style)
    # A right-to-left text starts at its right end, but resvg reads no `direction`.
    if element.tag in ("text", "tspan") and style.get("direction") == "rtl":
        element.set("text-anchor", _MIRRORED.get(style.get("text-anchor"), "middle"))
    spaces = element.get("white-space-collapse") or element.get("white-space")
    if element.tag in ("text", "tspan", "textPath") and spaces not in (None, "inherit"):
        element.set(XML_SPACE, "preserve" if spaces in _KEEPING_SPACES else "default")


def assign_fonts(root: Element, fonts: FontChooser) -> None:
    """Name a font for every text, or raise `UnsupportedImage` if no font has a character."""
    root.attrib.setdefault("font-family", "sans-serif")
    _visit(root, Style(fonts))
    fonts.require_none_missing()


def _visit(element: Element, outer: Style) -> None:
    if element.get("display") == "none":
        return
    style = outer.inside(element)
    if element.get("font-family", "inherit") != "inherit":
        element.set("font-family", f'"{style.family.name}"')
    if element.tag in ("text", *_SPANS):
        element.attrib.update({name: style.get(name) for name in _BASELINES if style.get(name)})
        if (element.text or "").strip():
            is_italic = style.get("font-style").startswith(("italic", "oblique"))
            style.fonts.check_style(style.family, style.is_bold, is_italic)
    for child in element:
        if len(child) or child.text or "font-family" in child.attrib:
            _visit(child, style)
    if element.tag == "text" and any(_needs_rewriting(element, style)):
        _rewrite(element, style)


def _needs_rewriting(element: Element, style: Style) -> Iterator[bool]:
    text = "".join([element.text or "", *(child.tail or "" for child in element)])
    yield style.fonts.runs(style.with_case(text), style.family) not in ([], [(style.family, text)])
    for span in filter(_is_span, element):
        yield from _needs_rewriting(span, style.inside(span))


def _rewrite(text: Element, style: Style) -> None:
    lines = [_Line("0")]
    _split(text, style, lines)
    is_plain = text.find("textPath") is None and not style.get("writing-mode").startswith(
        ("t", "v")
    )
    for line in lines:
        if is_plain and line.runs and values.length(line.x, whole=1) is not None:
            _position(line, keeps_spaces=text.get(XML_SPACE) == "preserve")


def _split(element: Element, style: Style, lines: list[_Line]) -> None:
    """Put each run of one font in a span of its own, and list those line by line."""
    if "x" in element.attrib:
        lines.append(_Line(element.attrib["x"]))
    line, first = lines[-1], len(lines[-1].runs)

    def spans(text: str | None) -> list[Element]:
        made = []
        for family, run in style.fonts.runs(style.with_case(text or ""), style.family):
            span = Element(
                "tspan", {name: style.get(name) for name in _BASELINES if style.get(name)}
            )
            span.set("font-family", f'"{family.name}"')
            span.text = run
            lines[-1].runs.append((span, style.inside(span)))
            made.append(span)
        return made

    children, element.text = spans(element.text), None
    for child in element:
        if _is_span(child):
            _split(child, style.inside(child), lines)
        children += [child, *spans(child.tail)]
        child.tail = None
    element[:] = children
    if line.runs[first:] and (gap := values.length(element.get("dx"), em=style.size)):
        line.runs[first][0].attrib.setdefault("dx", str(gap))


def _position(line: _Line, *, keeps_spaces: bool) -> None:
    before = " "
    for span, _ in line.runs:
        span.text = re.sub(r"[\t\r\n]", " ", span.text or "")
        if not keeps_spaces:
            span.text = re.sub(" +", " ", before + span.text)[1:]
            before = span.text[-1:] or before
    if not keeps_spaces and (written := [span for span, _ in line.runs if span.text]):
        written[-1].text = (written[-1].text or "").rstrip(" ")
    gaps = [float(span.attrib.pop("dx", 0)) for span, _ in line.runs]
    widths = [style.width_of(span.text) if span.text else 0 for span, style in line.runs]
    offset = -(sum(widths) + sum(gaps[1:])) * line.runs[0][1].anchor
    for (span, _), gap, width in zip(line.runs, gaps, widths, strict=True):
        offset += gap
        if not span.text:
            continue
        span.attrib |= {
            "x": line.x,
            "dx": str(offset),
            "text-anchor": "start",
            XML_SPACE: "preserve",
        }
        span.text = f"{_LEFT_TO_RIGHT_MARK}{span.text}"  # `dx` must move the leftmost character
        offset += width


def _is_span(element: Element) -> bool:
    return element.tag in _SPANS and element.get("display") != "none"
