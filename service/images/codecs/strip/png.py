"""Stripping a PNG or an APNG, which is a run of checksummed chunks."""

import zlib

from picledger.images.codecs import exif
from picledger.images.codecs.strip.parts import Reader, Stripped

_PIXELS = {b"IHDR", b"PLTE", b"IDAT", b"acTL", b"fcTL", b"fdAT"}
_APPEARANCE_CHUNKS = {
    *(b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI"),
    *(b"sBIT", b"bKGD", b"hIST", b"pHYs"),
}
_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_INDEXED = b"\3"  # the header's colour type


def strip(data: bytes) -> Stripped:
    reader = Reader(data, "PNG")
    kept: list[bytes | memoryview] = [reader.take(8)]
    orientation = 1
    has_colours = data[25:26] != _INDEXED
    remaining = set(_APPEARANCE_CHUNKS)
    has_pixels = False
    while True:
        start = reader.at
        if has_pixels and _is_end(data, start):
            return Stripped(b"".join([*kept, _END]), orientation, browser_safe=orientation == 1)
        length = int.from_bytes(reader.take(4))
        chunk = reader.take(4 + length)
        kind = bytes(chunk[:4])
        checksum = zlib.crc32(chunk).to_bytes(4)
        crc_ok = checksum.startswith(data[reader.at : reader.at + 4])  # the file may end in it
        reader.at += 4
        has_pixels = has_pixels or kind == b"IDAT"
        if kind in _PIXELS and not crc_ok:
            raise reader.corrupt(f"its {kind.decode()} chunk fails its checksum")
        if kind == b"fcTL":
            reader.count_frame()
        has_colours = has_colours or kind == b"PLTE"
        if kind == b"IDAT" and not has_colours:
            raise reader.corrupt("its palette is missing")
        if kind in _PIXELS or (kind in remaining and crc_ok):
            remaining.discard(kind)  # one of each counts, and a profile is costly to unpack
            kept += [reader.data[start : reader.at - 4], checksum]
        elif kind == b"eXIf":
            orientation = exif.orientation(bytes(chunk[4:]))
        elif kind[:1].isupper():  # a capital marks a chunk that decoders may not skip
            raise reader.corrupt(f"it needs the unknown chunk {kind!r}")


def _is_end(data: bytes, at: int) -> bool:
    """Return whether no chunk worth reading starts here. Decoding finds any missing pixels."""
    kind, length = data[at + 4 : at + 8], int.from_bytes(data[at : at + 4])
    if kind in _PIXELS:
        return False
    is_ancillary = len(kind) == 4 and kind.isalpha() and kind[:1].islower()
    return not is_ancillary or at + 8 + length > len(data)
