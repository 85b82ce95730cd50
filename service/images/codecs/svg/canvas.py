"""The size at which a drawing is rendered, and what goes behind it."""

import math
from functools import reduce
from xml.etree.ElementTree import Element

from PIL import Image, ImageChops, ImageFilter

from picledger import limits
from picledger.errors import CorruptImage
from picledger.images.codecs import scaling
from picledger.images.codecs.svg import values

Size = tuple[float, float]

DEFAULT_SIZE = (300.0, 150.0)  # a browser's
_SCALE = 2
_SHORTEST_LONG_SIDE = 512
# A drawing comes out this long if it has only a `viewBox`, in units too fine to be pixels.
_UNSIZED_LONG_SIDE = 4096
_SCALED_DOWN_PIXELS = 30_000_000

_DARK, _PALE = 140, 192
# A drawing needs a backdrop if these shares of the pixels next to transparency are dark, or pale.
_DARK_SHARE, _PALE_SHARE = 0.01, 0.2
# For a dark backdrop, this share must also be pale and no part of a coloured shape.
_EXPOSED_SHARE = 0.05
_TINT = 24
_SHAPES_SIDE = 200
# With less transparency than this, a drawing has a background of its own.
_CARD_CORNERS = 0.05
_SURVEY_SIDE = 2000


def view_box(root: Element) -> Size | None:
    parts = [values.length(part) for part in root.get("viewBox", "").replace(",", " ").split()]
    width, height = (parts[2] or 0, parts[3] or 0) if len(parts) == 4 else (0, 0)
    return (width, height) if width > 0 and height > 0 else None


def stated_size(root: Element) -> Size | None:
    """Return a drawing's size in CSS pixels, or None if it lacks a side and has no `viewBox`."""
    width, height = values.length(root.get("width")), values.length(root.get("height"))
    if any(side is not None and side <= 0 for side in (width, height)):
        raise CorruptImage("this SVG has a width or a height of zero, so nothing would be seen")
    if width and height:
        return width, height
    if (box := view_box(root)) is None:
        return None
    if width or height:
        scale = width / box[0] if width else (height or 0) / box[1]
    else:
        scale = 1 if _largest_scale(box) >= _SCALE else _UNSIZED_LONG_SIDE / _SCALE / max(box)
    return box[0] * scale, box[1] * scale


def viewport(root: Element) -> Size:
    """Return the size that a drawing's percentages refer to."""
    return view_box(root) or stated_size(root) or DEFAULT_SIZE


def pixel_size(size: Size) -> tuple[int, int]:
    """Return twice a drawing's size, or as near to that as the limits allow."""
    if (largest := _largest_scale(size)) < 1:
        largest = min(largest, math.sqrt(_SCALED_DOWN_PIXELS / (size[0] * size[1])))
    scale = max(_SCALE, math.ceil(_SHORTEST_LONG_SIDE / max(size)))
    width, height = (math.ceil(round(side * scale, 3)) or 1 for side in size)
    if _largest_scale((width, height)) < 1:
        width, height = (max(1, int(side * min(scale, largest))) for side in size)
    return width, height


def resize(root: Element, size: Size, pixels: tuple[int, int]) -> None:
    """Make a drawing of `size` fill `pixels`."""
    box = view_box(root)
    if box is None:
        root.set("viewBox", f"0 0 {size[0]} {size[1]}")
    if box is None or math.isclose(box[0] / box[1], size[0] / size[1], rel_tol=0.01):
        root.set("preserveAspectRatio", "none")  # or rounding would leave a clear line at an edge
    root.attrib.update(width=str(pixels[0]), height=str(pixels[1]))


def detail(drawing: Image.Image) -> int:
    """Return how many pixels lie on an edge, which is none for a blank drawing."""
    grey = Image.new("L", drawing.size, 128)
    grey.paste(drawing.convert("L"), mask=drawing.getchannel("A"))
    edges = ImageChops.difference(grey, grey.filter(ImageFilter.BoxBlur(1)))
    return sum(edges.histogram()[3:])


def legible_in_any_theme(drawing: Image.Image) -> Image.Image:
    """Put black lines on white, and white lines on dark grey. Other drawings stay transparent."""
    if drawing.getchannel("A").getextrema()[0] == 255:
        return drawing
    survey = drawing.reduce(math.ceil(max(drawing.size) / _SURVEY_SIDE))
    drawn = survey.getchannel("A").point(lambda alpha: 255 if alpha > 48 else 0)
    if min(survey.size) < 3 or drawn.histogram()[0] < _CARD_CORNERS * survey.width * survey.height:
        return drawing
    inner = (1, 1, survey.width - 1, survey.height - 1)  # the filter skips the outermost pixels
    outline = drawn.filter(ImageFilter.FIND_EDGES)
    dark, pale, total = _count_shades(survey.crop(inner), outline.crop(inner))
    if pale > max(_PALE_SHARE * total, 4 * dark):
        exposed = ImageChops.subtract(outline, _coloured_shapes(survey))
        if _count_shades(survey.crop(inner), exposed.crop(inner))[1] > _EXPOSED_SHARE * total:
            return scaling.on_backdrop(drawing, "dark grey")
    return scaling.on_backdrop(drawing, "white") if dark > _DARK_SHARE * total else drawing


def _coloured_shapes(survey: Image.Image) -> Image.Image:
    """Return a mask of the solid shapes that show on white, with their pale rims and backings."""
    small = survey.reduce(math.ceil(max(survey.size) / _SHAPES_SIDE))
    drawn = small.getchannel("A").point(lambda alpha: 255 * (alpha > 200))
    solid = drawn.filter(ImageFilter.MinFilter(5))
    highest, lowest = (
        reduce(f, small.split()[:3]) for f in (ImageChops.lighter, ImageChops.darker)
    )
    tinted = ImageChops.subtract(highest, lowest).point(lambda chroma: 255 * (chroma > _TINT))
    shapes = ImageChops.lighter(tinted, lowest.point(lambda level: 255 * (level < _PALE)))
    for _ in range(_SHAPES_SIDE // 2):
        shapes = ImageChops.darker(shapes, solid).filter(ImageFilter.BoxBlur(1))
        shapes = shapes.point([0] + [255] * 255)
    return shapes.filter(ImageFilter.MaxFilter(7)).resize(survey.size, Image.Resampling.NEAREST)


def _count_shades(image: Image.Image, mask: Image.Image) -> tuple[int, int, int]:
    """Count the masked pixels that are dark in every channel, pale in every channel, and all."""
    channels = image.split()[:3]
    highest = reduce(ImageChops.lighter, channels).histogram(mask)
    lowest = reduce(ImageChops.darker, channels).histogram(mask)
    return sum(highest[:_DARK]), sum(lowest[_PALE:]), sum(highest)


def _largest_scale(size: Size) -> float:
    area = max(1, size[0] * size[1])
    return min(math.sqrt(limits.FRAME_PIXELS / area), limits.SIDE_PIXELS / max(size))
