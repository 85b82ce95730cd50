"""Shrinking pixels, which after decoding is most of what a rendition costs."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from PIL import Image

# Blocks of pixels are averaged first, while that leaves this many for each one of the result.
_REDUCING_GAP = 1.5
_LARGE_PIXELS = 1_000_000
_THREADS = min(4, os.cpu_count() or 1)
# Each mode with alpha: the same without it, and with it multiplied in.
_ALPHA_MODES = {"RGBA": ("RGB", "RGBa"), "LA": ("L", "La")}


def shrunk(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Takes RGB or L, with or without alpha. Alpha that hides nothing is dropped."""
    if frame.mode not in _ALPHA_MODES:
        return _resized(frame, size)
    opaque, premultiplied = _ALPHA_MODES[frame.mode]
    if frame.getchannel("A").getextrema() == (255, 255):
        return _resized(frame.convert(opaque), size)
    if size == frame.size:
        return frame
    # Pillow would premultiply by itself, but then ignores the reducing gap.
    return _resized(frame.convert(premultiplied), size).convert(frame.mode)


def _resized(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    """A large result is made in bands, side by side, with a filter a third as wide."""
    width, height = size
    if size == frame.size or width * height < _LARGE_PIXELS:
        return frame.resize(size, Image.Resampling.LANCZOS, reducing_gap=_REDUCING_GAP)
    frame.load()
    result = Image.new(frame.mode, size)
    result.info = frame.info

    def fill(rows: tuple[int, int]) -> None:
        top, bottom = rows
        box = 0, top * frame.height / height, frame.width, bottom * frame.height / height
        band = frame.resize((width, bottom - top), Image.Resampling.HAMMING, box, _REDUCING_GAP)
        result.paste(band, (0, top))

    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(fill, pairwise(height * n // _THREADS for n in range(_THREADS + 1))))
    return result
