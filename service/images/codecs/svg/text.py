"""Rewriting a drawing's text for resvg, and giving every character a font that has it.

resvg loses letters, or crashes, when one line needs several fonts and a script joins its
characters. So in such a line each font's run gets a position of its own, and is shaped alone.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, SubElement

from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.omissions import Omissions
from picledger.images.codecs.svg.parse import XML_SPACE
from picledger.images.codecs.svg.text_style import FontChooser, Style

_SPANS = ("tspan", "textPath", "a")
_LEFT_TO_RIGHT_MARK = "\u200e"
# resvg looks for these no further up than an element's parent.
_BASELINES = ("dominant-baseline", "alignment-baseline")
_BOLD, _ITALIC = {"font-weight": "bold"}, {"font-style": "italic"}
_HTML_SPANS = {"b": _BOLD, "strong": _BOLD, "i": _ITALIC, "em": _ITALIC, "span": {}, "code": {}}
_MIRRORED = {"": "end", "start": "end", "end": "start"}
_MEASURED = ("font-family", "font-weight", "letter-spacing", "text-anchor", "text-transform")
# A `textLength` within this many pixels of a line's own width changes nothing that one can see.
_SLACK = 1
_KEEPING_SPACES = ("pre", "pre-wrap", "break-spaces", "preserve")


@dataclass
class _Line:
    start: Element
    """This is the element that gives the line its position."""
    runs: list[tuple[Element, Style]] = field(default_factory=list)

    @property
    def x(self) -> str:
        return self.start.get("x", "0")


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


def assign_fonts(root: Element, fonts: FontChooser, omissions: Omissions) -> None:
    """Name a font for every text, or raise `UnsupportedImage` if no font has a character."""
    root.attrib.setdefault("font-family", "sans-serif")
    rewritten = set()
    for text, style in _name_fonts(root, Style(fonts)):
        if any(_needs_rewriting(text, style)) or _has_spans_to_stretch(text, style):
            _rewrite(text, style, omissions)
            rewritten.add(text)
    fonts.require_none_missing()
    if _is_restyled(root, fonts, rewritten):
        omissions.add("the font that <use> passes on to a line of several fonts")


def _name_fonts(element: Element, outer: Style) -> Iterator[tuple[Element, Style]]:
    """Replace each list of families by the one that is used, and yield each `text`."""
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
            yield from _name_fonts(child, style)
    if element.tag == "text":
        yield element, style


def _is_restyled(root: Element, fonts: FontChooser, rewritten: set[Element]) -> bool:
    """Return whether a `use` gives a new font to a text whose runs must be placed one by one."""
    links = {use.get("href") for use in root.iter("use")}
    by_link = {link: one for one in root.iter() if (link := f"#{one.get('id')}") in links}
    if not any(True for used in by_link.values() for _ in used.iter("text")):
        return False
    seen: defaultdict[Element, set[tuple[object, ...]]] = defaultdict(set)
    waiting = [(root, Style(fonts))]
    while waiting:
        element, outer = waiting.pop()
        style = outer.inside(element)
        font = (style.size, *map(style.get, _MEASURED))
        if font in seen[element] or element.get("display") == "none":
            continue
        seen[element].add(font)
        if element.tag != "text":
            used = by_link.get(element.get("href", "")) if element.tag == "use" else None
            waiting += ((child, style) for child in (element if used is None else [used]))
        elif element not in rewritten and any(_needs_rewriting(element, style)):
            return True
    return any(len(seen[text]) > 1 for text in rewritten)


def _has_spans_to_stretch(text: Element, style: Style) -> bool:
    """Return whether a text has spans and a `textLength`, which resvg would not apply to them."""
    length = values.length(text.get("textLength"), em=style.size)
    if not length or not any(map(_is_span, text)):
        return False
    return abs(style.width_of(" ".join("".join(text.itertext()).split())) - length) > _SLACK


def _needs_rewriting(element: Element, style: Style) -> Iterator[bool]:
    text = "".join([element.text or "", *(child.tail or "" for child in element)])
    yield style.fonts.runs(style.with_case(text), style.family) not in ([], [(style.family, text)])
    for span in filter(_is_span, element):
        yield from _needs_rewriting(span, style.inside(span))


def _rewrite(text: Element, style: Style, omissions: Omissions) -> None:
    lines = [_Line(text)]
    _split(text, style, lines)
    with_length = {_runs_in(one): one for one in text.iter() if "textLength" in one.attrib}
    is_plain = text.find("textPath") is None and not style.get("writing-mode").startswith(
        ("t", "v")
    )
    for line in lines:
        if is_plain and line.runs and values.length(line.x, whole=1) is not None:
            stretched = with_length.pop(_runs_in(*(span for span, _ in line.runs)), None)
            _collapse_spaces(line, keeps_spaces=text.get(XML_SPACE) == "preserve")
            _position(line, stretched)
    if any(with_length):
        omissions.add("textLength on anything but one whole line")


def _runs_in(*elements: Element) -> frozenset[Element]:
    """Return the spans in these elements that hold more than white space."""
    return frozenset(span for one in elements for span in one.iter() if (span.text or "").strip())


def _split(element: Element, style: Style, lines: list[_Line]) -> None:
    """Put each run of one font in a span of its own, and list those line by line."""
    if "x" in element.attrib:
        lines.append(_Line(element))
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


def _collapse_spaces(line: _Line, *, keeps_spaces: bool) -> None:
    before = " "
    for span, _ in line.runs:
        span.text = re.sub(r"[\t\r\n]", " ", span.text or "")
        if not keeps_spaces:
            span.text = re.sub(" +", " ", before + span.text)[1:]
            before = span.text[-1:] or before
    if not keeps_spaces and (written := [span for span, _ in line.runs if span.text]):
        written[-1].text = (written[-1].text or "").rstrip(" ")


def _position(line: _Line, stretched: Element | None) -> None:
    """Give each run its place. The line takes the `textLength` of `stretched`, if that is given."""
    gaps = [float(span.attrib.pop("dx", 0)) for span, _ in line.runs]
    widths = [style.width_of(span.text) if span.text else 0 for span, style in line.runs]
    spacing, scale = _stretch(line, widths, sum(gaps[1:]), stretched)
    offset = -(sum(widths) + sum(gaps[1:]) - spacing) * line.runs[0][1].anchor - spacing
    for (span, _), gap, width in zip(line.runs, gaps, widths, strict=True):
        offset += gap
        if not span.text:
            continue
        span.attrib |= {
            "x": line.x,
            "dx": str(offset / scale),  # resvg stretches this too
            "text-anchor": "start",
            XML_SPACE: "preserve",
        }
        span.text = f"{_LEFT_TO_RIGHT_MARK}{span.text}"  # `dx` must move the leftmost character
        offset += width


def _stretch(
    line: _Line, widths: list[float], gaps: float, stretched: Element | None
) -> tuple[float, float]:
    """Share a `textLength` out among a line's runs and their `widths`.

    Returns the space that this adds after each character, also after the mark that leads a run,
    and the factor by which it widens the glyphs.
    """
    if stretched is None:
        return 0, 1
    length = values.length(stretched.get("textLength"), em=line.runs[0][1].size)
    if not length or not sum(widths) or abs(extra := length - gaps - sum(widths)) <= _SLACK:
        return 0, 1
    method = stretched.get("lengthAdjust", "spacing")
    counts = [
        sum(unicodedata.category(one) not in ("Mn", "Me", "Cf") for one in span.text or "")
        for span, _ in line.runs
    ]
    spacing, scale = extra / max(1, sum(counts) - 1), 1.0
    if method == "spacingAndGlyphs" and length > gaps:
        spacing, scale = 0, (length - gaps) / sum(widths)
    for at, (span, _) in enumerate(line.runs):
        widths[at] = widths[at] * scale + spacing * counts[at]
        span.attrib |= {"textLength": str(widths[at]), "lengthAdjust": method}
    return spacing, scale


def _is_span(element: Element) -> bool:
    return element.tag in _SPANS and element.get("display") != "none"
