"""CSS colours of any spelling, of which resvg knows only the oldest."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from tinycss2 import color4

from picledger.images.codecs.svg import values

# These convert the linear coordinates of each space to linear sRGB.
_MATRICES = {
    "srgb-linear": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "xyz-d65": ((3.2410, -1.5374, -0.4986), (-0.9692, 1.8760, 0.0416), (0.0556, -0.2040, 1.0570)),
    "xyz-d50": ((3.1341, -1.6174, -0.4907), (-0.9788, 1.9163, 0.0334), (0.0720, -0.2290, 1.4054)),
    "display-p3": ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),
}
_CONVERTED = {"hsl": "srgb", "hwb": "srgb", "lab": "xyz-d50", "lch": "xyz-d50"}
_CONVERTED |= {"oklab": "xyz-d65", "oklch": "xyz-d65"}

_Rgba = tuple[float, ...]


def as_hex(token: Any) -> str | None:
    """Return a CSS token's colour as `#rrggbbaa`, or None if it is no colour."""
    try:
        rgba = _rgba(token)
    except (ArithmeticError, ValueError, IndexError):  # tinycss2 trips over some malformed colours
        return None
    if rgba is None or not all(map(math.isfinite, rgba)):
        return None
    return "#" + "".join(f"{round(255 * max(0, min(1, part))):02x}" for part in rgba)


def _rgba(token: Any) -> _Rgba | None:
    if token.type == "function":
        parts = values.arguments(token)
        if token.lower_name == "color-mix":
            return _mixed(parts[-2:])
        if len(parts[0]) > 4 and parts[0][0].serialize() == "from":
            return _relative(token.lower_name, parts[0][1], parts[0][2:])
    parsed = color4.parse_color(token)
    if not isinstance(parsed, color4.Color):
        return None
    if parsed.space in _CONVERTED:
        parsed = parsed.to(_CONVERTED[parsed.space])
    channels = [part or 0 for part in parsed.coordinates]
    if parsed.space == "srgb":
        return (*channels, parsed.alpha)
    if (matrix := _MATRICES.get("xyz-d65" if parsed.space == "xyz" else parsed.space)) is None:
        return None
    if parsed.space == "display-p3":
        channels = [_to_linear(part) for part in channels]
    linear = (sum(a * b for a, b in zip(row, channels, strict=True)) for row in matrix)
    return (*map(_from_linear, linear), parsed.alpha)


def _mixed(parts: list[list[Any]]) -> _Rgba | None:
    """Compute a `color-mix()` in sRGB, whichever space it asks for."""
    colours = [next(filter(None, map(_rgba, part)), None) for part in parts]
    if len(colours) != 2 or colours[0] is None or colours[1] is None:
        return None
    first, second = ([t.value / 100 for t in part if t.type == "percentage"] for part in parts)
    share = first[0] if first else 1 - second[0] if second else 0.5
    (*one, one_alpha), (*other, other_alpha) = colours[0], colours[1]
    alpha = share * one_alpha + (1 - share) * other_alpha
    share = share * one_alpha / alpha if alpha else 0
    return (*(a * share + b * (1 - share) for a, b in zip(one, other, strict=True)), alpha)


def _relative(function: str, origin: Any, channels: list[Any]) -> _Rgba | None:
    """Compute a colour from another, as Mermaid does to make a label contrast with its box."""
    space = channels.pop(0).serialize() if function == "color" else function
    if (rgba := _rgba(origin)) is None or space not in _SPACES:
        return None
    into, back = _SPACES[space]
    names: Mapping[str, float] = dict(zip("rgb", map(into, rgba[:3]), strict=True), alpha=rgba[3])
    try:
        red, green, blue, *alpha = (values.number([t], names) for t in channels if t != "/")
    except ValueError:
        return None
    return back(red), back(green), back(blue), alpha[0] if alpha else rgba[3]


def _to_linear(value: float) -> float:
    return value / 12.92 if value <= 0.04045 else math.pow((min(1, value) + 0.055) / 1.055, 2.4)


def _from_linear(value: float) -> float:
    return value * 12.92 if value <= 0.0031308 else 1.055 * math.pow(value, 1 / 2.4) - 0.055


def _same(value: float) -> float:
    return value


_SPACES: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "srgb": (_same, _same),
    "srgb-linear": (_to_linear, _from_linear),
    "rgb": (lambda value: value * 255, lambda value: value / 255),
}
