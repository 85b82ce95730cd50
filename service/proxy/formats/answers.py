"""Reading a copy of an upstream's answer, piece by piece, to learn how it ended."""

import re
import zlib

from picledger import limits
from picledger.proxy.conversation import ModelAnswer
from picledger.proxy.formats import WireFormat
from picledger.schemas import documents

# Past this much held at once, the answer is still relayed but no longer read.
_MOST_BYTES = 64 * limits.MIB
_LINE_END = re.compile(rb"\r\n|\n|\r")
_ANY_ZLIB_HEADER = 32 + zlib.MAX_WBITS


class EventReader:
    """Splits a stream into server-sent events or lines of JSON, however it is cut into pieces."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False

    def feed(self, piece: bytes) -> list[bytes]:
        """Return the data of the events that `piece` ends. An endless one raises `ValueError`."""
        if not piece:
            return []
        text = piece.removeprefix(b"\n") if self._after_return else piece
        self._after_return = piece.endswith(b"\r")
        *endings, unfinished = _LINE_END.split(text)
        events = []
        for ending in endings:
            line, self._line = bytes(self._line + ending), bytearray()
            if line.startswith(b"data:"):
                self._data += line[5:].removeprefix(b" ") + b"\n"
            elif line.startswith(b"{"):
                events.append(line)
            elif not line and self._data:
                events.append(bytes(self._data[:-1]))
                self._data.clear()
        self._line += unfinished
        _require_bounded(len(self._line) + len(self._data))
        return events


class AnswerReader:
    """Reads an answer from the bytes of a response. Malformed input may raise any exception."""

    def __init__(self, form: WireFormat, *, streamed: bool, compressed: bool) -> None:
        self._format = form
        self._events = EventReader() if streamed else None
        self._stream = form.StreamReader()
        self._inflater = zlib.decompressobj(_ANY_ZLIB_HEADER) if compressed else None
        self._body = bytearray()

    def feed(self, piece: bytes, *, is_last: bool) -> ModelAnswer | None:
        """Return the answer once a piece ends it."""
        if self._inflater:
            piece = self._inflater.decompress(piece, _MOST_BYTES + 1)
            _require_bounded(len(piece))
        if self._events is None:
            self._body += piece
            _require_bounded(len(self._body))
            return self._format.read_answer(documents.load(self._body)) if is_last else None
        for data in filter(bytes.strip, self._events.feed(piece + b"\n\n" if is_last else piece)):
            if (answer := self._stream.feed(data)) is not None:
                return answer
        return self._stream.end() if is_last else None


def _require_bounded(size: int) -> None:
    if size > _MOST_BYTES:
        raise ValueError("the answer is too large to follow")
