"""Smaller copies of a stored image: a thumbnail for people, and a copy for models."""

from collections.abc import Sequence

from PIL import Image

from picledger.errors import InvalidRequest
from picledger.images.codecs import colour, decode, encode, exif, scaling
from picledger.images.codecs.marks import draw_marks
from picledger.images.formats import (
    MODEL_MIN_SIDE,
    MODEL_SIDE,
    THUMBNAIL_SIDE,
    TOOL_RESULT_BYTES,
    thumbnail_rows,
)
from picledger.schemas.images import ModelRendition, Region

# An animation with more pixels than this would take seconds to shrink: its thumbnail is a still.
_THUMBNAIL_ANIMATION_PIXELS = 60_000_000
# Lossy coding smears the colours of an icon or of pixel art, to save next to nothing.
_ICON_PIXELS = 256 * 256
# The WebP encoder's default, 4, takes twice as long to save 3%.
_EFFORT = 2


def thumbnail(data: bytes, format_name: str) -> bytes:
    """Return an upright sRGB WebP that keeps transparency and, unless it is huge, animation."""
    with decode.opened(data, format_name) as image:
        orientation = exif.orientation(image.info.get("exif", b""))
        width, height = encode.upright_size(image.size, orientation)
        rows = thumbnail_rows(width, height)

        def prepare(frame: Image.Image) -> Image.Image:
            top = encode.upright(frame, orientation).crop((0, 0, width, rows))
            return scaling.shrunk(colour.to_rgb(top), THUMBNAIL_SIDE)

        frames = decode.animation(image)
        if len(frames) > 1 and len(frames) * width * height <= _THUMBNAIL_ANIMATION_PIXELS:
            return encode.animated_webp(image, prepare, quality=80)
        picture = scaling.first_frame(image, data, THUMBNAIL_SIDE, Region(0, 0, width, rows))
        is_icon = width * height <= _ICON_PIXELS
        return encode.still(picture, "WEBP", quality=85, method=_EFFORT, lossless=is_icon)


def for_model(
    data: bytes,
    format_name: str,
    region: Region | None = None,
    max_bytes: int = TOOL_RESULT_BYTES,
    marks: Sequence[Region] = (),
) -> ModelRendition:
    """Return a still, upright, opaque, 8-bit sRGB PNG or JPEG within every vendor's limits.

    Those of the `marks` that lie on it are drawn, with their numbers among all of them.
    """
    with decode.opened(data, format_name) as image:
        orientation = exif.orientation(image.info.get("exif", b""))
        width, height = encode.upright_size(image.size, orientation)
        frames = decode.animation(image)
        notes = [f"The image is {width}x{height} pixels."]
        if len(frames) > 1:
            notes.append(
                f"It is an animation of {len(frames)} frames; this is a still of the first."
            )
        if not region and not marks and len(data) <= max_bytes and _suits_models(image, data):
            return ModelRendition(data, "image/png", notes[0])
        if region:
            region = region.within(width, height)
            notes.append(f"This is the region {region} (x,y,w,h).")
            _, _, width, height = region
        picture, backdrop = scaling.flatten(scaling.first_frame(image, data, MODEL_SIDE, region))
        if backdrop:
            notes.append(f"Its transparent parts are shown as {backdrop}.")
        if marks:
            draw_marks(picture, region or Region(0, 0, width, height), marks)
        result = _encode(picture, format_name, MODEL_SIDE, max_bytes, MODEL_MIN_SIDE)
    if len(result.data) > max_bytes:
        raise InvalidRequest(
            f"the smallest rendition of this image takes {len(result.data):,} bytes",
            field="maxBytes",
        )
    notes += _size_notes((width, height), result.size)
    return ModelRendition(result.data, result.media_type, " ".join(notes))


def fitted(
    data: bytes, format_name: str, max_side: int, max_bytes: int, min_side: int
) -> scaling.Encoded:
    """Return a model's rendition within these limits, or the smallest one if none fits."""
    with decode.opened(data, format_name) as image:
        whole = scaling.first_frame(image, data, max_side)
        return _encode(scaling.flatten(whole)[0], format_name, max_side, max_bytes, min_side)


def _suits_models(image: Image.Image, data: bytes) -> bool:
    """Return whether this is a PNG that a model can get as it is. A JPEG may hide damage."""
    return (
        (image.format, image.mode, data[24]) == ("PNG", "RGB", 8)
        and not image.info.keys() & {"transparency", "loop", "exif"}
        and MODEL_MIN_SIDE <= min(image.size) <= max(image.size) <= MODEL_SIDE
        and colour.is_srgb(image)
    )


def _encode(
    picture: Image.Image, format_name: str, max_side: int, max_bytes: int, min_side: int
) -> scaling.Encoded:
    """Encode a picture. One below `min_side` is enlarged up to `max_side`, and then padded."""
    factor = min(-(-min_side // min(picture.size)), max_side // max(picture.size))
    return scaling.encode_within(
        scaling.enlarged(picture, factor), max_bytes, min_side, is_photo=format_name == "JPEG"
    )


def _size_notes(true: tuple[int, int], shown: tuple[int, int]) -> list[str]:
    notes = []
    if max(shown) < max(true):
        notes.append(
            f"It was scaled down to {shown[0]}x{shown[1]}; to see detail, "
            "ask for a region x,y,w,h in the image's own pixels."
        )
    elif shown != true:
        notes.append(f"It was enlarged to {shown[0]}x{shown[1]}.")
    if min(shown) < MODEL_MIN_SIDE:
        where = "to its right" if shown[0] < shown[1] else "below it"
        notes.append(f"The white strip {where} is padding.")
    return notes
