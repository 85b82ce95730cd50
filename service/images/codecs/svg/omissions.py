"""Naming what a browser would draw of an SVG and this renderer does not."""

import re
from xml.etree.ElementTree import Element

from picledger.images.codecs.svg import grammar, values

_MOST_NAMED = 15
_NO_EFFECT = re.compile(
    r"(0(px)? ?)+|0(px)? .*|none|normal|auto|visible|inherit|initial|unset|transparent|static|"
)
# A browser applies these properties to shapes and text, and resvg does not.
_NOT_IN_SVG = re.compile(
    r"vector-effect|text-shadow|backdrop-filter|offset(-path)?|outline(-style)?|perspective|zoom"
    r"|(-webkit-)?mask-image|font-feature-settings|font-variant.*|text-decoration-(style|color)"
)
_NOT_ON_THE_ROOT = re.compile(r"border(-radius|-style)?|box-shadow")
# HTML has too many properties to list, so these are the ones that labels obey or can do without.
_IN_LABELS = re.compile(
    r"(margin|padding|animation|transition|stroke|fill|marker|overflow|word|-webkit|-moz|-ms)(-.+)?"
    r"|font(-family|-size|-style|-weight)?|text-(align|anchor|decoration|transform|rendering)"
    r"|background(-color|-image|-clip)?|border-(radius|collapse|spacing|color)|box-sizing|color"
    r"|display|position|top|right|bottom|left|(max-)?width|height|opacity|visibility|z-index"
    r"|flex-direction|(align|place)-items|justify-content|vertical-align|grid-template-columns"
    r"|line-height|letter-spacing|white-space|cursor|pointer-events|user-select|color-scheme|r[xy]"
)
# This matches a system colour, and the id of a paint with percent escapes in it.
_UNREAD_PAINT = re.compile(r"(canvas|field|highlight|buttonface|[a-z]+text)$|url\([^)]*%")
_UNREAD_VALUES = {
    **dict.fromkeys(("fill", "stroke", "color"), _UNREAD_PAINT),
    "clip-path": re.compile(r"(?!url\().*\("),
    "mask": re.compile(r".*gradient\("),
    "text-transform": re.compile(r"capitalize"),
    "mix-blend-mode": re.compile(r"plus-"),
}
# The cascade sees these only as declarations, so they are looked for among the attributes too.
_UNREAD_ATTRIBUTES = {"vector-effect", "font-variant", "clip-path", "mask"}
_UNDRAWN_UNIT = re.compile(rf"(?<![^\s,(/])-?[\d.]+({grammar.UNDRAWN_UNITS})\b")
# Labels and transforms know their font's size. Other lengths have no `ch`, and no `em` in a sum.
_FONT_UNIT = re.compile(r"[-\d.]+ch\b|(calc|min|max|clamp)\(.*\d(em|ex|ch)\b")
_TRANSFORMS = ("transform", "translate")
_REFERRING = ("fill", "stroke", "filter", "mask", "clip-path")
_OTHER_FILE = re.compile(r"""url\([\s"']*+(?!#)""")
_HTML_DRAWN = re.compile(
    r"html|body|div|p|h[1-6]|[uod]l|li|d[td]|pre|blockquote|center|br|section|article|header|footer"
    r"|main|nav|aside|table|thead|tbody|tfoot|t[rdh]|caption|col|colgroup|span|font|label|a|abbr"
    r"|b|strong|i|em|cite|var|dfn|u|ins|s|strike|del|mark|small|big|su[bp]|code|tt|kbd|samp|time"
    r"|style|script|title|desc|meta|input"
)


class Omissions:
    """Collects what was left out of one drawing, for the note in its result."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def add(self, what: str) -> None:
        self._found[what] = None

    def check_declaration(self, name: str, value: str, *, in_html: bool, is_root: bool) -> None:
        if name.startswith("--") or _NO_EFFECT.fullmatch(value := value.lower()):
            return
        if (in_html or is_root) and name.startswith("background"):
            if "gradient(" in value:
                self.add("CSS gradients (their first colour is drawn)")
            elif "url(" in value:
                self.add("CSS background images")
        if re.search(r"color-mix\(\s*+(?!in\s+srgb\s*,)", value):
            self.add("the colour space of color-mix() (it is mixed in sRGB)")
        if in_html and not _IN_LABELS.fullmatch(name):
            self.add(f"CSS {name[:40]} in HTML labels")
        elif _NOT_IN_SVG.fullmatch(name) or (is_root and _NOT_ON_THE_ROOT.fullmatch(name)):
            self.add(f"CSS {name[:40]}")
        elif (
            (name in _UNREAD_VALUES and _UNREAD_VALUES[name].match(value))
            or ("url(" not in value and name != "d" and _UNDRAWN_UNIT.search(value))
            or (not in_html and name not in _TRANSFORMS and _FONT_UNIT.match(value))
        ):
            self.add_value_of(name)

    def add_value_of(self, name: str) -> None:
        self.add(f"a value of {name[:40]}")

    def check_elements(self, element: Element, *, in_html: bool = False) -> None:
        """Look through a tree whose styles have been applied."""
        tag, get = element.tag, element.get
        if tag == "script":
            self.add("scripts")
        if get("display") == "none":
            return
        if in_html and not _HTML_DRAWN.fullmatch(tag):
            self.add(f"<{tag[:40]}> in HTML labels")
            return
        if in_html and tag in ("ol", "ul", "li") and element.attrib.keys() & {"type", "reversed"}:
            self.add("the markers of lists in HTML labels")
        elif in_html and (tag == "table" or get("grid-template-columns")):
            self.add("the column widths of HTML tables and grids")
        elif not in_html:
            for name in element.attrib.keys() & _UNREAD_ATTRIBUTES:
                self.check_declaration(name, get(name, ""), in_html=False, is_root=False)
            if any(_OTHER_FILE.match(get(name, "")) for name in _REFERRING):
                self.add("paints, masks and filters in other files")
            if values.length(get("pathLength")) and get("stroke-dasharray", "none") != "none":
                self.add("pathLength (dashes have other lengths)")
        for child in element:
            self.check_elements(child, in_html=in_html or tag == "foreignObject")

    @property
    def note(self) -> str:
        named = [*self._found][:_MOST_NAMED] + ["and more"] * (len(self._found) > _MOST_NAMED)
        if not named:
            return ""
        return (
            f"This SVG was drawn without: {'; '.join(named)}. "
            "If that matters, send a screenshot from a browser."
        )
