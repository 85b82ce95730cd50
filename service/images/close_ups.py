"""Choosing the parts of a large marked image that a model gets at a size that it can read."""

import math
from collections.abc import Iterator, Sequence

from picledger.images.formats import MODEL_SIDE
from picledger.schemas.feedback import CloseUp, Mark
from picledger.schemas.images import Region

# This many pixels are shown around a mark: more at its sides, since text runs across.
_ACROSS, _DOWN = 500, 200
# An image up to this wide is shown from edge to edge, so that no line of text is cut.
_PAGE_WIDTH = 1600
# If there would be more close-ups than this, marks that lie apart share one too.
_FEW = 8
# A larger box is shown in parts, each at two thirds of its size or more.
_PART_SIDE = MODEL_SIDE * 3 // 2


def close_ups(marks: Sequence[Mark], width: int, height: int) -> list[CloseUp] | None:
    """Return close-ups that show every mark, or None if a model gets half the size or more."""
    return around(marks, width, height) if max(width, height) > 2 * MODEL_SIDE else None


def around(marks: Sequence[Mark], width: int, height: int) -> list[CloseUp]:
    """Return close-ups that show every mark, however small the image is."""
    windows = [(_window(mark, width, height), [number]) for number, mark in enumerate(marks, 1)]
    clusters = _clusters(windows, gap=0)
    if len(clusters) > _FEW:
        clusters = _clusters(windows, gap=MODEL_SIDE)
    # The parts of a huge box come last, since a result leaves out its last images first.
    clusters.sort(key=lambda one: (max(one[0].width, one[0].height) > _PART_SIDE, min(one[1])))
    return [
        CloseUp(sorted(numbers), str(part)) for whole, numbers in clusters for part in _parts(whole)
    ]


def _window(mark: Mark, width: int, height: int) -> Region:
    left = max(0, mark.x - _ACROSS) if width > _PAGE_WIDTH else 0
    right = min(width, mark.x + mark.width + _ACROSS) if width > _PAGE_WIDTH else width
    top, bottom = max(0, mark.y - _DOWN), min(height, mark.y + mark.height + _DOWN)
    return Region(left, top, right - left, bottom - top)


def _clusters(
    windows: Sequence[tuple[Region, list[int]]], gap: int
) -> list[tuple[Region, list[int]]]:
    """Join the windows that are at most `gap` apart, while a model still gets every pixel."""
    clusters: list[tuple[Region, list[int]]] = []
    for window, numbers in sorted(windows):
        for at, (other, others) in enumerate(clusters):
            both = _union(window, other)
            widest = min(MODEL_SIDE, window.width + other.width + gap)
            tallest = min(MODEL_SIDE, window.height + other.height + gap)
            if both.width <= widest and both.height <= tallest:
                clusters[at] = both, others + numbers
                break
        else:
            clusters.append((window, numbers))
    return clusters


def _union(a: Region, b: Region) -> Region:
    left, top = min(a.x, b.x), min(a.y, b.y)
    right, bottom = max(a.x + a.width, b.x + b.width), max(a.y + a.height, b.y + b.height)
    return Region(left, top, right - left, bottom - top)


def _parts(whole: Region) -> Iterator[Region]:
    for y, height in _spans(whole.y, whole.height):
        for x, width in _spans(whole.x, whole.width):
            yield Region(x, y, width, height)


def _spans(start: int, length: int) -> Iterator[tuple[int, int]]:
    step = math.ceil(length / math.ceil(length / _PART_SIDE))
    return ((start + at, min(step, length - at)) for at in range(0, length, step))
