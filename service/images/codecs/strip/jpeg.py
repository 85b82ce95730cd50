"""Stripping a JPEG, which is a run of segments, with coded pixels after each start of scan."""

import re

from picledger.errors import UnsupportedImage
from picledger.images.codecs import exif
from picledger.images.codecs.strip.parts import Reader, Stripped

END = b"\xff\xd9"

_SOI, _EOI, _SOS = 0xD8, 0xD9, 0xDA
_JFIF, _EXIF, _ICC, _ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
_BARE = {0x01, _SOI, *range(0xD0, 0xD8)}  # markers without a length
_TABLES = {0xC4, 0xCC, 0xDB, 0xDC, 0xDD}
_FRAMES = set(range(0xC0, 0xD0)) - _TABLES - {0xC8}
_HUFFMAN_FRAMES = {0xC0, 0xC1, 0xC2}
_PROGRESSIVE_FRAMES = {0xC2, 0xC6, 0xCA, 0xCE}

_MARKER = re.compile(rb"\xff[^\x00\xff]")
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def strip(data: bytes) -> Stripped:
    """Keep only the tables, the scans, the colour profile and the orientation.

    It stops at the first image's end, which drops the gain map or depth map of a phone photo.
    """
    reader = Reader(data, "JPEG")
    kept: list[bytes | memoryview] = [reader.take(2)]
    orientation: int | None = None
    browser_safe = True
    progress: _Progress | None = None
    while True:
        start = reader.at
        marker = _next_marker(reader)
        # Padding before a marker is part of a clean file. Anything else there is junk.
        if data[start : reader.at].strip(b"\xff"):
            start = reader.at
        reader.take(2)
        if marker == _EOI:
            kept.append(reader.since(start))
            return Stripped(b"".join(kept), orientation or 1, browser_safe, lossy=True)
        if marker in _BARE:
            continue
        length = int.from_bytes(reader.take(2))
        if length < 2:
            raise reader.corrupt("a segment has an impossible length")
        body = bytes(reader.take(length - 2))
        if marker == _SOS:
            following = _END_OF_SCAN.search(data, reader.at)
            reader.at = following.start() if following else len(data)
            is_last = progress is not None and progress.is_complete_after(body)
            if is_last and not data.startswith(END, reader.at):
                whole = b"".join([*kept, reader.since(start), END])
                return Stripped(whole, orientation or 1, browser_safe, lossy=True, lacked_end=True)
        elif marker in _FRAMES:
            browser_safe, progress = _is_browser_safe(marker, body), _Progress(marker, body)
        if marker in _FRAMES or marker in _TABLES or marker == _SOS or _is_profile(marker, body):
            kept.append(reader.since(start))
        elif marker == _JFIF and body.startswith(b"JFIF\0") and len(body) >= 14:
            kept.append(_segment(marker, body[:12] + b"\0\0"))  # without its preview
        elif marker == _ADOBE and body.startswith(b"Adobe"):
            kept.append(_segment(marker, body[:12]))  # says how the colours are coded
        elif marker == _EXIF and body.startswith(exif.HEADER) and orientation is None:
            orientation = exif.orientation(body)
            if orientation != 1:
                kept.append(_segment(marker, exif.only_orientation(orientation)))


class _Progress:
    """Tracks which of each component's 64 coefficients no scan has yet given in full."""

    def __init__(self, marker: int, frame: bytes) -> None:
        self._is_progressive = marker in _PROGRESSIVE_FRAMES
        self._missing = {component: set(range(64)) for component in frame[6::3]}

    def is_complete_after(self, scan: bytes) -> bool:
        is_partial = self._is_progressive and len(scan) > 3
        first, last, bits = scan[-3:] if is_partial else (0, 63, 0)
        if bits & 0x0F == 0:  # no lower bits are left for a later scan
            for component in scan[1:-3:2]:
                self._missing.get(component, set()).difference_update(range(first, last + 1))
        return not any(self._missing.values())


def _next_marker(reader: Reader) -> int:
    """Move to the next marker, and return its code."""
    found = _MARKER.search(reader.data, reader.at)
    if found is None:
        raise reader.cut_short()
    reader.at = found.start()
    return found[0][1]


def _is_browser_safe(marker: int, frame: bytes) -> bool:
    if frame and frame[0] != 8:
        raise UnsupportedImage(f"this is a {frame[0]}-bit JPEG; only 8-bit JPEG is accepted")
    return marker in _HUFFMAN_FRAMES and frame[5:6] != b"\4"  # four components are CMYK


def _is_profile(marker: int, body: bytes) -> bool:
    return marker == _ICC and body.startswith(b"ICC_PROFILE\0")


def _segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
