"""Scaling deep grey down to 8 bits. Pillow's own conversion would clip it to white."""

from collections.abc import Callable
from typing import Any, cast

from PIL import Image, ImageMath
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

_WHITE_IS_ZERO, _UNSIGNED = 0, (1,)


def eight_bit(frame: Image.Image) -> Image.Image:
    """Any other mode has 8 bits already, and is returned as it is."""
    if frame.mode not in ("I", "F") and not frame.mode.startswith("I;16"):
        return frame
    tags = getattr(frame, "tag_v2", {})
    deep = frame.convert("F")
    if frame.mode.startswith("I;16"):
        black, white = 0.0, 2.0 ** tags.get(BITSPERSAMPLE, (16,))[0] - 1
    else:
        if frame.mode == "I" and tags.get(SAMPLEFORMAT, _UNSIGNED) == _UNSIGNED:
            deep = _each(deep, lambda value: value + (value < 0) * 2.0**32)  # read as signed
        deep.paste(0, mask=_mask(deep, lambda value: 1 - (abs(value) < 1e38)))  # NaN and infinity
        black, white = _range_of(deep, usual_white=1.0 if frame.mode == "F" else 255.0)
    if tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
        black, white = white, black
    grey = deep.point(lambda value: (value - black) * (255 / (white - black)) + 0.5).convert("L")
    grey.info = {}
    if (clear := frame.info.get("transparency")) is not None:
        grey.putalpha(_mask(deep, lambda value: value != clear))
    return grey


def _range_of(measurements: Image.Image, usual_white: float) -> tuple[float, float]:
    """Floats and 32-bit integers have no fixed white: larger values raise the usual one."""
    lowest, highest = cast(tuple[float, float], measurements.getextrema())
    return min(0.0, lowest), max(usual_white, highest)


def _each(image: Image.Image, formula: Callable[[Any], Any]) -> Image.Image:
    return cast(Image.Image, ImageMath.lambda_eval(lambda names: formula(names["all"]), all=image))


def _mask(image: Image.Image, test: Callable[[Any], Any]) -> Image.Image:
    return _each(image, lambda value: test(value) * 255).convert("L")
