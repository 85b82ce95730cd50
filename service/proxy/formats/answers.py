"""Reading a copy of an upstream's answer, piece by piece, to learn how it ended."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from picledger import limits
from picledger.proxy.conversation import ModelAnswer
from picledger.proxy.formats import WireFormat
from picledger.schemas import documents
from picledger.schemas.documents import Json

# Past this much held at once, the answer is still relayed but no longer read.
_MOST_BYTES = 64 * limits.MIB
_LINE_END = re.compile(rb"\r\n|\n|\r")
_ANY_ZLIB_HEADER = 32 + zlib.MAX_WBITS
# These events come before any output.
ANNOUNCEMENTS = (
    *("message_start", "ping", "keepalive"),
    *("response.created", "response.queued", "response.in_progress", "response.metadata"),
)
_LONGEST_OPENING_BYTES = limits.MIB
_ARRAY_START_BYTES = 256
# This matches white space, a comment, or a whole event.
_OPENING_PART = re.compile(rb"\s+|:.*\n|(?:(?:event|data|id|retry):.*\n(?::.*\n)*)+\r?\n")
_FIRST_KEY = re.compile(rb'\[\s*\{\s*"(\w*)"')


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


class OpeningReader:
    """Reads the start of a 200 response, in any format, until its first output or an error."""

    def __init__(self) -> None:
        self._events, self._head = EventReader(), bytearray()
        self.has_ended = self.is_cut = False
        self.error: bytes | None = None

    @property
    def size(self) -> int:
        return len(self._head)

    def feed(self, piece: bytes, *, is_last: bool) -> None:
        self._head += piece
        start = self._head[:_ARRAY_START_BYTES].lstrip()
        if start.startswith(b"["):  # Gemini's stream as one array, whose items have no end marker
            if (key := _FIRST_KEY.match(start)) and key[1] != b"error":
                self.has_ended = True
        else:
            self._read(self._events.feed(piece + b"\n\n" if is_last else piece))
        if is_last:
            self._read([bytes(self._head)])
        self.has_ended |= is_last or self.size > _LONGEST_OPENING_BYTES

    def _read(self, events: list[bytes]) -> None:
        for data in events:
            if self.has_ended:
                return
            with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
                event = documents.load(data)
                event = event[0] if isinstance(event, list) else event
                if not _has_output(event) and (error := _error_in(event)):
                    self.error = documents.dump(error)
                self.has_ended = bool(self.error) or not _is_announcement(event)


class OpeningPart(NamedTuple):
    """A piece of a response that is neither output nor an error."""

    text: bytes
    comes_once: bool = False
    """Whether clients reject a stream that has two parts of this kind."""


def opening_parts(head: bytes, start: int) -> Iterator[OpeningPart | None]:
    """Yield the whole parts from `start` on, and then None if another kind of event follows."""
    while found := _OPENING_PART.match(head, start):
        part, start = None, found.end()
        with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
            if not (data := b"".join(EventReader().feed(found[0])).strip()):
                part = OpeningPart(found[0])
            elif _is_announcement(event := documents.load(data)) and not _error_in(event):
                comes_once = event.get("type") == "message_start" or _names_role(event)
                part = OpeningPart(found[0], comes_once)
        yield part
        if part is None:
            return


def _names_role(event: Json) -> bool:
    return any((choice.get("delta") or {}).get("role") for choice in event.get("choices") or [])


def _has_output(event: Json) -> bool:
    said = [one.get("delta") or one.get("message") or {} for one in event.get("choices") or []]
    in_choices = any(value for one in said for key, value in one.items() if key != "role")
    return in_choices or bool((event.get("response") or event).get("output"))


def _error_in(event: Json) -> object:
    holders = [event, event.get("response") or {}, *(event.get("choices") or [])]
    is_bare = event.get("type") == "error" or isinstance(event.get("message"), str)
    return next((one["error"] for one in holders if one.get("error")), event if is_bare else None)


def _is_announcement(event: Json) -> bool:
    if "choices" in event:
        return not _has_output(event) and not any(c.get("finish_reason") for c in event["choices"])
    return event.get("type") in ANNOUNCEMENTS


def _require_bounded(size: int) -> None:
    if size > _MOST_BYTES:
        raise ValueError("the answer is too large to follow")
