"""PNG and APNG: a run of checksummed chunks."""

import zlib

from service.images.codecs import exif
from service.images.codecs.strip.parts import Reader, Stripped

_PIXELS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT"}
_APPEARANCE_CHUNKS = {
    *(b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI"),
    *(b"sBIT", b"bKGD", b"hIST", b"pHYs"),
}
_INDEXED = b"\3"  # the header's colour type


def strip(data: bytes) -> Stripped:
    reader = Reader(data, "PNG")
    kept = [reader.take(8)]
    orientation = 1
    has_colours = data[25:26] != _INDEXED
    remaining = set(_APPEARANCE_CHUNKS)
    kind = b""
    while kind != b"IEND":
        start = reader.at
        length = int.from_bytes(reader.take(4))
        chunk = reader.take(4 + length)
        kind = bytes(chunk[:4])
        crc_ok = zlib.crc32(chunk) == int.from_bytes(reader.take(4))
        if kind in _PIXELS and not crc_ok:
            raise reader.corrupt(f"its {kind.decode()} chunk fails its checksum")
        if kind == b"fcTL":
            reader.count_frame()
        has_colours = has_colours or kind == b"PLTE"
        if kind == b"IDAT" and not has_colours:
            raise reader.corrupt("its palette is missing")
        if kind in _PIXELS or (kind in remaining and crc_ok):
            remaining.discard(kind)  # one of each counts, and a profile is costly to unpack
            kept.append(reader.since(start))
        elif kind == b"eXIf":
            orientation = exif.orientation(bytes(chunk[4:]))
        elif kind[:1].isupper():  # a capital marks a chunk that decoders may not skip
            raise reader.corrupt(f"it needs the unknown chunk {kind!r}")
    return Stripped(b"".join(kept), orientation, browser_safe=orientation == 1)
