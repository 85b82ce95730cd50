"""Tone mapping: from PQ or HLG to 8-bit sRGB.

Light is counted in units of ordinary white, which ITU-R BT.2408 puts at 203 nits.
"""

import math
from typing import cast

import pillow_heif
import pyvips
from PIL import Image

from picledger.images.codecs import vips
from picledger.images.codecs.colour import PQ, HdrCoding

_WHITE_NITS, _PQ_NITS, _HLG_NITS = 203, 10_000, 1000
# These convert linear light in BT.2020 and in P3, and are keyed by their ITU-T H.273 numbers.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_LUMINANCE = [[0.2126, 0.7152, 0.0722]]
# The histogram of light has this many bins for each doubling, and white in the middle.
_BINS_PER_STOP, _WHITE_BIN = 16, 128
# A smaller share of the pixels is noise, or a glint.
_NEGLIGIBLE_SHARE = 0.001
# With this many stops of highlights or more, white is dimmed to half, as in Chromium.
_FULL_HEADROOM = math.log2(1000 / _WHITE_NITS)


def decoded(data: bytes, format_name: str, coding: HdrCoding) -> Image.Image | None:
    """Tone-map a still from all of its bits, of which Pillow would keep eight.

    A HEIF or an AVIF comes out upright. Returns None for a file that libvips cannot read.
    """
    if format_name == "HEIF":
        heif = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, remove_stride=True)
        samples, (bands, _, depth) = heif.data, heif.mode.partition(";")
        kind = "ushort" if depth else "uchar"
        pixels = pyvips.Image.new_from_memory(samples, *heif.size, len(bands), kind)
    else:
        try:
            pixels = vips.load(data, format_name).copy_memory()
        except pyvips.Error:
            return None
    return _mapped(pixels, coding, has_highlights=True)


def clipped(frame: Image.Image, coding: HdrCoding) -> Image.Image:
    """Convert an animation's frame, clipping its highlights: a curve for each would flicker."""
    return _mapped(vips.from_pillow(frame), coding, has_highlights=False)


def _mapped(pixels: pyvips.Image, coding: HdrCoding, *, has_highlights: bool) -> Image.Image:
    is_deep = pixels.format == "ushort"
    colours = pixels[:3] if pixels.bands > 2 else pixels[0].bandjoin([pixels[0], pixels[0]])
    light = _light(colours, coding, is_deep)
    brightest = light[0].maxpair(light[1]).maxpair(light[2]).clamp(min=1e-6, max=1e6)
    peak = _peak(brightest) if has_highlights else 1
    # One gain for all three channels keeps the hue.
    shown = (light * _gain(brightest, peak)).copy(interpretation="scrgb").scRGB2sRGB()
    if pixels.bands in (2, 4):
        shown = shown.bandjoin(pixels[pixels.bands - 1].cast("uchar", shift=True))
    return vips.to_pillow(shown)


def _light(colours: pyvips.Image, coding: HdrCoding, is_deep: bool) -> pyvips.Image:
    """Return linear light with sRGB's primaries, by the formulas of ITU-R BT.2100."""
    codes = pyvips.Image.identity(ushort=is_deep)
    if coding.is_narrow:
        signal = ((codes / (256 if is_deep else 1) - 16) / 219).clamp()
    else:
        signal = codes / (65535 if is_deep else 255)
    if coding.transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = ((root - 0.8359375) / (18.8515625 - root * 18.6875)).clamp()
        table = ratio ** (1 / 0.1593017578125) * (_PQ_NITS / _WHITE_NITS)
    else:
        upper = (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12
        table = (signal <= 0.5).ifthenelse(signal**2 / 3, upper)
    light = colours.maplut(table)
    if coding.primaries in _TO_SRGB:
        light = light.recomb(_TO_SRGB[coding.primaries])
    if coding.transfer != PQ:  # HLG codes the light of the scene, and a display adds contrast
        light *= light.recomb(_LUMINANCE).clamp(min=1e-9) ** 0.2 * (_HLG_NITS / _WHITE_NITS)
    return cast(pyvips.Image, light)


def _peak(brightest: pyvips.Image) -> float:
    """Return the light that is to become 255. It is measured, since files seldom state it truly.

    A spike of pixels at exactly white marks a screenshot or a graphic, whose white must stay white.
    """
    bins = brightest.log() * (_BINS_PER_STOP / math.log(2)) + (_WHITE_BIN + 0.5)
    counts = [*bins.cast("uchar").hist_find().tolist()[0], *[0] * 256]
    few = _NEGLIGIBLE_SHARE * brightest.width * brightest.height
    below, white, above = counts[_WHITE_BIN - 1 : _WHITE_BIN + 2]
    if white > max(few, 2 * below, 2 * above) or sum(counts[_WHITE_BIN + 1 :]) <= few:
        return 1
    top = max(index for index, count in enumerate(counts) if count)
    return math.exp2((top - _WHITE_BIN) / _BINS_PER_STOP)


def _gain(brightest: pyvips.Image, peak: float) -> pyvips.Image:
    """Return each pixel's factor, which dims all up to white to make room for the highlights."""
    room = min(1, math.log2(peak) / _FULL_HEADROOM) / 2
    shown = brightest.clamp() * (1 - room)
    if room:
        shown += brightest.clamp(min=1, max=peak).log() * (room / math.log(peak))
    return cast(pyvips.Image, shown / brightest)
