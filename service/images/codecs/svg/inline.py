"""The lines of text in an HTML label: where they break, and how they are drawn."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement

from picledger.images.codecs.svg.parse import XML_SPACE
from picledger.images.codecs.svg.text_style import Style

_DRAWN = (
    "font-family",
    "font-style",
    "font-weight",
    "text-decoration",
    "visibility",
    "letter-spacing",
    "baseline-shift",
)
# The baseline is this many ems below the middle of a line.
_BASELINE = 0.35
# A line may break at a space, after a hyphen, and between Chinese or Japanese characters.
_WORDS = re.compile(r"\n| +|[\u2e80-\u9fff][、。，！？）]?|[^ \n\u2e80-\u9fff-]+-?|-")


@dataclass(frozen=True)
class Word:
    """A word, a run of spaces, or a line break."""

    text: str
    style: Style
    width: float

    @property
    def is_space(self) -> bool:
        return not self.text.strip(" ")


def words_in(text: str | None, style: Style) -> Iterator[Word]:
    text = style.with_case(text or "")
    if style.get("white-space").startswith(("pre", "break-spaces")):
        text = text.expandtabs(4)
    else:
        text = re.sub(r"[ \t\r\n]+", " ", text)
    for word in _WORDS.findall(text):
        yield Word(word, style, style.width_of(word))


def break_lines(words: Sequence[Word], width: float) -> list[list[Word]]:
    """Break words into lines. One that is wider than `width` overflows a line of its own."""
    lines: list[list[Word]] = [[]]
    used = 0.0
    for group in _unbreakable(words):
        first, line, needed = group[0], lines[-1], width_of(group)
        mode = first.style.get("white-space")
        if first.is_space and not mode.startswith("pre") and (not line or line[-1].is_space):
            continue
        is_full = line and used + needed > width + 0.5 and mode not in ("nowrap", "pre")
        if first.text == "\n":
            line.append(Word("", first.style, 0))  # an empty line still has a height
            lines.append([])
            used = 0
        elif is_full and not first.is_space:
            lines.append(group)
            used = needed
        else:
            line += group
            used += needed
    return [_trimmed(line) for line in lines if line]


def width_of(words: Sequence[Word]) -> float:
    return sum(word.width for word in words)


def draw_line(parent: Element, line: Sequence[Word], left: float, top: float) -> float:
    """Draw one line of words, and return its height."""
    height = max(word.style.line_height for word in line)
    size = max(word.style.size * word.style.zoom for word in line)
    baseline = top + height / 2 + size * _BASELINE
    text = Element("text", {"x": str(left), "y": str(baseline), XML_SPACE: "preserve"})
    for style, group in groupby(line, lambda word: word.style):
        run = list(group)
        if style.highlight:
            box = draw_box(parent, style.highlight, left, top, width_of(run), height)
            box.set("opacity", str(style.opacity))
        drawn = {name: style.get(name) for name in _DRAWN if style.get(name)}
        drawn |= {"fill": style.get("color", "black"), "font-size": str(style.size * style.zoom)}
        drawn["fill-opacity"] = str(style.opacity)
        SubElement(text, "tspan", drawn).text = "".join(word.text for word in run)
        left += width_of(run)
    parent.append(text)
    return height


def draw_box(
    parent: Element, fill: str, x: float, y: float, width: float, height: float
) -> Element:
    return SubElement(
        parent, "rect", fill=fill, x=str(x), y=str(y), width=str(width), height=str(height)
    )


def _unbreakable(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Yield groups of words that must stay on one line, as where a word changes its style."""
    group: list[Word] = []
    for word in words:
        last = group[-1] if group else word
        is_joined = last.style is not word.style and last.text.strip() and word.text.strip()
        if group and not is_joined:
            yield group
            group = []
        group.append(word)
    if group:
        yield group


def _trimmed(line: list[Word]) -> list[Word]:
    end = len(line)
    while end > 1 and line[end - 1].is_space:
        end -= 1
    return line[:end]
