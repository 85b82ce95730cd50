"""Pictures that compress as real ones do. Each seed gives another."""

import functools
import random

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from tests.support.pictures import encoded, noise

_WORDS = (
    "the of a to and in is for with that request image session server answer upload 404 1,280 "
    "Settings Overview Account return value error: config.toml def await import (optional) v2.13"
)
_INKS = ["#1f2328"] * 5 + ["#656d76", "#0969da", "#cf222e", "#1a7f37"]


def photo(seed, size=(4000, 3000)):
    """Return a JPEG with a camera's EXIF, of about 3 MB at 12 megapixels."""
    exif = Image.Exif()
    exif[0x010F] = "camera"
    return encoded(_scene(seed, size), "JPEG", quality=90, exif=exif)


def screenshot(seed, size=(2880, 1800)):
    """Return a PNG with panels, smoothed text and a photo. A wide one has double density."""
    chance, (width, height) = random.Random(seed), size
    unit = 8 * (2 if width > 2000 else 1)
    screen = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(screen)
    pen.rectangle((0, 0, width // 6, height), "#f6f8fa", "#d0d7de")
    pen.rectangle((0, 0, width, 5 * unit), "#24292f")
    columns = [(2 * unit, width // 8), (width // 5, width * 2 // 3)]
    for top in range(7 * unit, height - 3 * unit, 3 * unit):
        if chance.random() < 0.15:
            box = (width // 5 - unit, top - unit // 2, width * 2 // 3, top + 5 * unit // 2)
            pen.rounded_rectangle(box, unit, "#ddf4ff", "#54aeff")
        for left, right in columns:
            end = chance.uniform(left, right * 1.5)
            while (word := _word(chance.choice(_WORDS.split()), unit)).width + left < min(
                end, right
            ):
                screen.paste(chance.choice(_INKS), (left, top), word)
                left += word.width
    screen.paste(_scene(seed, (width // 6 + 1, height // 6 + 1)), (width * 3 // 4, 7 * unit))
    return encoded(screen)


def _scene(seed, size):
    shapes = noise(seed, (8, 6)).resize((256, 192), Image.Resampling.BICUBIC)
    muted = Image.blend(shapes, shapes.convert("L").convert("RGB"), 0.5)
    return ImageChops.add(muted.resize(size, Image.Resampling.BILINEAR), _detail(size), offset=-128)


@functools.lru_cache(maxsize=4)
def _detail(size):
    """Edges and grain at several scales, around middle grey."""
    detail = Image.new("L", size, 128)
    for scale, strength in ((48, 0.5), (12, 0.2), (3, 0.15), (1, 0.075)):
        layer = noise(scale, (size[0] // scale + 1, size[1] // scale + 1)).getchannel(0)
        layer = layer.filter(ImageFilter.MedianFilter()) if scale > 10 else layer
        detail = Image.blend(detail, layer.resize(size, Image.Resampling.BILINEAR), strength)
    return detail.convert("RGB")


@functools.cache
def _word(text, unit):
    font = ImageFont.load_default(unit * 1.75)
    mask = Image.new("L", (round(font.getlength(text + " ")), unit * 5 // 2))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return mask
