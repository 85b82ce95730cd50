"""Reading the start of a 200 response, where a provider may still report an error."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from picledger import limits
from picledger.proxy.formats.answers import EventReader
from picledger.schemas import documents
from picledger.schemas.documents import Json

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
