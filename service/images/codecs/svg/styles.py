"""Applying an SVG's style sheets, so that each element has its styles as attributes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2

from picledger.images.codecs.svg import (
    animations,
    canvas,
    grammar,
    media,
    properties,
    transforms,
    values,
)
from picledger.images.codecs.svg.font_faces import FontFace
from picledger.images.codecs.svg.omissions import Omissions
from picledger.images.codecs.svg.variables import Variables, is_dynamic

# These are a browser's defaults for the HTML in labels.
_DEFAULTS = """
div, p, h1, h2, h3, h4, h5, h6, ul, ol, li, dl, dt, dd, pre, body, html, section, article, header,
footer, main, nav, aside, blockquote, center, table, thead, tbody, tfoot, caption, hr {
  display: block }
head, annotation, template, [hidden] { display: none }
tr { display: table-row } td, th { display: block; padding: 1px }
b, strong, th, h1, h2, h3, h4, h5, h6 { font-weight: bold }
i, em, cite, var, dfn { font-style: italic } u, ins { text-decoration: underline }
mark { color: black; background-color: yellow }
s, strike, del { text-decoration: line-through }
code, pre, tt, kbd, samp { font-family: monospace } pre { white-space: pre }
center, th { text-align: center } small, sub, sup { font-size: 83% } big { font-size: 120% }
p, ul, ol, dl, h3, h4 { margin: 1em 0 } ul, ol { padding-left: 40px } hr { margin: .5em 0 }
h1 { font-size: 2em; margin: .67em 0 } h2 { font-size: 1.5em; margin: .83em 0 }
h3 { font-size: 1.17em } h5 { font-size: .83em; margin: 1.67em 0 }
h6 { font-size: .67em; margin: 2.33em 0 } blockquote { margin: 1em 40px } dd { margin-left: 40px }
"""
_SIZES = ("width", "height")
_UNDRAWABLE = re.compile("[\x00-\x1f\ue000-\uf8ff\ufffe\uffff\U000f0000-\U0010ffff]")
# CSS can place and size these elements, the root and HTML. It can also place a `use`.
_WITH_CSS_GEOMETRY = {"rect", "circle", "ellipse", "image", "foreignObject"}
_ONLY_ATTRIBUTES = {*grammar.ONLY_ATTRIBUTES, "points", "href"}
# These at-rules change nothing in a still picture on a screen.
_HARMLESS_RULES = re.compile(r"charset|namespace|page|starting-style|view-transition|viewport|-.*")
_ONE_TEST = re.compile(r"(?:not\s+)?\(([^:]*:[^:]*)\)")
_REWRITTEN = {*properties.COLOURS, "style", "font-size", "font-weight", "filter", "image-rendering"}
# resvg reads these only from a `style`, and never from attributes of their own.
_ONLY_AS_STYLE = ("mix-blend-mode", "isolation")
_FRAME_NAMES = {"from": 0, "to": 1}


class _Declaration(NamedTuple):
    name: str
    value: str
    is_important: bool = False


class _Frame(NamedTuple):
    time: float
    declarations: list[_Declaration]


class Cascade:
    """Holds a drawing's style sheets. The theme is light."""

    def __init__(self, root: Element, omissions: Omissions, progress: float) -> None:
        """`progress` is how far its animations have come; see `animations`."""
        self.font_faces: list[FontFace] = []
        self.is_animated = False
        self._root, self._omissions, self._progress = root, omissions, progress
        self._defaults, self._rules = cssselect2.Matcher(), cssselect2.Matcher()
        self._frames: dict[str, list[_Frame]] = {}
        self._variables_at: dict[Element, Variables] = {}
        self._screen = cache(lambda: canvas.stated_size(root) or canvas.DEFAULT_SIZE)
        # A chart repeats a few styles many thousand times.
        self._inline, self._attributes = cache(_declarations), cache(self._checked_attributes)
        if root.find(".//foreignObject") is not None:
            self._add(self._defaults, _DEFAULTS)
        for sheet in root.iter("style"):
            if not sheet.get("media") or media.applies(sheet.attrib["media"], self._screen()):
                self._add(self._rules, "".join(sheet.itertext()))

    def apply(self) -> None:
        """Give each element its styles as attributes."""
        wrapped = cssselect2.ElementWrapper.from_xml_root(self._root)
        self._visit(wrapped, Variables({}), in_html=False)
        # A browser styles what a `use` repeats with the variables at the `use`.
        by_link = {f"#{one.get('id')}": at for one, at in self._variables_at.items()}
        for use in self._root.iter("use"):
            if by_link.get(use.get("href", ""), own := self._variables_at[use]) is not own:
                self._omissions.add("the CSS variables that <use> passes on")

    def _visit(self, node: Any, variables: Variables, *, in_html: bool) -> None:
        element, is_root = node.etree_element, node.parent is None
        declarations = self._declarations_for(node, in_html)
        if declared := {name: value for name, value, _ in declarations if name.startswith("--")}:
            variables = Variables(declared, variables)
        if element.tag == "use" or "id" in element.attrib:
            self._variables_at[element] = variables
        result = self._generated(node) if in_html else {}
        for name, value, _ in declarations:
            if is_root and name in _SIZES and value.endswith(("%", "auto", "vw", "vh")):
                continue  # relative to a page that is not here
            result |= self._attributes(name, variables.substitute(value), in_html, is_root)
        singles = [(name, result.pop(name, "none")) for name in transforms.SINGLE_PROPERTIES]
        functions = [f"{name}({value})" for name, value in singles if value not in ("", "none")]
        if "transform" in result:
            functions.append(result["transform"])
            result["transform"] = ""
        result[transforms.DECLARED] = " ".join(functions)
        result["style"] = ";".join(
            f"{one}:{result[one]}" for one in _ONLY_AS_STYLE if one in result
        )
        for child in node.iter_children():  # their selectors must see the attributes as written
            self._visit(child, variables, in_html=in_html or element.tag == "foreignObject")
        kept = {name: value for name, value in element.items() if not _is_style(name, value)}
        element.attrib = {name: value for name, value in (kept | result).items() if value}

    def _checked_attributes(
        self, name: str, value: str, in_html: bool, is_root: bool
    ) -> dict[str, str]:
        self._omissions.check_declaration(name, value, in_html=in_html, is_root=is_root)
        attributes = properties.attributes(name, value)
        is_unread = not attributes and not grammar.is_invalid(name, value)
        if is_unread and "(" in value and not name.startswith("-"):
            self._omissions.add_value_of(name)
        return attributes

    def _generated(self, node: Any) -> dict[str, str]:
        """Return the words of `::before` and `::after`, without an icon font's characters."""
        return {
            f"content-{pseudo_element}": _UNDRAWABLE.sub("", token.value)
            for _, _, pseudo_element, declarations in self._rules.match(node)
            for name, value, _ in declarations
            if pseudo_element in ("before", "after") and name == "content"
            for token in values.words(value)
            if token.type == "string"
        }

    def _declarations_for(self, node: Any, in_html: bool) -> list[_Declaration]:
        """Return an element's declarations, from the weakest to the strongest."""
        written = node.etree_element.attrib
        found = list(_matching(self._defaults, node)) if in_html else []
        found += [
            _Declaration(name, value.strip())
            for name, value in written.items()
            if _is_style(name, value)
        ]
        found = [one for one in found if one.name != "style"]
        in_css = [*_matching(self._rules, node), *self._inline(written.get("style", ""))]
        if (
            node.parent is not None
            and not in_html
            and (tag := node.local_name) not in _WITH_CSS_GEOMETRY
        ):
            ignored = _SIZES if tag == "use" else grammar.GEOMETRY
            in_css = [one for one in in_css if one.name not in ignored]
        found += in_css
        if self._frames:
            found += self._animated(found, written.get("opacity"))
        return sorted(found, key=lambda declaration: declaration.is_important)

    def _animated(self, found: list[_Declaration], opacity: str | None) -> list[_Declaration]:
        """Return the last frame if it stays. What shows only while it is animated is shown too."""
        shorthands = " ".join(one.value for one in found if one.name.startswith("animation"))
        words = shorthands.replace(",", " ").split()
        frames = sorted(frame for word in words for frame in self._frames.get(word, ()))
        self.is_animated |= bool(frames)
        tracks = defaultdict(list)
        for time, declarations in frames:
            for name, value, _ in declarations:
                tracks[name].append((time, value))
        if "infinite" not in words and ("forwards" in words or "both" in words):
            last = {name: track[-1] for name, track in tracks.items()}
            return [_Declaration(name, value) for name, (time, value) in last.items() if time == 1]
        is_stepped = "step" in shorthands
        shown = [
            _Declaration(name, animations.value_at(track, self._progress, is_stepped=is_stepped))
            for name, track in tracks.items()
            if self._progress
        ]
        opacity = next((one.value for one in reversed(found) if one.name == "opacity"), opacity)
        if values.length(opacity, whole=1) == 0:
            steps = (values.length(value, whole=1) or 0 for _, value in tracks["opacity"])
            shown.append(_Declaration("opacity", str(max(steps, default=0))))
        return shown

    def _add(self, matcher: Any, sheet: str | list[Any]) -> None:
        for rule in _rules_in(sheet):
            if rule.type == "qualified-rule":
                self._add_rule(matcher, rule)
                continue
            kind, condition = rule.lower_at_keyword, tinycss2.serialize(rule.prelude).strip()
            content = rule.content or []
            if kind == "import":
                self._omissions.add("style sheets and fonts at URLs")
            elif kind == "font-face":
                descriptors = {name: value for name, value, _ in _declarations(content)}
                self.font_faces.append(FontFace.declared(descriptors))
            elif kind in ("keyframes", "-webkit-keyframes"):
                self._frames[condition] = list(_frames_in(content))
            elif kind == "layer":
                self._omissions.add("the order of @layer rules")
                self._add(matcher, content)
            elif kind == "media":
                self._add(matcher, content if media.applies(condition, self._screen()) else [])
            elif kind == "supports":
                self._add(matcher, content if self._is_supported(condition) else [])
            elif not _HARMLESS_RULES.fullmatch(kind):
                self._omissions.add(f"@{kind[:40]} rules")

    def _is_supported(self, condition: str) -> bool:
        """Answer an `@supports` test of one known property. Any other is guessed, and named."""
        test = _ONE_TEST.fullmatch(condition)
        for name, value, _ in _declarations(test[1]) if test else ():
            value = Variables({}).substitute(value)
            is_valid = bool(properties.attributes(name, value))
            is_colour = name in properties.COLOURS
            if (is_colour or grammar.is_known(name)) and (
                "(" not in value or (is_colour and is_valid)
            ):
                return is_valid != condition.startswith("not")
        self._omissions.add("the conditions of @supports rules")
        return not condition.startswith("not")

    def _add_rule(self, matcher: Any, rule: Any) -> None:
        try:
            selectors = cssselect2.compile_selector_list(rule.prelude)
        except Exception:  # cssselect2 fails in several ways on a malformed selector
            self._omissions.add("a style rule whose selector cannot be read")
            return
        if any(token.type == "{} block" for token in rule.content):
            self._omissions.add("nested CSS rules")
        declarations = _declarations(rule.content)
        for selector in selectors:
            matcher.add_selector(selector, declarations)


def _is_style(name: str, value: str) -> bool:
    """Return whether an attribute must be rewritten as a declaration is."""
    if name in _REWRITTEN:
        return value != "freeze"  # an animation's `fill` is no colour
    is_computed = is_dynamic(value) or value.startswith("calc(")
    return grammar.is_misread(name, value) or (is_computed and name != "href")


def _rules_in(sheet: str | list[Any]) -> list[Any]:
    rules = tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True)
    return [rule for rule in rules if rule.type != "error"]


def _frames_in(keyframes: list[Any]) -> Iterator[_Frame]:
    for rule in _rules_in(keyframes):
        for word in tinycss2.serialize(rule.prelude).split(","):
            time = _FRAME_NAMES.get(word.strip().lower(), values.length(word, whole=1))
            if time is not None:
                yield _Frame(time, _declarations(rule.content or []))


def _matching(matcher: Any, node: Any) -> Iterator[_Declaration]:
    for _, _, pseudo_element, declarations in matcher.match(node):
        if pseudo_element is None:
            yield from declarations


def _declarations(block: str | list[Any]) -> list[_Declaration]:
    return [
        _Declaration(
            one.name if one.name.startswith("--") else one.lower_name,
            tinycss2.serialize(one.value).strip(),
            one.important,
        )
        for one in tinycss2.parse_blocks_contents(block, skip_comments=True)
        if one.type == "declaration" and one.lower_name not in _ONLY_ATTRIBUTES
    ]
