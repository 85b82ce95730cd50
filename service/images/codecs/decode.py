"""Opening images with Pillow, within the limits and with our errors."""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice

import pillow_heif
from PIL import (
    IcoImagePlugin,
    Image,
    ImageSequence,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
)

from picledger import limits
from picledger.errors import CorruptImage, Problem, TooLarge
from picledger.images.codecs import colour
from picledger.images.workers.jobs import CostExceeded

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow refuses at twice this, before it allocates, also where a later frame grows the canvas.
Image.MAX_IMAGE_PIXELS = limits.FRAME_PIXELS // 2
PngImagePlugin.MAX_TEXT_CHUNK = limits.IMAGE_BYTES  # it caps colour profiles too
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own reader garbles deep planar files
# Pillow's warnings about an uploaded file do not belong in the server's log.
warnings.filterwarnings("ignore", module=r"PIL\.")

_SUBFILE_TYPE, _MOST_PREVIEWS = 254, 16
# A larger still is checked by libvips. Pillow would hold 4 bytes a pixel, and 16 for a WebP.
_STREAMED_PIXELS = 16_000_000
_MEGAPIXELS = limits.FRAME_PIXELS // 10**6


@contextmanager
def opened(data: bytes, format_name: str) -> Iterator[Image.Image]:
    """Open `data` with the decoder of this one format.

    Whatever Pillow raises inside the block becomes `TooLarge` or `CorruptImage`.
    """
    try:
        with closing(Image.open(io.BytesIO(data), formats=[format_name])) as image:
            # libjpeg cannot pause for more input inside an arithmetic-coded scan.
            image.decodermaxblock = max(len(data), image.decodermaxblock)
            if format_name == "TIFF":
                _skip_previews(image)
            image.info["hdr"] = colour.hdr_coding(image, data)
            if format_name in ("PNG", "HEIF", "AVIF") and not image.info.get("icc_profile"):
                image.info["icc_profile"] = colour.named_profile(data)
            if format_name == "PNG":
                _rescale_transparent_colour(image, bit_depth=data[24])
            _require_within_limits(image, frame_count(image))
            yield image
    except (Problem, CostExceeded):
        raise
    except MemoryError as error:
        raise TooLarge("the server has too little memory to decode this image") from error
    except Image.DecompressionBombError as error:
        raise TooLarge(f"the image is over the limit of {_MEGAPIXELS} megapixels") from error
    except UnidentifiedImageError as error:
        raise CorruptImage(
            f"this {format_name} is damaged, or of a variant that cannot be decoded"
        ) from error
    except Exception as error:  # decoders raise a dozen kinds on bad input
        raise CorruptImage(f"this {format_name} cannot be decoded: {error}".strip()) from error


def icon_pixels(ico: bytes) -> int:
    """Return the number of pixels in an ICO's picture, which `opened` would decode at once."""
    with suppress(Exception):  # `opened` says what is wrong
        start = IcoImagePlugin.IcoFile(io.BytesIO(ico)).entry[0].offset
        with Image.open(io.BytesIO(ico[start:]), formats=["PNG", "DIB"]) as picture:
            return picture.width * picture.height
    return 0


def has_several_stills(data: bytes, format_name: str) -> bool:
    """Return whether a TIFF or a HEIF has more than one picture, not counting previews."""
    if format_name not in ("TIFF", "HEIF"):
        return False
    # A further picture that cannot be opened is no reason to refuse the first.
    with suppress(Exception), Image.open(io.BytesIO(data), formats=[format_name]) as image:
        frames = islice(ImageSequence.Iterator(image), _MOST_PREVIEWS + 2)
        return sum(not _is_preview(frame) for frame in frames) > 1
    return False


def frame_count(image: Image.Image) -> int:
    """Return how many frames must be decoded. Of a format that holds stills, one is kept."""
    return getattr(image, "n_frames", 1) if image.format in ("PNG", "GIF", "WEBP", "AVIF") else 1


def animation(image: Image.Image) -> range:
    """Return the indexes of the frames that a person sees, which omit an APNG's poster."""
    count = frame_count(image)
    return range(1 if count > 1 and image.info.get("default_image") else 0, count)


def tone_mapped(image: Image.Image, data: bytes) -> Image.Image | None:
    """Decode an HDR still to sRGB, or return None to leave an image to `colour.to_rgb`."""
    coding, format_name = image.info.get("hdr"), image.format or ""
    if not coding or format_name not in ("PNG", "JPEG", "WEBP", "HEIF", "AVIF"):
        return None
    from picledger.images.codecs import hdr  # slow to import

    return hdr.decoded(data, format_name, coding) if frame_count(image) == 1 else None


def decode_fully(image: Image.Image, data: bytes) -> None:
    """Run the decoder over all the data, to prove that it is whole."""
    count, is_large = frame_count(image), image.width * image.height > _STREAMED_PIXELS
    if is_large and count == 1 and image.format in ("PNG", "WEBP"):
        from picledger.images.codecs import vips  # slow to import

        if vips.is_whole(data, image.format):  # if not, Pillow decides, and says what is wrong
            return
    image.draft(None, (1, 1))  # a JPEG is still read to its end, into 1/64 of the memory
    for index in range(count):
        image.seek(index)
        _require_within_limits(image, count)
        image.load()


def _is_preview(frame: Image.Image) -> bool:
    return bool(getattr(frame, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & 1)


def _skip_previews(tiff: Image.Image) -> None:
    """Seek past the small copies that a scanner may put before the page itself."""
    with suppress(EOFError):
        while _is_preview(tiff) and tiff.tell() < _MOST_PREVIEWS:
            tiff.seek(tiff.tell() + 1)


def _rescale_transparent_colour(png: Image.Image, bit_depth: int) -> None:
    """Scale a PNG's one transparent colour to 8 bits, as Pillow does only for its samples."""
    clear = png.info.get("transparency")
    if png.mode == "L" and isinstance(clear, int):
        png.info["transparency"] = clear * 255 // (2**bit_depth - 1)
    elif png.mode == "RGB" and isinstance(clear, tuple):
        png.info["transparency"] = tuple(sample >> (bit_depth - 8) for sample in clear)


def _require_within_limits(image: Image.Image, frames: int) -> None:
    pixels = image.width * image.height
    if pixels > limits.FRAME_PIXELS:
        raise Image.DecompressionBombError
    if frames > limits.FRAMES:
        raise TooLarge(f"the animation has {frames:,} frames; the limit is {limits.FRAMES:,}")
    if pixels * frames > limits.ANIMATION_PIXELS:
        raise TooLarge(
            f"the animation has {frames:,} frames of {image.width}x{image.height}; the limit is "
            f"{limits.ANIMATION_PIXELS // 10**6:,} megapixels over all frames"
        )
