"""Stripping a WebP, which is a run of RIFF chunks, with more inside each animation frame."""

from collections.abc import Iterator

from picledger.images.codecs import exif
from picledger.images.codecs.strip.parts import Reader, Stripped

_PIXELS = {b"VP8 ", b"VP8L", b"ALPH"}
_PICTURES = {b"VP8 ", b"VP8L", b"ANMF"}
_APPEARANCE_CHUNKS = {b"ICCP", b"ANIM"}
_EXIF_AND_XMP_FLAGS = 0x0C
_FRAME_HEADER_BYTES = 16


def strip(data: bytes) -> Stripped:
    file = Reader(data, "WebP")
    kept = [b"WEBP"]
    orientation = 1
    lossy = False
    for kind, body in _outer_chunks(file):
        lossy = lossy or kind == b"VP8 "
        if kind in _PIXELS or kind in _APPEARANCE_CHUNKS:
            kept.append(_chunk(kind, body))
        elif kind == b"VP8X" and body:
            kept.append(_chunk(kind, bytes([body[0] & ~_EXIF_AND_XMP_FLAGS]) + body[1:10]))
        elif kind == b"ANMF":
            file.count_frame()
            header, rest = bytes(body[:_FRAME_HEADER_BYTES]), body[_FRAME_HEADER_BYTES:]
            pixels = (_chunk(*inner) for inner in _chunks(rest) if inner[0] in _PIXELS)
            kept.append(_chunk(kind, header + b"".join(pixels)))
        elif kind == b"EXIF":
            orientation = exif.orientation(bytes(body))
    return Stripped(_chunk(b"RIFF", b"".join(kept)), orientation, orientation == 1, lossy)


def _outer_chunks(file: Reader) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the kind and body of each chunk of the file.

    Encoders get the file's size wrong, so that counts only where nothing else tells the end.
    """
    stated_end = 8 + int.from_bytes(file.take(12)[4:8], "little")
    last, has_picture = b"", False
    while not file.at_end() and not (file.at == stated_end and has_picture):
        kind = bytes(file.data[file.at : file.at + 4])
        length = int.from_bytes(file.data[file.at + 4 : file.at + 8], "little")
        is_junk = not kind.strip(b" ").isalnum() or file.at + 8 + length > len(file.data)
        if is_junk and has_picture and kind not in _PICTURES:
            break
        last, has_picture = kind, has_picture or kind in _PICTURES
        yield kind, file.take(8 + length)[8:]
        file.at += length % 2
    # Nothing else says how many frames there are. Some encoders count the header in.
    if last == b"ANMF" and stated_end > file.at + 8:
        raise file.cut_short()


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    reader = Reader(data, "WebP")
    while not reader.at_end():
        kind = bytes(reader.take(4))
        length = int.from_bytes(reader.take(4), "little")
        yield kind, reader.take(length)
        reader.at += length % 2


def _chunk(kind: bytes, body: bytes | memoryview) -> bytes:
    return b"".join([kind, len(body).to_bytes(4, "little"), body, bytes(len(body) % 2)])
