"""The steps that renditions share: decoding, shrinking, flattening, and encoding within a size."""

import math
from contextlib import suppress
from dataclasses import dataclass

import pyvips
from PIL import Image

from picledger.images.codecs import colour, decode, encode, exif, vips
from picledger.schemas.images import Region

_JPEG_QUALITIES = (90, 75, 50)
_BACKDROPS = {"white": "white", "dark grey": "#303030"}


@dataclass(frozen=True, slots=True)
class Encoded:
    data: bytes
    media_type: str
    size: tuple[int, int]
    """The picture's width and height, without any padding."""


def fit(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Return `size` scaled down, if need be, so that it is at most `side` long."""
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def first_frame(
    image: Image.Image, data: bytes, side: int | None = None, region: Region | None = None
) -> Image.Image:
    """Decode the opened file `data` upright and in sRGB, at most `side` pixels long.

    `region` is a part of the upright image.
    """
    orientation = exif.orientation(image.info.get("exif", b""))
    box = _stored_box(region, image.size, orientation) if region else Region(0, 0, *image.size)
    x, y, width, height = box
    size = fit((width, height), side or max(width, height))
    frame = decode.tone_mapped(image, data)
    is_still = frame is None and decode.frame_count(image) == 1
    if is_still and image.format in ("PNG", "JPEG", "WEBP") and image.mode != "CMYK":
        with suppress(pyvips.Error):  # Pillow admitted the file, and forgives more
            return encode.upright(_streamed(image, data, box, size), orientation)
    image.seek(decode.animation(image)[0])
    part = (frame or image).crop((x, y, x + width, y + height))
    return encode.upright(shrunk(colour.to_rgb(part), max(size)), orientation)


def _stored_box(region: Region, stored: tuple[int, int], orientation: int) -> Region:
    """Return where a region of the upright image lies in the pixels as they are stored."""
    x, y, width, height = region
    if orientation >= 5:
        x, y, width, height = y, x, height, width
    x = stored[0] - x - width if orientation in (2, 3, 7, 8) else x
    y = stored[1] - y - height if orientation in (3, 4, 6, 7) else y
    return Region(x, y, width, height)


def _streamed(image: Image.Image, data: bytes, box: Region, size: tuple[int, int]) -> Image.Image:
    """Shrink a file while it is decoded, so that the full frame is never in memory."""
    shrink = max(n for n in (1, 2, 4, 8) if size[0] * n <= box[2] and size[1] * n <= box[3])
    pixels = vips.load(data, image.format or "", shrink)
    x, width = (part * pixels.width // image.width for part in box[::2])
    y, height = (part * pixels.height // image.height for part in box[1::2])
    pixels = pixels.crop(x, y, max(1, width), max(1, height)).cast("uchar", shift=True)
    pixels = pixels.copy(interpretation="srgb" if pixels.bands > 2 else "b-w")
    pixels, is_srgb = vips.resized(pixels, size), colour.is_srgb(image)
    if not is_srgb and pixels.bands > 2 and pixels.get_typeof("icc-profile-data"):
        pixels, is_srgb = pixels.icc_transform("srgb", embedded=True, intent="perceptual"), True
    small = vips.to_pillow(pixels)
    if not is_srgb:
        small.info = {name: value for name, value in image.info.items() if name != "transparency"}
    return small if is_srgb and small.mode == "RGB" else colour.to_rgb(small)


def shrunk(picture: Image.Image, side: int) -> Image.Image:
    """Return an RGB or RGBA picture at most `side` pixels long."""
    size = fit(picture.size, side)
    if size == picture.size:
        return picture
    return vips.to_pillow(vips.resized(vips.from_pillow(picture), size))


def enlarged(picture: Image.Image, factor: int) -> Image.Image:
    """Return the picture with each pixel as a crisp square of `factor` pixels a side."""
    size = picture.width * factor, picture.height * factor
    return picture.resize(size, Image.Resampling.NEAREST) if factor > 1 else picture


def padded(picture: Image.Image, min_side: int) -> Image.Image:
    """Pad a thin picture with white at the right or below, which keeps its coordinates."""
    if min(picture.size) >= min_side:
        return picture
    canvas = Image.new("RGB", [max(side, min_side) for side in picture.size], "white")
    canvas.paste(picture)
    return canvas


def flatten(image: Image.Image) -> tuple[Image.Image, str | None]:
    """Composite on white, or on dark grey if most of what is drawn would vanish on white.

    Also returns the name of that colour, or None for an opaque image.
    """
    if image.mode != "RGBA":
        return image, None
    alpha = image.getchannel("A")
    shades = image.convert("L").histogram(alpha.point(lambda value: 255 if value > 127 else 0))
    name = "dark grey" if sum(shades[224:]) > sum(shades[:224]) else "white"
    return on_backdrop(image, name), name


def on_backdrop(image: Image.Image, name: str) -> Image.Image:
    canvas = Image.new("RGB", image.size, _BACKDROPS[name])
    canvas.paste(image, mask=image)
    return canvas


def encode_within(whole: Image.Image, max_bytes: int, min_side: int, *, is_photo: bool) -> Encoded:
    """Return the best PNG or JPEG that fits, or else the smallest, padded to `min_side`.

    Quality is given up before size, since small text survives that better.
    """
    picture = whole
    while True:
        data, media_type = _encode(padded(picture, min_side), max_bytes, is_photo)
        if len(data) <= max_bytes or max(picture.size) <= min_side:
            return Encoded(data, media_type, picture.size)
        scale = min(0.9, (max_bytes / len(data)) ** 0.5)
        picture = shrunk(whole, max(min_side, int(max(picture.size) * scale)))


def _encode(picture: Image.Image, max_bytes: int, is_photo: bool) -> tuple[bytes, str]:
    needs_png = max(picture.size) > encode.JPEG_SIDE
    png_bytes = math.inf if needs_png else max_bytes
    if (needs_png or not is_photo) and (png := vips.png_within(picture, png_bytes)):
        return png, "image/png"
    for quality in _JPEG_QUALITIES:
        if len(data := encode.still(picture, "JPEG", quality=quality)) <= max_bytes:
            break
    return data, "image/jpeg"
