"""Turning decoded frames upright, and into files."""

import io
from collections.abc import Callable

from PIL import Image

from picledger.images.codecs.decode import animation

# The formats themselves allow no longer side.
JPEG_SIDE = 65_500
WEBP_SIDE = 16_383

_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TRANSPOSES[orientation]) if orientation in _TRANSPOSES else image


def upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation >= 5 else size


def still(image: Image.Image, format_name: str, **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, format_name, icc_profile=image.info.get("icc_profile"), **options)
    return file.getvalue()


def animated_webp(
    source: Image.Image, prepare: Callable[[Image.Image], Image.Image], **options: object
) -> bytes:
    """Encode every frame of `source` as `prepare` renders it, holding one at a time."""
    frames = _Frames(source, prepare)
    loop = source.info.get("loop", 1 if source.format == "GIF" else 0)
    return still(frames, "WEBP", save_all=True, duration=frames.durations, loop=loop, **options)


class _Frames(Image.Image):
    """An animation whose frames are made when the encoder seeks to them."""

    def __init__(self, source: Image.Image, prepare: Callable[[Image.Image], Image.Image]) -> None:
        super().__init__()
        self._source, self._prepare, self._indexes = source, prepare, animation(source)
        self._canvas = (0, 0, *source.size)
        self.n_frames = len(self._indexes)
        self.durations = [0] * self.n_frames
        self.seek(0)

    def seek(self, frame: int) -> None:
        self._source.seek(self._indexes[frame])
        self._source.load()
        # Pillow grows a GIF's canvas to fit a stray frame, where browsers clip the frame.
        made = self._prepare(self._source.crop(self._canvas))
        self.im, self._mode, self._size, self.info = made.im, made.mode, made.size, made.info
        self.durations[frame] = round(self._source.info.get("duration") or 100)
