"""Stripping a GIF, which is a run of frames and extensions, each a chain of small blocks."""

from picledger.images.codecs.strip.parts import Reader, Stripped

_EXTENSION, _FRAME, _TRAILER = 0x21, 0x2C, 0x3B
_PLAIN_TEXT, _CONTROL, _APPLICATION = 0x01, 0xF9, 0xFF
_TIMING = b"\x21\xf9\x04"  # junk that has this after it is damage, not a trailer
_LOOP_AND_PROFILE = (b"\x0bNETSCAPE2.0", b"\x0bANIMEXTS1.0", b"\x0bICCRGBG1012")


def strip(data: bytes) -> Stripped:
    reader = Reader(data, "GIF")
    _skip_palette(reader, flags=reader.take(13)[10])
    kept: list[bytes | memoryview] = [reader.since(0)]
    control: int | None = None  # where in `kept` the timing of the next drawn thing is
    has_frame = False
    while True:
        start = reader.at
        may_end = has_frame and control is None
        introducer = _TRAILER if may_end and reader.at_end() else reader.byte()
        if introducer == _FRAME:
            reader.count_frame()
            _skip_palette(reader, flags=reader.take(9)[8])
            reader.take(1)
            _skip_blocks(reader)
            kept += [data[start : reader.at - 1], b"\0"]
            control, has_frame = None, True
        elif introducer == _EXTENSION:
            label = reader.byte()
            _skip_blocks(reader)
            if label == _CONTROL:
                control = len(kept)
                kept.append(reader.since(start))
            elif label == _APPLICATION and data.startswith(_LOOP_AND_PROFILE, start + 2):
                kept += [data[start : reader.at - 1], b"\0"]
            elif label == _PLAIN_TEXT and control is not None:
                del kept[control]
                control = None
        elif introducer == _TRAILER or (introducer and may_end and _TIMING not in data[start:]):
            return Stripped(b"".join([*kept, bytes([_TRAILER])]))
        elif introducer != 0:  # some encoders end a chain twice
            raise reader.corrupt("it holds a block of no known kind")


def _skip_palette(reader: Reader, flags: int) -> None:
    if flags & 0x80:
        reader.take(3 << ((flags & 7) + 1))


def _skip_blocks(reader: Reader) -> None:
    """Move past a chain of blocks. The empty one that ends it may be missing at the file's end."""
    data, at, end = reader.data, reader.at, len(reader.data)
    while at < end and (size := data[at]):
        at += size + 1
    if at > end:
        raise reader.cut_short()
    reader.at = at + 1
