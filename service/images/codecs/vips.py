"""Using libvips with only the loaders that we need, and moving pixels to and from Pillow.

Only the jobs that need it import this module, so that it does not slow a worker's start.
"""

import io
from collections.abc import Callable

import pyvips
from PIL import Image

_MOST_THREADS = 4  # each has its own buffers, and other workers need cores too
# Screenshots often have an unused alpha channel. Finding that out takes the whole frame in memory.
_SCREEN_PIXELS = 16_000_000
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_LOADERS = {"PNG": "Png", "JPEG": "Jpeg", "WEBP": "Webp", "AVIF": "Heif"}

pyvips.operation_block_set("VipsForeignLoad", True)
for _loader in _LOADERS.values():
    pyvips.operation_block_set(f"VipsForeignLoad{_loader}Buffer", False)
pyvips.block_untrusted_set(True)
pyvips.cache_set_max(0)  # the cache would keep each job's image alive
pyvips.concurrency_set(min(_MOST_THREADS, pyvips.concurrency_get()))


def load(data: bytes, format_name: str, shrink: int = 1) -> pyvips.Image:
    """Open a file whose rows are decoded as they are needed, once, from the top.

    A JPEG or WebP is decoded `shrink` times smaller, which may be 1, 2, 4 or 8.
    """
    decoder: Callable[..., pyvips.Image]
    decoder = getattr(pyvips.Image, f"{_LOADERS[format_name].lower()}load_buffer")
    scaled: dict[str, dict[str, float]]
    scaled = {"JPEG": {"shrink": shrink}, "WEBP": {"scale": 1 / shrink}}
    return decoder(data, access="sequential", fail_on="error", **scaled.get(format_name, {}))


def is_whole(data: bytes, format_name: str) -> bool:
    """Return whether all of a file decodes without an error."""
    try:
        load(data, format_name, shrink=8).avg()
    except pyvips.Error:
        return False
    return True


def from_pillow(image: Image.Image) -> pyvips.Image:
    """Copy an image of the mode L, LA, RGB or RGBA."""
    bands = len(image.getbands())
    pixels = pyvips.Image.new_from_memory(image.tobytes(), *image.size, bands, "uchar")
    return pixels.copy(interpretation="srgb" if bands > 2 else "b-w")


def to_pillow(pixels: pyvips.Image) -> Image.Image:
    """Compute the pixels of an 8-bit image, and return them without metadata."""
    size = pixels.width, pixels.height
    return Image.frombytes(_MODES[pixels.bands], size, pixels.write_to_memory())


def resized(pixels: pyvips.Image, size: tuple[int, int]) -> pyvips.Image:
    """Scale an 8-bit image to exactly this size. Alpha that hides nothing may be dropped."""
    width, height = size
    if pixels.hasalpha() and pixels.width * pixels.height <= _SCREEN_PIXELS:
        pixels = pixels.copy_memory()
        if pixels[pixels.bands - 1].min() == 255:
            pixels = pixels.extract_band(0, n=pixels.bands - 1)
    if size == (pixels.width, pixels.height):
        return pixels
    if pixels.hasalpha():  # `resize` would let the colours of clear pixels bleed
        return pixels.thumbnail_image(width, height=height, size="force", no_rotate=True)
    # The default kernel rings around text, which makes a screenshot's PNG a seventh larger.
    return pixels.resize(width / pixels.width, vscale=height / pixels.height, kernel="cubic")


def png_within(picture: Image.Image, max_bytes: float) -> bytes | None:
    """Encode a picture as PNG, or return None as soon as that passes `max_bytes`."""
    file, target = io.BytesIO(), pyvips.TargetCustom()
    target.on_write(lambda part: file.write(part) if file.tell() <= max_bytes else -1)
    try:
        # With EXIF in it, storing the file would change it, and the proxy could not repeat it.
        from_pillow(picture).pngsave_target(target, compression=2, keep="none")
    except pyvips.Error:
        if file.tell() <= max_bytes:
            raise
    return file.getvalue() if file.tell() <= max_bytes else None
