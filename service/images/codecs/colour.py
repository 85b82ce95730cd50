"""Turning any decoded frame into 8-bit RGB or RGBA that looks the same."""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import chain, product
from typing import Any, NamedTuple, cast

import pillow_heif
from PIL import Image, ImageCms, ImageMath
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

_SRGB = ImageCms.createProfile("sRGB")
_SRGB_GAMMA = 1 / 2.2
_WHITE_IS_ZERO, _UNSIGNED = 0, (1,)

# HEIF, AVIF and PNG may name their primaries by an ITU-T H.273 number in place of a profile.
# These are the red, green and blue of the wide ones, in XYZ adapted to D50.
_PRIMARIES = {
    9: ((0.67348, 0.27904, -0.00193), (0.16566, 0.67534, 0.02998), (0.12505, 0.04561, 0.79684)),
    12: ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)),
}
_NCLX = re.compile(rb"(?:colrnclx\0|\0\0\0\x04cICP)(.)", re.DOTALL)

PQ, HLG = 16, 18  # H.273's numbers for the two transfer functions of HDR
_PNG_CODING = re.compile(rb"\0\0\0\x04cICP(....)", re.DOTALL)
_HDR_NCLX = re.compile(rb"colrnclx..\0[\x10\x12]", re.DOTALL)
_PROFILE_CODING = re.compile(rb"cicp\0\0\0\0([^\0]...)", re.DOTALL)  # a tag of ICC 4.4


class HdrCoding(NamedTuple):
    """What an HDR image's samples mean, in the numbers of ITU-T H.273."""

    primaries: int
    transfer: int
    is_narrow: bool = False
    """This says that black is 16 and the peak 235, in eight bits, as in video."""


def hdr_coding(image: Image.Image, data: bytes) -> HdrCoding | None:
    """Return the coding of an image in PQ or HLG. A file's own numbers outrank its profile."""
    found = _PROFILE_CODING.search(image.info.get("icc_profile") or b"")
    nclx = image.info.get("nclx_profile")
    if image.format == "PNG":
        found = _PNG_CODING.search(data, 0, data.find(b"IDAT")) or found
    elif image.format == "AVIF" and _HDR_NCLX.search(data):
        # Pillow does not report the numbers, and these may be a gain map's and not the picture's.
        with suppress(ValueError, RuntimeError, EOFError):
            nclx = pillow_heif.open_heif(data).info.get("nclx_profile")
    coding = None
    if found:  # only a PNG's decoder leaves a narrow range as it is
        primaries, transfer, _, is_full = found[1]
        coding = HdrCoding(primaries, transfer, image.format == "PNG" and not is_full)
    if nclx:
        coding = HdrCoding(nclx["color_primaries"], nclx["transfer_characteristics"])
    return coding if coding and coding.transfer in (PQ, HLG) else None


def named_profile(data: bytes) -> bytes | None:
    """Return an ICC profile for the wide gamut that a file names by number, or else None."""
    found = _NCLX.search(data, 0, 64 * 1024)
    number = int.from_bytes(found[1]) if found else 0
    return _profile_with(number) if number in _PRIMARIES else None


def to_rgb(frame: Image.Image, *, keep_gamut: bool = False) -> Image.Image:
    """Return a copy in sRGB, with alpha only if it has any, and with no metadata.

    With `keep_gamut` an RGB profile is not applied, but passed on in `info["icc_profile"]`.
    """
    profile: bytes = frame.info.get("icc_profile") or b""
    space = profile[16:20]
    gamma = _odd_gamma(frame)
    image = _eight_bit(frame)
    alpha = None
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        alpha = image.getchannel("A")
    if coding := frame.info.get("hdr"):
        from picledger.images.codecs import hdr  # slow to import

        image, profile, space, gamma = hdr.clipped(image.convert("RGB"), coding), b"", b"", None
    keeps_profile = keep_gamut and space == b"RGB "
    if profile and not keeps_profile and not _means_srgb(profile):
        image = _apply_profile(image, profile)
    image = image.convert("RGB")
    if gamma:
        image = image.point(
            [round(255 * (v / 255) ** (_SRGB_GAMMA / gamma)) for v in range(256)] * 3
        )
    if alpha and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    image.info = {"icc_profile": profile} if keeps_profile else {}
    return image


def is_srgb(frame: Image.Image) -> bool:
    """Return whether `to_rgb` would leave the colours of an RGB frame as they are."""
    if frame.info.get("hdr"):
        return False
    profile = frame.info.get("icc_profile")
    return _means_srgb(profile) if profile else _odd_gamma(frame) is None


def _odd_gamma(frame: Image.Image) -> float | None:
    """Return a PNG's gamma if it applies and is not sRGB's, or else None."""
    gamma: float | None = frame.info.get("gamma")
    is_overridden = frame.info.get("icc_profile") or "srgb" in frame.info
    return gamma if gamma and not is_overridden and abs(gamma - _SRGB_GAMMA) > 0.02 else None


@lru_cache(maxsize=2)
def _means_srgb(profile: bytes) -> bool:
    """Return whether a profile changes no colour.

    Many files carry some copy of sRGB, and applying a profile takes as long as decoding.
    """
    if profile[16:20] != b"RGB ":
        return False
    samples = bytes(chain.from_iterable(product(range(0, 256, 17), repeat=3)))
    applied = _apply_profile(Image.frombytes("RGB", (len(samples) // 3, 1), samples), profile)
    return all(abs(a - b) <= 1 for a, b in zip(samples, applied.tobytes(), strict=True))


def _apply_profile(image: Image.Image, profile: bytes) -> Image.Image:
    mode = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}.get(profile[16:20])
    grey = image.mode in ("1", "L", "RGBA", "P")
    if mode == image.mode or (mode == "L" and grey) or (mode == "RGB" and image.mode != "CMYK"):
        with suppress(ImageCms.PyCMSError, OSError):  # browsers ignore a broken profile too
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            pixels = image if image.mode == mode else image.convert(mode)
            return ImageCms.profileToProfile(pixels, source, _SRGB, outputMode="RGB") or image
    return image


def _profile_with(primaries: int) -> bytes:
    profile = bytearray(ImageCms.ImageCmsProfile(_SRGB).tobytes())
    profile[24:36] = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # its date must not change an id
    for tag, colour in zip((b"rXYZ", b"gXYZ", b"bXYZ"), _PRIMARIES[primaries], strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(part * 65536) for part in colour))
    return bytes(profile)


def _eight_bit(frame: Image.Image) -> Image.Image:
    """Scale deep grey down to 8 bits. Pillow's own conversion would clip it to white."""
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
    """Return black and white for floats or 32-bit integers, widened to hold every value."""
    lowest, highest = cast(tuple[float, float], measurements.getextrema())
    return min(0.0, lowest), max(usual_white, highest)


def _each(image: Image.Image, formula: Callable[[Any], Any]) -> Image.Image:
    return cast(Image.Image, ImageMath.lambda_eval(lambda names: formula(names["all"]), all=image))


def _mask(image: Image.Image, test: Callable[[Any], Any]) -> Image.Image:
    return _each(image, lambda value: test(value) * 255).convert("L")
