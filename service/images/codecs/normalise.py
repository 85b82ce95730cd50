"""Turning the bytes that were given into the bytes that are stored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from picledger import limits
from picledger.errors import CorruptImage, InvalidRequest, TooLarge, UnsupportedImage
from picledger.images.codecs import colour, decode, encode, exif, jpeg_end
from picledger.images.codecs.sniff import sniff, sniff_raster
from picledger.images.codecs.strip import Stripped, gif, jpeg, png, webp
from picledger.images.formats import MODEL_SIDE, media_type_of
from picledger.images.workers import jobs

_STRIPPERS = {"PNG": png.strip, "JPEG": jpeg.strip, "WEBP": webp.strip, "GIF": gif.strip}

# The first quality is the usual one. The others are for a result that would be over the size limit.
_QUALITIES = (92, 80, 60, 30)
_ANIMATION_QUALITIES = (90, 60, 30)


@dataclass(frozen=True, slots=True)
class Normalised:
    """An image as it is stored."""

    data: bytes
    media_type: str
    size: tuple[int, int]
    """The width and height as a person sees them, after any rotation."""
    frames: int
    pages: int | None = None
    note: str = ""
    """This says what was left out of the file, if anything."""


def normalise(
    data: bytes, format_name: str, max_cost: int | None = None, page: int = 1
) -> Normalised:
    """Decode an image fully, drop its metadata, and convert it if browsers need that.

    The result, normalised again, stays the same. Raises a `Problem` if the image is refused; and
    `CostExceeded`, before it decodes any pixel, for an image above `max_cost`.
    """
    if format_name == "PDF":
        from picledger.images.codecs import pdf  # slow to import

        picture, pages, note = pdf.render(data, page, max_cost)
        return replace(normalise(*_convert(picture, Stripped(b""))), pages=pages, note=note)
    if page != 1:
        raise InvalidRequest(
            f"there is no page {page}; only a PDF has pages, and this is {format_name}",
            field="page",
        )
    if format_name == "SVG":
        from picledger.images.codecs import svg  # slow to import

        picture, file, note = svg.render(data, partial(_embedded, max_cost=max_cost), max_cost)
        # A small picture is encoded again, without its alpha, so that a model can get it as it is.
        is_final = max(picture.size) > MODEL_SIDE and len(file or "") <= limits.IMAGE_BYTES
        file, stored_as = (file, "PNG") if file and is_final else _convert(picture, Stripped(b""))
        return Normalised(file, media_type_of(stored_as), picture.size, 1, note=note)
    if format_name == "ICO":
        jobs.require_affordable(decode.icon_pixels(data), 1, len(data), max_cost)
    if format_name in _STRIPPERS:
        stripped = _STRIPPERS[format_name](data)
    else:
        stripped = Stripped(data, browser_safe=False, lossy=format_name in ("HEIF", "AVIF"))
    with decode.opened(stripped.data, format_name) as image:
        _require_side_within_limit(image)
        pixels = image.width * image.height
        jobs.require_affordable(pixels, decode.frame_count(image), len(data), max_cost)
        if stripped.lacked_end:
            converted = jpeg_end.without_trailer(stripped.data), format_name
        elif stripped.browser_safe:
            size = encode.upright_size(image.size, stripped.orientation)
            frames = len(decode.animation(image))
            decode.decode_fully(image, stripped.data)
            return Normalised(stripped.data, media_type_of(format_name), size, frames)
        else:
            converted = _convert(image, stripped)
    note = ""
    if decode.has_several_stills(data, format_name):
        note = f"This {format_name} has several pictures, and only one was kept."
    return replace(normalise(*converted), note=note)


def count_pages(data: bytes) -> int:
    """Return the number of pages in a PDF, or 1 for any other image."""
    if sniff(data) != "PDF":
        return 1
    from picledger.images.codecs import pdf  # slow to import

    return pdf.count_pages(data)


def _embedded(data: bytes, max_cost: int | None) -> bytes | None:
    """Normalise an image inside an SVG, or return None if it is broken, as a browser omits it."""
    try:
        stored = normalise(data, sniff_raster(data), max_cost)
    except (CorruptImage, UnsupportedImage):
        return None
    if stored.media_type == "image/jpeg" and (photo := jpeg.strip(stored.data)).orientation != 1:
        with decode.opened(photo.data, "JPEG") as image:  # resvg would not turn it upright
            return _convert(image, photo)[0]
    return stored.data


def _require_side_within_limit(image: Image.Image) -> None:
    if max(image.size) > limits.SIDE_PIXELS:
        raise TooLarge(
            f"the image is {image.width:,}x{image.height:,}; "
            f"the limit is {limits.SIDE_PIXELS:,} pixels a side"
        )


def _convert(image: Image.Image, source: Stripped) -> tuple[bytes, str]:
    """Return the best file that is small enough to be uploaded again, and its format."""
    for data, format_name in _encodings(image, source):
        if len(data) <= limits.IMAGE_BYTES:
            return data, format_name
    raise TooLarge(
        "this image must be converted, and the result is over "
        f"{limits.IMAGE_BYTES // limits.MIB} MiB; scale it down"
    )


def _encodings(image: Image.Image, source: Stripped) -> Iterator[tuple[bytes, str]]:
    """Yield the files that `image` could be stored as, from the most faithful to the smallest."""
    # Pillow turns HEIF and TIFF upright by itself, and reports AVIF's rotation as EXIF.
    is_avif = image.format == "AVIF"
    orientation = exif.orientation(image.info.get("exif", b"")) if is_avif else source.orientation

    def prepare(frame: Image.Image) -> Image.Image:
        return encode.upright(colour.to_rgb(frame, keep_gamut=True), orientation)

    if decode.frame_count(image) > 1:
        if image.format == "PNG":
            yield encode.animated_webp(image, prepare, quality=90, lossless=True), "WEBP"
        for quality in _ANIMATION_QUALITIES:
            yield encode.animated_webp(image, prepare, quality=quality, lossless=False), "WEBP"
        return
    lossy = source.lossy or image.info.get("compression") in ("jpeg", "tiff_jpeg")
    if picture := decode.tone_mapped(image, source.data):
        picture = encode.upright(picture, source.orientation)
    else:
        image.load()
        picture = prepare(image)
    fits_jpeg = picture.mode == "RGB" and max(picture.size) <= encode.JPEG_SIDE
    fits_webp = max(picture.size) <= encode.WEBP_SIDE
    if not (lossy and fits_jpeg):
        yield encode.still(picture, "PNG"), "PNG"
    if not lossy and fits_webp:
        yield encode.still(picture, "WEBP", lossless=True, quality=25, method=1), "WEBP"
    for quality in _QUALITIES:
        if fits_jpeg:
            yield encode.still(picture, "JPEG", quality=quality, subsampling=0), "JPEG"
        elif fits_webp:
            yield encode.still(picture, "WEBP", quality=quality, method=2), "WEBP"
