"""From bytes as given to the bytes that are stored."""

from dataclasses import dataclass

from PIL import Image

from service.images.codecs import colour, decode, encode, exif
from service.images.codecs.strip import FILTERS, Stripped
from service.images.sniff import media_type_of

_JPEG_QUALITY = 92
_JPEG_SIDE = 65_500  # the format's own limit


@dataclass(frozen=True, slots=True)
class Normalised:
    data: bytes
    media_type: str
    size: tuple[int, int]
    """As a person sees it."""
    frames: int


def normalise(data: bytes, format_name: str) -> Normalised:
    """Decode an image fully, drop its metadata, and convert it if browsers need that.

    Its result, normalised again, stays the same. Raises `CorruptImage`, `UnsupportedImage`
    or `TooLarge`.
    """
    if format_name in FILTERS:
        stripped = FILTERS[format_name](data)
    else:
        stripped = Stripped(data, portable=False, lossy=format_name in ("HEIF", "AVIF"))
    with decode.opened(stripped.data, format_name) as image:
        if stripped.portable:
            size = encode.upright_size(image.size, stripped.orientation)
            frames = len(decode.animation(image))
            decode.decode_fully(image)
            return Normalised(stripped.data, media_type_of(format_name), size, frames)
        converted = _convert(image, stripped)
    return normalise(*converted)


def _convert(image: Image.Image, source: Stripped) -> tuple[bytes, str]:
    # Pillow turns HEIF and TIFF upright by itself, and reports AVIF's rotation as EXIF.
    is_avif = image.format == "AVIF"
    orientation = exif.orientation(image.info.get("exif", b"")) if is_avif else source.orientation

    def prepare(frame: Image.Image) -> Image.Image:
        return encode.upright(colour.to_rgb(frame, keep_gamut=True), orientation)

    if decode.frame_count(image) > 1:
        lossless = image.format == "PNG"
        return encode.animated_webp(image, prepare, quality=90, lossless=lossless), "WEBP"
    lossy = source.lossy or image.info.get("compression") in ("jpeg", "tiff_jpeg")
    image.load()
    picture = prepare(image)
    if lossy and picture.mode == "RGB" and max(picture.size) <= _JPEG_SIDE:
        return encode.still(picture, "JPEG", quality=_JPEG_QUALITY, subsampling=0), "JPEG"
    return encode.still(picture, "PNG"), "PNG"
