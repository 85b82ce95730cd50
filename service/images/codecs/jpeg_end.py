"""Finding where a JPEG's pixels end, if no marker says so.

Only decoding can tell, and the decoder does not report it. But it ignores whatever follows a whole
scan, so the scan is whole at the length from which nothing that is appended changes the picture.
"""

import bisect
import hashlib

from picledger.images.codecs import decode
from picledger.images.codecs.strip.jpeg import END
from picledger.images.codecs.strip.parts import cut_short

_NOISE = hashlib.shake_128().digest(512).replace(b"\xff", b"")
# The filler starts with ones, since missing data reads as zeros, and outlasts any restart marker.
_FILLER = b"\xff\0" + b"".join(_NOISE + bytes([0xFF, restart]) for restart in range(0xD0, 0xD8)) * 2
_MOST_FINAL_ZEROS = 8


def without_trailer(jpeg: bytes) -> bytes:
    """Cut off what follows the last scan of a JPEG whose end marker the stripper has added.

    Raises `CorruptImage` if scan lines are missing.
    """
    body = jpeg.removesuffix(END)
    # An unfinished download may be filled up with zeros, which would decode too.
    body = body[: len(body.rstrip(b"\0")) + _MOST_FINAL_ZEROS].rstrip(b"\xff")
    picture = _pixels(body)
    start_of_scan = body.rindex(b"\xff\xda")
    first = start_of_scan + 2 + int.from_bytes(body[start_of_scan + 2 : start_of_scan + 4])

    def is_whole(length: int) -> bool:
        return length > first and all(
            _pixels(body[:length] + more) == picture for more in (_FILLER, b"")
        )

    if not is_whole(end := len(body)):
        raise cut_short("JPEG")
    if not is_whole(end - 2):  # a last byte may hold only bits that change no pixel
        return body + END
    step = 2
    while is_whole(end - step):  # a trailer is short beside the scan, so search from the end
        end, step = end - step, step * 8
    return body[: bisect.bisect_left(range(end), True, max(0, end - step + 1), key=is_whole)] + END


def _pixels(body: bytes) -> bytes:
    with decode.opened(body + END, "JPEG") as image:
        return hashlib.sha256(image.tobytes()).digest()
