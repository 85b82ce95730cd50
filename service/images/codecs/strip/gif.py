"""GIF: frames and extensions, each a chain of small blocks."""

from service.images.codecs.strip.parts import Reader, Stripped

_EXTENSION, _FRAME, _TRAILER = 0x21, 0x2C, 0x3B
_PLAIN_TEXT, _CONTROL, _APPLICATION = 0x01, 0xF9, 0xFF
_LOOP_AND_PROFILE = (b"\x0bNETSCAPE2.0", b"\x0bANIMEXTS1.0", b"\x0bICCRGBG1012")


def strip(data: bytes) -> Stripped:
    reader = Reader(data, "GIF")
    _skip_palette(reader, flags=reader.take(13)[10])
    kept = [reader.since(0)]
    control: int | None = None  # where in `kept` the timing of the next drawn thing is
    while True:
        start = reader.at
        introducer = reader.byte()
        if introducer == _TRAILER:
            return Stripped(b"".join([*kept, reader.since(start)]))
        if introducer == _FRAME:
            reader.count_frame()
            _skip_palette(reader, flags=reader.take(9)[8])
            reader.take(1)
            _skip_blocks(reader)
            kept.append(reader.since(start))
            control = None
        elif introducer == _EXTENSION:
            label = reader.byte()
            _skip_blocks(reader)
            if label == _CONTROL:
                control = len(kept)
                kept.append(reader.since(start))
            elif label == _APPLICATION and data.startswith(_LOOP_AND_PROFILE, start + 2):
                kept.append(reader.since(start))
            elif label == _PLAIN_TEXT and control is not None:
                del kept[control]
                control = None
        elif introducer != 0:  # some encoders end a chain twice
            raise reader.corrupt("it holds a block of no known kind")


def _skip_palette(reader: Reader, flags: int) -> None:
    if flags & 0x80:
        reader.take(3 << ((flags & 7) + 1))


def _skip_blocks(reader: Reader) -> None:
    data, at = reader.data, reader.at
    try:
        while size := data[at]:
            at += size + 1
    except IndexError:
        raise reader.cut_short() from None
    reader.at = at + 1
