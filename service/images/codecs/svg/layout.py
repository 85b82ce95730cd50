"""The part of CSS layout that labels need: blocks, rows, spacing, alignment and backgrounds."""

import math
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from picledger.images.codecs.svg import inline, values
from picledger.images.codecs.svg.inline import Word
from picledger.images.codecs.svg.properties import SIDES
from picledger.images.codecs.svg.text_style import Style, background_of

_ROWS = ("flex", "inline-flex", "table-row")
_SHRINKING = ("inline-block", "inline-flex", "table-cell", "table")
_UNSEEN = ("style", "script", "title", "desc")
_WORDLESS_INPUTS = ("hidden", "password", "checkbox", "radio", "range", "color")


class Drawn(NamedTuple):
    group: Element
    width: float
    height: float


class Box:
    """A block of HTML. Each of its parts is a block, or the words between two blocks."""

    def __init__(self, element: Element, outer: Style, *, fills_table: bool = False) -> None:
        self._element, self._style = element, outer.inside(element)
        self._fills_table = fills_table
        self._display = element.get("display", "block")
        self._is_row = self._display in _ROWS and "column" not in element.get("flex-direction", "")
        self._margin, self._padding = self._sides("margin"), self._sides("padding")
        self._parts: list[Box | list[Word]] = []
        self._positioned: list[Box] = []
        for item in _flow(element, self._style):
            if isinstance(item, Box) and _is_positioned(item._element):
                self._positioned.append(item)
            elif isinstance(item, Box):
                self._parts.append(item)
            elif self._parts and isinstance(self._parts[-1], list):
                self._parts[-1].append(item)
            elif not item.is_space:
                self._parts.append([item])
        self.narrowest, self.widest = self._natural_width(0), self._natural_width(math.inf)

    def draw(self, room: float, outer_height: float | None, *, shrinks: bool) -> Drawn:
        """Draw the box with its padding and margins. Its size includes what overflows it."""
        (top, right, bottom, left), (above, after, below, before) = self._padding, self._margin
        width, height = self._size("width", room), self._size("height", outer_height)
        if self._display == "table-cell" and height is None:
            height = outer_height
        if width is None:
            if shrinks or (self._display in _SHRINKING and not self._fills_table):
                room = max(self.narrowest, min(room, self.widest))
            width = room - left - right - before - after
            if self._style.get("white-space") != "nowrap":
                width = min(width, self._size("max-width", room) or width)
        content = self.draw_content(width, height)
        if self._display != "flex":  # draw.io centres a label on a flex box of one pixel
            width, height = max(width, content.width), max(height or 0, content.height)
        width, height = left + width + right, top + (height or content.height) + bottom
        group = Element("g", opacity=self._element.get("opacity", "1"))
        if fill := background_of(self._element):
            box = inline.draw_box(group, fill, before, above, width, height)
            box.set("rx", str(values.length(self._element.get("border-radius")) or 0))
        place(group, content.group, before + left, above + top)
        return Drawn(group, before + width + after, above + height + below)

    def draw_content(self, width: float, height: float | None) -> Drawn:
        content = self._draw_flow(width, height)
        for box in self._positioned:
            drawn = box.draw(width, height, shrinks=True)
            x = box._offset("left", "right", width, drawn.width)
            y = box._offset("top", "bottom", height or content.height, drawn.height)
            place(content.group, drawn.group, x, y)
        return content

    def _offset(self, near: str, far: str, whole: float, own: float) -> float:
        start, end = (values.length(self._element.get(side), whole) for side in (near, far))
        return whole - own - end if start is None and end is not None else start or 0

    def _draw_flow(self, width: float, height: float | None) -> Drawn:
        across, down = self._alignment()
        group, used_width, used_height = Element("g"), 0.0, 0.0
        if self._is_row:
            cells = self._draw_cells(width, height)
            used_width = sum(cell.width for cell in cells)
            used_height = max((cell.height for cell in cells), default=0)
            is_spread = self._element.get("justify-content") == "space-between"
            gap = max(0, width - used_width) / max(1, len(cells) - 1) if is_spread else 0
            x = (width - used_width) * across
            for cell in cells:
                place(group, cell.group, x, ((height or used_height) - cell.height) * down)
                x += cell.width + gap
            return Drawn(group, min(width, used_width), min(height or math.inf, used_height))
        overlap = 0.0
        for part in self._parts:
            drawn = self._draw_part(part, width, height, shrinks="flex" in self._display)
            if isinstance(part, Box):  # the margins between two blocks collapse into one
                used_height -= max(0, min(overlap, part._margin[0]))
            overlap = part._margin[2] if isinstance(part, Box) else 0
            place(group, drawn.group, (width - drawn.width) * across, used_height)
            used_width, used_height = max(used_width, drawn.width), used_height + drawn.height
        whole = Element("g")
        place(whole, group, 0, ((height or used_height) - used_height) * down)
        return Drawn(whole, used_width, used_height)

    def _draw_cells(self, width: float, height: float | None) -> list[Drawn]:
        if self._display == "table-row":  # equal columns, so that rows line up
            share = width / max(1, len(self._parts))
            cells = [self._draw_part(part, share, None, shrinks=False) for part in self._parts]
            return [cell._replace(width=max(share, cell.width)) for cell in cells]
        wanted = [_width_of(part, math.inf) for part in self._parts]
        rooms = [width * one / (sum(wanted) or 1) for one in wanted]
        return [
            self._draw_part(part, room, height, shrinks=True)
            for part, room in zip(self._parts, rooms, strict=True)
        ]

    def _draw_part(
        self, part: "Box | list[Word]", room: float, height: float | None, *, shrinks: bool
    ) -> Drawn:
        if isinstance(part, Box):
            return part.draw(room, height, shrinks=shrinks)
        lines = inline.break_lines(part, room)
        group, width, top = Element("g"), max(map(inline.width_of, lines), default=0), 0.0
        across = _share(self._style.get("text-align"))
        for line in lines:
            top += inline.draw_line(group, line, (width - inline.width_of(line)) * across, top)
        return Drawn(group, width, top)

    def _alignment(self) -> tuple[float, float]:
        """Return the shares of the spare width and height that go before the content."""
        get = self._element.get
        if "flex" in self._display or "grid" in self._display:
            cross = _share(get("align-items") or get("place-items", ""))
            main = _share(get("justify-content") or get("place-items", ""))
            return (main, cross) if self._is_row else (cross, main)
        down = _share(get("vertical-align", "")) if self._display == "table-cell" else 0
        return _share(self._style.get("text-align")), down

    def _natural_width(self, room: float) -> float:
        widths = [_width_of(part, room) for part in self._parts]
        content = self._size("width", None) or (sum(widths) if self._is_row else max([0, *widths]))
        return content + sum(self._padding[1::2]) + sum(self._margin[1::2])

    def _size(self, name: str, whole: float | None) -> float | None:
        """Return the box's stated width or height without its padding, or None if it has none."""
        size = values.length(self._element.get(name), whole, self._style.size)
        if size and self._element.get("box-sizing") == "border-box":
            return max(0, size - sum(self._padding[0 if name == "height" else 1 :: 2]))
        return size

    def _sides(self, name: str) -> list[float]:
        written = (self._element.get(f"{name}-{side}") for side in SIDES)
        return [values.length(one, em=self._style.size) or 0 for one in written]


def _flow(element: Element, style: Style) -> Iterator[Box | Word]:
    if element.tag == "li":
        yield from inline.words_in(element.get("value", "•") + " ", style)
    elif element.tag == "input" and element.get("type") not in _WORDLESS_INPUTS:
        yield from inline.words_in(element.get("value") or element.get("placeholder"), style)
    yield from inline.words_in(element.get("content-before"), style)
    yield from inline.words_in(element.text, style)
    number = _integer(element.get("start"), 1)
    for child in element:
        display = child.get("display", "inline")
        if element.tag == "ol" and child.tag == "li" and display != "none":
            number = _integer(child.get("value"), number)
            child.set("value", f"{number}.")
            number += 1
        # An inline block among words is taken as more words.
        is_alone = len(element) == 1 and not f"{element.text or ''}{child.tail or ''}".strip()
        if child.tag == "br":
            yield Word("\n", style, 0)
        elif display == "none" or child.tag in _UNSEEN:
            pass
        elif _is_positioned(child) or element.get("display") in ("flex", "table-row"):
            yield Box(child, style)
        elif display == "inline" or (display.startswith("inline") and not is_alone):
            yield from _flow(child, style.inside(child, is_inline=True))
        else:
            yield Box(child, style, fills_table=element.get("display") == "table")
        yield from inline.words_in(child.tail, style)
    yield from inline.words_in(element.get("content-after"), style)


def _integer(written: str | None, default: int) -> int:
    return default if (number := values.length(written)) is None else int(number)


def _is_positioned(element: Element) -> bool:
    """Return whether an element is out of the flow, and placed by offsets from its parent."""
    return element.get("position") in ("absolute", "fixed") and any(map(element.get, SIDES))


def _width_of(part: Box | list[Word], room: float) -> float:
    """Return a part's least width if `room` is 0, and its greatest if `room` is infinite."""
    if isinstance(part, Box):
        return part.widest if room else part.narrowest
    return max(map(inline.width_of, inline.break_lines(part, room)), default=0)


def _share(alignment: str) -> float:
    if alignment.endswith(("center", "middle", "around", "evenly")):
        return 0.5
    return 1 if alignment.endswith(("end", "right", "bottom")) else 0


def place(parent: Element, group: Element, x: float, y: float) -> None:
    group.set("transform", f"translate({x} {y})")
    parent.append(group)
