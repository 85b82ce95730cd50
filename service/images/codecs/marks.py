"""Drawing a person's numbered boxes and points on a copy of an image."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageStat

from picledger import limits
from picledger.images.codecs import decode, scaling
from picledger.images.formats import MODEL_SIDE
from picledger.schemas.images import Region

# Every stroke is this red with a white edge, so one of the two stands out on any background.
_INK, _EDGE = "#d6002a", "white"
# A badge is the disc that holds a mark's number. These are diameters, in pixels.
_SMALLEST_BADGE, _USUAL_BADGE = 20, 28
_BADGE_FOR_MODEL = 26
# A smaller image is enlarged, to about the second size, since badges would cover it.
_SMALLEST_SIDE, _ENLARGED_SIDE = 100, 512
_AREA_PER_BADGE = 6
_SUPERSAMPLING = 4
# A badge goes at most this many of its diameters away from its mark.
_FARTHEST = 10
# A badge pays these costs to cover each thing, and to move away by its diameter.
_ON_BADGE, _ON_MARK, _ON_OWN_MARK, _ON_ENCLOSING_BOX, _ON_CONTENT, _PER_STEP = 100, 50, 9, 5, 2.5, 1

_Point = tuple[float, float]


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def grown(self, margin: float) -> "_Box":
        return _Box(
            self.left - margin, self.top - margin, self.right + margin, self.bottom + margin
        )

    def nearest(self, point: _Point) -> _Point:
        x, y = point
        return min(max(x, self.left), self.right), min(max(y, self.top), self.bottom)

    def distance(self, point: _Point) -> float:
        return math.dist(point, self.nearest(point))

    def overlaps(self, other: "_Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def encloses(self, other: "_Box") -> bool:
        return self.distance(other[:2]) == self.distance(other[2:]) == 0

    def pixels(self) -> tuple[int, int, int, int]:
        return round(self.left), round(self.top), round(self.right), round(self.bottom)

    @property
    def is_point(self) -> bool:
        return self[:2] == self[2:]


def marked(data: bytes, format_name: str, regions: Sequence[Region]) -> scaling.Encoded:
    """Return an upright, opaque still with marks numbered from 1. An empty region is a point."""
    with decode.opened(data, format_name) as image:
        picture, _ = scaling.flatten(scaling.first_frame(image, data))
    factor = _enlargement(picture.size, len(regions))
    picture = scaling.enlarged(picture, factor)
    badge = _badge_size(max(picture.size))
    canvas = scaling.padded(picture, badge)
    _draw(canvas, {n: _scaled(region, factor) for n, region in enumerate(regions, 1)}, badge)
    return scaling.encode_within(canvas, limits.IMAGE_BYTES, badge, is_photo=format_name == "JPEG")


def draw_marks(picture: Image.Image, shown: Region, regions: Sequence[Region]) -> None:
    """Draw the marks that lie on a picture of the part `shown` of an image."""
    scale = max(picture.size) / max(shown.width, shown.height)
    boxes = {
        number: _scaled(Region(x - shown.x, y - shown.y, width, height), scale)
        for number, (x, y, width, height) in enumerate(regions, 1)
    }
    bounds = _Box(0, 0, *picture.size)
    visible = {number: box for number, box in boxes.items() if box.grown(0.5).overlaps(bounds)}
    _draw(picture, visible, _BADGE_FOR_MODEL)


def _badge_size(longest_side: int) -> int:
    """Return a diameter that can still be read after the image is scaled down for a model."""
    usual = min(_USUAL_BADGE, max(_SMALLEST_BADGE, longest_side // 16))
    return max(usual, longest_side * _BADGE_FOR_MODEL // MODEL_SIDE)


def _enlargement(size: tuple[int, int], marks: int) -> int:
    """Return the factor by which a small or crowded image must grow to leave room for badges."""
    longest, area = max(size), size[0] * size[1]
    crowding = marks * _AREA_PER_BADGE * _badge_size(longest) ** 2 / area
    if longest >= _SMALLEST_SIDE and crowding <= 1:
        return 1
    wanted = max(_ENLARGED_SIDE / longest, math.sqrt(marks * _AREA_PER_BADGE / area) * _USUAL_BADGE)
    return max(1, min(math.ceil(wanted), MODEL_SIDE // longest))


def _scaled(region: Region, factor: float) -> _Box:
    x, y, width, height = (part * factor for part in region)
    if width == height == 0:
        x, y = x + factor // 2, y + factor // 2  # the middle of the enlarged pixel
    return _Box(x, y, x + width, y + height)


def _draw(canvas: Image.Image, numbered: Mapping[int, _Box], badge: int) -> None:
    """Draw each mark's outline around what it marks, and then the badges."""
    marks, stroke = [*numbered.values()], max(2, round(badge / 12))
    outlines = [mark.grown(badge * 0.7 if mark.is_point else stroke) for mark in marks]
    centres = _place_badges(canvas, outlines, badge)
    contents = [mark.grown(badge / 4) if mark.is_point else mark for mark in marks]
    pen, bounds = ImageDraw.Draw(canvas), _Box(0, 0, *canvas.size)
    for mark, outline, centre in zip(marks, outlines, centres, strict=True):
        # No line is drawn over what is marked, except over a box that overlaps this mark.
        reach = outline.grown(outline.distance(centre) + stroke)
        spared = [
            _within(content, bounds).pixels()
            for other, content in zip(marks, contents, strict=True)
            if content.overlaps(reach)
            and (other is mark or other.is_point or not other.overlaps(mark))
        ]
        parts = [(box[:2], canvas.crop(box)) for box in spared]
        _draw_outline(pen, mark, outline, centre, stroke)
        for corner, part in parts:
            canvas.paste(part, corner)
    # A hairline shows a box where its outline is hidden by the next box, or is off the image.
    for mark in marks:
        if not mark.is_point:
            left, top, right, bottom = mark.pixels()
            corner = left - (left != 0), top - (top != 0)
            opposite = right - (right == canvas.width), bottom - (bottom == canvas.height)
            pen.rectangle((corner, opposite), outline=_INK)
    for number, (x, y) in zip(numbered, centres, strict=True):
        disc = _badge(number, badge)
        canvas.paste(disc, (round(x - badge / 2), round(y - badge / 2)), disc)


def _draw_outline(
    pen: ImageDraw.ImageDraw, mark: _Box, outline: _Box, badge_at: _Point, stroke: int
) -> None:
    """Draw a box or an empty ring, and a line from it to its badge."""
    start = outline.nearest(badge_at)
    if mark.is_point:
        angle = math.atan2(badge_at[1] - mark.top, badge_at[0] - mark.left)
        radius = mark.left - outline.left
        start = mark.left + radius * math.cos(angle), mark.top + radius * math.sin(angle)
    shape = pen.ellipse if mark.is_point else pen.rectangle
    last_pixels = outline._replace(right=outline.right - 1, bottom=outline.bottom - 1)
    for fill, edge in ((_EDGE, max(1, stroke // 4)), (_INK, 0)):
        pen.line([start, badge_at], fill, stroke + 2 * edge)
        shape(last_pixels.grown(edge), outline=fill, width=stroke + 2 * edge)


def _within(box: _Box, bounds: _Box) -> _Box:
    return _Box(*bounds.nearest(box[:2]), *bounds.nearest(box[2:]))


def _place_badges(canvas: Image.Image, outlines: Sequence[_Box], badge: int) -> list[_Point]:
    """Return a spot near each mark where its badge hides no other, no mark, and little else."""
    bounds = _Box(0, 0, *canvas.size).grown(-badge / 2)
    centres: list[_Point] = []
    for outline in outlines:
        costs = [(box, _cost_of_covering(box, outline)) for box in outlines]
        best, least = (0.0, 0.0), math.inf
        for steps, wanted in _spots_around(_within(outline, _Box(0, 0, *canvas.size)), badge):
            if (cost := float(steps * _PER_STEP)) >= least:
                break
            spot = bounds.nearest(wanted)
            cost += _ON_BADGE * sum(math.dist(spot, centre) < badge for centre in centres)
            if cost < least:
                cost += sum(price for box, price in costs if box.distance(spot) < badge / 2)
            if cost < least:
                below = canvas.crop(_Box(*spot, *spot).grown(badge / 2).pixels()).convert("L")
                cost += _ON_CONTENT * min(1, ImageStat.Stat(below).stddev[0] / 40)
            if cost < least:
                best, least = spot, cost
        centres.append(best)
    return centres


def _cost_of_covering(box: _Box, own: _Box) -> int:
    if box is own:
        return _ON_OWN_MARK
    return _ON_ENCLOSING_BOX if box.encloses(own) else _ON_MARK


def _spots_around(outline: _Box, badge: int) -> Iterator[tuple[int, _Point]]:
    """Yield spots on ever wider frames around an outline, each with its frame's number from 0."""
    for steps in range(_FARTHEST):
        left, top, right, bottom = outline.grown((badge + 1) * (steps + 0.55))
        shares = [at / (2 * steps + 2) for at in range(2 * steps + 3)]
        for share in shares:
            x, y = left + share * (right - left), top + share * (bottom - top)
            yield from ((steps, spot) for spot in ((left, y), (right, y), (x, top), (x, bottom)))


def _badge(number: int, diameter: int) -> Image.Image:
    side = diameter * _SUPERSAMPLING
    disc = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(disc)
    pen.ellipse((0, 0, side - 1, side - 1), _INK, _EDGE, side // 16)
    font = ImageFont.load_default(side * (0.7 if number < 10 else 0.58))  # built into Pillow
    middle = side / 2, side / 2
    pen.text(middle, str(number), _EDGE, font, "mm", stroke_width=side / 64, stroke_fill=_EDGE)
    return disc.reduce(_SUPERSAMPLING)
