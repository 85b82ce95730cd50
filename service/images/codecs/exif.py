"""Reading and writing EXIF's orientation tag.

No library is used, because a block that is otherwise unreadable must neither fail an upload nor
lose its orientation.
"""

import struct
from contextlib import suppress

HEADER = b"Exif\0\0"

_ORIENTATION = 0x0112
_SHORT, _LONG = 3, 4


def orientation(block: bytes) -> int:
    """Return an EXIF block's orientation, 1 to 8. If none can be read it is 1, upright."""
    tiff = block.removeprefix(HEADER)
    order = "<" if tiff.startswith(b"II") else ">"
    with suppress(struct.error):
        (directory,) = struct.unpack_from(f"{order}I", tiff, 4)
        (count,) = struct.unpack_from(f"{order}H", tiff, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(f"{order}HH", tiff, entry)
            if tag == _ORIENTATION:
                (value,) = struct.unpack_from(
                    order + ("I" if kind == _LONG else "H"), tiff, entry + 8
                )
                return int(value) if 1 <= value <= 8 else 1
    return 1


def only_orientation(value: int) -> bytes:
    """Return an EXIF block that holds this orientation and nothing else."""
    return (
        HEADER + b"MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, _ORIENTATION, _SHORT, 1, value, 0, 0)
    )
