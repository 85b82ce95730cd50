"""The style of a piece of text: what it inherits, which fonts draw it, and how wide it is."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from xml.etree.ElementTree import Element

from picledger.errors import UnsupportedImage, quoted
from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.font_faces import EmbeddedFonts, FontFace
from picledger.images.codecs.svg.omissions import Omissions
from picledger.images.fonts import REMEDY, Family, Fonts

_INHERITED = (
    *("color", "font-family", "font-style", "font-weight", "text-decoration", "visibility"),
    *("line-height", "text-align", "text-transform", "white-space", "letter-spacing"),
    *("text-anchor", "dominant-baseline", "alignment-baseline", "writing-mode", "direction"),
)
_OLD_ATTRIBUTES = {"face": "font-family", "align": "text-align"}
_READ = frozenset((*_INHERITED, *_OLD_ATTRIBUTES, "background-clip", "font-size", "size"))
_FONT_TAG_SIZES = dict(zip("1234567", (10, 13, 16, 18, 24, 32, 48), strict=True))
_SHIFTS = {"sub": "sub", "sup": "super"}
_ANCHORS = {"middle": 0.5, "end": 1}
_NORMAL_LINE_HEIGHT = 1.15
_KEYCAP = "\u20e3"  # a frame for the digit before it, which is in another font
_MOST_NAMED = 10
_EMOJI = "Noto Emoji"


class FontChooser:
    """Finds a font for each character, and remembers which fonts it chose."""

    def __init__(self, embedded: EmbeddedFonts, omissions: Omissions) -> None:
        self._embedded, self._omissions = embedded, omissions
        self._declared: dict[str, list[FontFace]] = {}
        self._unpacked: dict[str, list[Family]] = {}
        self._used: dict[Family, None] = {}
        self._missing: dict[str, None] = {}
        self.family, self._having = cache(self._family), cache(self._first_having)
        self.check_style, self.width = cache(self._check_style), cache(self._width)

    @cached_property
    def _installed(self) -> Fonts:
        return Fonts()  # listed anew for each drawing, so a font counts once it is installed

    @property
    def files(self) -> list[str]:
        return list({str(path): None for family in self._used for path, _ in family.faces})

    def declare(self, faces: Iterable[FontFace]) -> None:
        """Add the fonts of a drawing. They are unpacked when a text first names them."""
        declared = defaultdict(list)
        for face in faces:
            declared[face.family].append(face)
        for name, own in declared.items():
            if self._declared.get(name) != own:
                self._declared[name] = own
                self._unpacked.pop(name, None)
                self.family.cache_clear()

    def _family(self, css_families: str) -> Family:
        """Return the first family of a CSS list that is embedded or installed, or the default."""
        names = (name.strip().strip("'\"").lower() for name in css_families.split(","))
        found = next(filter(None, map(self._named, names)), None) or self._installed.default
        if found is None:
            raise UnsupportedImage(
                "this SVG has text, but the server has no font; reinstall picledger, which has some"
            )
        self._used[found] = None
        if not found.has(" ") and (spaces := self._having(" ")):
            self._used[spaces] = None
        return found

    def _named(self, name: str) -> Family | None:
        if name in self._declared and name not in self._unpacked:
            self._unpacked[name] = parts = self._embedded.unpack(self._declared[name])
            for part in parts:
                part.fallbacks, self._unpacked[part.name] = parts, [part]
        return next(iter(self._unpacked.get(name, ())), None) or self._installed.named(name)

    def _first_having(self, character: str) -> Family | None:
        family = self._installed.having(character)
        if family and family.name == _EMOJI:
            self._omissions.add("the colours of emoji")
        return family

    def _check_style(self, family: Family, is_bold: bool, is_italic: bool) -> None:
        """A browser thickens or slants a font that lacks such a face, and resvg does not."""
        if (is_bold or is_italic) and not family.has_style(is_bold=is_bold, is_italic=is_italic):
            self._omissions.add("bold or italic in a font that has no such face")

    def _width(self, text: str, family: Family, is_bold: bool) -> float:
        return sum(one.width(run, is_bold=is_bold) for one, run in self.runs(text, family))

    def runs(self, text: str, family: Family) -> list[tuple[Family, str]]:
        """Return the text in runs, cut wherever another family must take over."""
        text = text.replace(_KEYCAP, "")
        if text and all(map(family.has, set(text))):
            return [(family, text)]
        chosen: list[Family] = []
        for character in text:
            previous = chosen[-1] if chosen else family
            chosen.append(self._family_for(character, family, previous))
        # Spaces and digits between two words of a script stay with them, and so in their order.
        letters = [at for at, character in enumerate(text) if character.isalpha()]
        for start, end in itertools.pairwise(letters):
            if chosen[start] is chosen[end] is not family and all(
                map(chosen[end].has, text[start:end])
            ):
                chosen[start:end] = [chosen[end]] * (end - start)
        groups = itertools.groupby(zip(chosen, text, strict=True), lambda pair: pair[0])
        return [(one, "".join(character for _, character in group)) for one, group in groups]

    def require_none_missing(self) -> None:
        if sample := "".join(itertools.islice(self._missing, _MOST_NAMED)):
            raise UnsupportedImage(
                f"no font has the characters {quoted(sample)} (U+{ord(sample[0]):04X}) of this "
                f"SVG. {REMEDY}. Or leave them out, or send a PNG"
            )

    def _family_for(self, character: str, family: Family, previous: Family) -> Family:
        category = unicodedata.category(character)
        if category in ("Cf", "Cc") or "VARIATION" in unicodedata.name(character, ""):
            return previous  # it has no shape of its own
        if category.startswith("M") and previous.has(character):
            return previous
        if family.has(character) or character.isspace():
            return family
        nearest = (other for other in (*family.fallbacks, previous) if other.has(character))
        fallback = next(nearest, None) or self._having(character)
        if fallback is None:
            self._missing[character] = None
            return family
        self._used[fallback] = None
        return fallback


@dataclass(frozen=True, eq=False)
class Style:
    """The text properties in force at one element."""

    fonts: FontChooser
    zoom: float = 1
    """This shrinks all text, but not the boxes that hold it."""
    size: float = values.FONT_SIZE
    properties: dict[str, str] = field(default_factory=dict)
    highlight: str | None = None
    opacity: float = 1
    """This is the opacity of the inline HTML elements around the text, multiplied."""

    def inside(self, element: Element, *, is_inline: bool = False) -> "Style":
        """Return the style of a child element."""
        if not (is_inline or self.highlight or element.tag in _SHIFTS) and _READ.isdisjoint(
            element.attrib
        ):
            return self
        own = {_OLD_ATTRIBUTES[k]: v for k, v in element.items() if k in _OLD_ATTRIBUTES}
        own |= {k: v for k, v in element.items() if k in _INHERITED and v != "inherit"}
        if element.get("background-clip") == "text":
            own["color"] = element.get("background-color", "black")
        if element.tag in _SHIFTS:
            own["baseline-shift"] = _SHIFTS[element.tag]
        size = values.length(element.get("font-size"), self.size, self.size)
        if size is None:
            size = _FONT_TAG_SIZES.get(element.get("size", ""), self.size)
        highlight = (background_of(element) or self.highlight) if is_inline else None
        fade = values.length(element.get("opacity"), whole=1) if is_inline else None
        opacity = self.opacity * (1 if fade is None else max(0, min(1, fade)))
        return Style(self.fonts, self.zoom, size, self.properties | own, highlight, opacity)

    def get(self, name: str, default: str = "") -> str:
        return self.properties.get(name, default)

    @property
    def family(self) -> Family:
        return self.fonts.family(self.get("font-family"))

    @property
    def is_bold(self) -> bool:
        weight = self.get("font-weight")
        return weight.startswith("bold") or (values.length(weight) or 0) >= 600

    @property
    def line_height(self) -> float:
        written = self.get("line-height")
        written += "em" if written[-1:].isdigit() else ""
        height = values.length(written, self.size, self.size) or self.size * _NORMAL_LINE_HEIGHT
        return height * self.zoom

    @property
    def anchor(self) -> float:
        """The share of a line's width that lies left of its position."""
        return _ANCHORS.get(self.get("text-anchor"), 0)

    def with_case(self, text: str) -> str:
        cases = {"uppercase": text.upper(), "lowercase": text.lower()}
        return cases.get(self.get("text-transform"), text)

    def width_of(self, text: str) -> float:
        ems = self.fonts.width(text, self.family, self.is_bold)
        spacing = values.length(self.get("letter-spacing"), em=self.size) or 0
        return ems * self.size * self.zoom + spacing * len(text)


def background_of(element: Element) -> str | None:
    colour = element.get("background-color", "")
    return colour if colour.startswith("#") and element.get("background-clip") != "text" else None
