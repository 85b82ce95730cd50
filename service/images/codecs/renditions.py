"""Smaller copies of a stored image: a thumbnail for people, and a copy for models."""

from PIL import Image

from service.images.codecs import colour, decode, encode, exif
from service.images.formats import MODEL_BYTES, MODEL_SIDE
from service.schemas.images import ModelRendition, Region

# A card 320 CSS pixels wide is sharp on a screen of twice the density.
THUMBNAIL_SIDE = 640
# An animation with more pixels than this would take seconds to shrink: its thumbnail is a still.
_THUMBNAIL_ANIMATION_PIXELS = 60_000_000
# Lossy coding smears the colours of an icon or of pixel art, to save next to nothing.
_ICON_PIXELS = 256 * 256


def thumbnail(data: bytes, format_name: str) -> bytes:
    """An upright sRGB WebP that keeps transparency and, unless it is huge, animation."""
    with decode.opened(data, format_name) as image:
        orientation = exif.orientation(image.info.get("exif", b""))

        def prepare(frame: Image.Image) -> Image.Image:
            return encode.upright(_shrunk_to_srgb(frame, THUMBNAIL_SIDE), orientation)

        frames = decode.animation(image)
        if (
            len(frames) > 1
            and len(frames) * image.width * image.height <= _THUMBNAIL_ANIMATION_PIXELS
        ):
            return encode.animated_webp(image, prepare, quality=80)
        image.draft(None, _fit(image.size, THUMBNAIL_SIDE * 2))
        image.seek(frames[0])
        is_icon = image.width * image.height <= _ICON_PIXELS
        return encode.still(prepare(image), "WEBP", quality=85, lossless=is_icon)


def for_model(data: bytes, format_name: str, region: Region | None = None) -> ModelRendition:
    """A still, upright, opaque, 8-bit sRGB PNG or JPEG within every vendor's limits."""
    with decode.opened(data, format_name) as image:
        orientation = exif.orientation(image.info.get("exif", b""))
        width, height = encode.upright_size(image.size, orientation)
        frames = decode.animation(image)
        notes = [f"The image is {width}x{height} pixels."]
        if len(frames) > 1:
            notes.append(
                f"It is an animation of {len(frames)} frames; this is a still of the first."
            )
        if region is None:
            image.draft(None, _fit(image.size, MODEL_SIDE))
        else:
            region = region.within(width, height)
            notes.append(f"This is the region {region} (x,y,w,h).")
        image.seek(frames[0])
        picture = encode.upright(image, orientation)
        if region:
            picture = picture.crop(
                (region.x, region.y, region.x + region.width, region.y + region.height)
            )
        picture = _shrunk_to_srgb(picture, MODEL_SIDE)
        if picture.mode == "RGBA":
            picture, backdrop = _flatten(picture)
            notes.append(f"Its transparent parts are shown as {backdrop}.")
        if picture.size != ((region.width, region.height) if region else (width, height)):
            notes.append(
                f"It was scaled down to {picture.width}x{picture.height}; to see detail, "
                "ask for a region x,y,w,h in the image's own pixels."
            )
        return ModelRendition(
            *_encode_within(picture, MODEL_BYTES, is_photo=image.format == "JPEG"), " ".join(notes)
        )


def fitted(
    data: bytes, format_name: str, max_side: int, max_bytes: int, min_side: int
) -> tuple[bytes, str, tuple[int, int]]:
    """As `for_model`, within other limits. Also returns the size of the picture in it."""
    with decode.opened(data, format_name) as image:
        orientation = exif.orientation(image.info.get("exif", b""))
        image.draft(None, _fit(image.size, max_side))
        image.seek(decode.animation(image)[0])
        whole = _shrunk_to_srgb(encode.upright(image, orientation), max_side)
        whole = _flatten(whole)[0] if whole.mode == "RGBA" else whole
        factor = max(1, min(-(-min_side // min(whole.size)), max_side // max(whole.size)))
        picture = whole.resize(
            (whole.width * factor, whole.height * factor), Image.Resampling.NEAREST
        )
        while True:
            canvas = Image.new("RGB", [max(side, min_side) for side in picture.size], "white")
            canvas.paste(picture)
            encoded, media_type = _encode_within(canvas, max_bytes, is_photo=format_name == "JPEG")
            if len(encoded) <= max_bytes or max(picture.size) <= min_side:
                return encoded, media_type, picture.size
            scale = min(0.9, (max_bytes / len(encoded)) ** 0.5)
            picture = _shrunk_to_srgb(whole, max(min_side, int(max(picture.size) * scale)))


def _fit(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _shrunk_to_srgb(frame: Image.Image, side: int) -> Image.Image:
    """Shrinking comes first where the mode allows, since each colour step copies the frame."""
    size = _fit(frame.size, side)
    if frame.mode not in ("RGB", "RGBA", "L", "LA") or "transparency" in frame.info:
        frame = colour.to_rgb(frame)
    return colour.to_rgb(frame.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))


def _flatten(image: Image.Image) -> tuple[Image.Image, str]:
    """Composite on white, or on dark grey if most of what is drawn would vanish on white."""
    alpha = image.getchannel("A")
    shades = image.convert("L").histogram(alpha.point(lambda value: 255 if value > 127 else 0))
    name, fill = (
        ("dark grey", "#303030") if sum(shades[224:]) > sum(shades[:224]) else ("white", "white")
    )
    canvas = Image.new("RGB", image.size, fill)
    canvas.paste(image, mask=alpha)
    return canvas, name


def _encode_within(picture: Image.Image, max_bytes: int, *, is_photo: bool) -> tuple[bytes, str]:
    """The best encoding that fits, or else the smallest."""
    if not is_photo and len(data := encode.still(picture, "PNG", compress_level=3)) <= max_bytes:
        return data, "image/png"
    for quality in (90, 75, 50):  # at 50 even the largest noise is within `MODEL_BYTES`
        if len(data := encode.still(picture, "JPEG", quality=quality)) <= max_bytes:
            break
    return data, "image/jpeg"
