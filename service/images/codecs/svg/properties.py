"""Spelling a CSS declaration as the attributes that resvg and `labels` read."""

import re
from typing import Any

import tinycss2

from picledger.images.codecs.svg import colours, grammar, values

COLOURS = {"fill", "stroke", "color", "stop-color", "flood-color", "background-color"}
SIDES = ("top", "right", "bottom", "left")

_PAINT_WORDS = {"none", "inherit", "context-fill", "context-stroke"}
_NO_VALUE = {"undefined", "null"}
_RESETS = {"", "initial", "unset", "revert", "revert-layer"}
# These are the inherited properties' initial values. Any other is reset by removing its attribute.
_INITIAL = {
    **dict.fromkeys(("fill", "color"), "#000000ff"),
    **dict.fromkeys(("stroke", "stroke-dasharray", "text-transform"), "none"),
    **dict.fromkeys(("marker-start", "marker-mid", "marker-end"), "none"),
    **dict.fromkeys(("fill-opacity", "stroke-opacity", "stroke-width"), "1"),
    **dict.fromkeys(("font-style", "font-weight", "letter-spacing", "word-spacing"), "normal"),
    **dict.fromkeys(("line-height", "white-space", "paint-order"), "normal"),
    **dict.fromkeys(("text-anchor", "text-align"), "start"),
    "font-size": "16",
    "font-family": "serif",
    "visibility": "visible",
    "fill-rule": "nonzero",
    "stroke-linecap": "butt",
    "stroke-linejoin": "miter",
    "stroke-dashoffset": "0",
}
_LONGHANDS = {
    "font": ("font-style", "font-weight", "font-size", "font-family", "line-height"),
    "background": ("background-color",),
    "marker": ("marker-start", "marker-mid", "marker-end"),
    **{name: tuple(f"{name}-{side}" for side in SIDES) for name in ("margin", "padding")},
    "all": (*_INITIAL, "opacity", "filter", "clip-path", "mask", "transform"),
}
_WEIGHTS = {"bold", "bolder", "lighter"}
_NAME = re.compile(r"(?!xml|id$|style$)[a-z][a-zA-Z\d-]*|-webkit-background-clip")
_REM = re.compile(r"[\d.]*\drem\b")


def attributes(name: str, value: str) -> dict[str, str]:
    """Return the attributes that a declaration sets. An empty value removes its attribute.

    There are none for a declaration that a browser would ignore, so that an earlier one counts.
    """
    if value.lower() in _NO_VALUE or not _NAME.fullmatch(name):
        return {}
    if value.lower() in _RESETS:
        initial = _INITIAL if value.lower() == "initial" else {}
        return {one: initial.get(one, "") for one in _LONGHANDS.get(name, (name,))}
    if grammar.is_invalid(name, value):
        return {}
    if grammar.is_known(name) and "(" not in value:
        value = _REM.sub(lambda found: str(values.length(found[0])), value.lower())
    if name in COLOURS:
        return _paint(name, value)
    match name:
        case "d":
            found = re.fullmatch(r"""path\(\s*["'](.*)["']\s*\)""", value, re.DOTALL)
            return {name: found[1]} if found else {}
        case "font":
            return _font(values.words(value))
        case "background":
            return {"background-color": _first_colour(value) or "none"}
        case "background-image" if colour := _first_colour(value):
            return {"background-color": colour}
        case "-webkit-background-clip":
            return {"background-clip": value}
        case "margin" | "padding":
            top, right, bottom, left = _four(value.split())
            sides = zip(SIDES, (top, right, bottom, left), strict=True)
            return {f"{name}-{side}": part for side, part in sides}
        case "marker":
            return {f"marker-{end}": _unquoted_urls(value) for end in ("start", "mid", "end")}
        case "translate" | "rotate" | "scale" | "transform-origin":  # `transforms` reads them
            return {name: value}
        case "image-rendering" if value.endswith(("pixelated", "crisp-edges")):
            return {name: "optimizeSpeed"}
        case "font-weight" if weight := values.length(value):  # resvg knows only the hundreds
            return {name: str(min(900, max(100, round(weight / 100) * 100)))}
    if value.endswith("rem") or value.startswith(("calc(", "min(", "max(", "clamp(")):
        try:
            return {name: str(values.number(values.words(value), {}))}
        except ValueError:
            return {}
    if name == "filter":
        return {name: "".join(map(_with_hex_colours, tinycss2.parse_component_value_list(value)))}
    return {name: _unquoted_urls(value)}


def _first_colour(value: str) -> str | None:
    """Return the first colour in a background, which stands in for a gradient too."""
    tokens = values.words(value)
    for token in tokens[:]:
        if token.type == "function" and token.lower_name.endswith("gradient"):
            tokens += token.arguments
    return next(filter(None, map(colours.as_hex, tokens)), None)


def _with_hex_colours(token: Any) -> str:
    if token.type == "function" and token.lower_name == "drop-shadow":
        parts = (colours.as_hex(part) or part.serialize() for part in token.arguments)
        return f"drop-shadow({''.join(parts)})"
    return _unquoted_urls(token.serialize())


def _paint(name: str, value: str) -> dict[str, str]:
    if value.lower() == "currentcolor":
        return {name: "inherit" if name == "color" else "currentColor"}
    if value.lower() in _PAINT_WORDS:
        return {name: value.lower()}
    if value.startswith("url("):
        link, *rest = values.words(value)
        fallback = next(map(colours.as_hex, rest), None)
        return {name: _unquoted_urls(f"{link.serialize()} {fallback}" if fallback else value)}
    colour = next(map(colours.as_hex, values.words(value)), None)
    return {name: colour} if colour else {}


def _font(tokens: list[Any]) -> dict[str, str]:
    result = {"font-style": "normal", "font-weight": "normal"}
    for at, token in enumerate(tokens):
        if token.type in ("dimension", "percentage"):
            rest = tokens[at + 1 :]
            if len(rest) > 1 and rest[0] == "/":
                result["line-height"], rest = rest[1].serialize(), rest[2:]
            family = " ".join(word.serialize() for word in rest)
            return result | attributes("font-size", token.serialize()) | {"font-family": family}
        word = token.serialize().lower()
        if token.type == "number" or word in _WEIGHTS:
            result["font-weight"] = word
        elif word in ("italic", "oblique"):
            result["font-style"] = word
    return {}


def _four(parts: list[str]) -> list[str]:
    return [*parts, parts[1]] if len(parts) == 3 else (parts * 4)[:4]


def _unquoted_urls(value: str) -> str:
    return re.sub(r"""url\(\s*["'](#[^"']*)["']\s*\)""", r"url(\1)", value)
