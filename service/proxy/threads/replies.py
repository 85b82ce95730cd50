"""Reading what a response to a thread request says: its error, its tokens and its exact reply."""

import re
import zlib
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from picledger import limits
from picledger.proxy.formats.answers import EventReader
from picledger.proxy.threads import hashing
from picledger.schemas import documents
from picledger.schemas.documents import Json

# No more than this is read of a response, which is several times the longest reply.
MOST_BYTES = 16 * limits.MIB

NOT_FOUND, MISMATCH = "thread_not_found", "thread_fingerprint_mismatch"
UNSUPPORTED = "thread_unsupported_request"

_ORGANISATION_SETTINGS = ("hipaa", "inference_hooks")
_ABOUT_THREADS = re.compile(r"thread|beta", re.IGNORECASE)
_COMPLETE = ("end_turn", "tool_use", "stop_sequence", "pause_turn")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_TEXT_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}
_ANY_ZLIB_HEADER = 32 + zlib.MAX_WBITS


class ApiError(NamedTuple):
    """What an error from the API says about threads."""

    thread_code: str = ""
    """The error's code, if it is one of those for threads."""
    is_about_organisation: bool = False
    mentions_threads: bool = False
    """Whether it names threads or betas, as the error of a gateway that knows neither would."""


class StoredReply(NamedTuple):
    """A reply that ended so that its thread can be continued."""

    message_id: str
    normal_blocks: list[Json]
    is_paused: bool
    input_tokens: int
    """The conversation before this reply has at least this many tokens."""


class ReplyReader:
    """Puts a message together from a response's bytes. It raises nothing, and just stops."""

    def __init__(self, *, is_streamed: bool, encoding: str) -> None:
        self._events = EventReader() if is_streamed else None
        is_plain = encoding in ("", "identity")
        self._inflater = None if is_plain else zlib.decompressobj(_ANY_ZLIB_HEADER)
        self._body, self._size = bytearray(), 0
        self._message: Json = {}
        self._deltas: defaultdict[int, defaultdict[str, list[str]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self.has_ended = self.is_unreadable = False
        self.error: ApiError | None = None
        self.input_tokens: int | None = None
        """The count that the message first reports, with cached tokens, or None until it has."""
        self.reply: StoredReply | None = None

    def feed(self, piece: bytes, is_last: bool) -> None:
        if self.has_ended:
            return
        with suppress(ValueError, LookupError, TypeError, AttributeError, RuntimeError, zlib.error):
            self._read(piece, is_last)
            self.has_ended |= is_last
            return
        self.has_ended = self.is_unreadable = True

    def _read(self, piece: bytes, is_last: bool) -> None:
        piece = self._inflater.decompress(piece, MOST_BYTES + 1) if self._inflater else piece
        self._size += len(piece)
        if self._size > MOST_BYTES:
            raise ValueError("the response is too large to follow")
        if self._events:
            for data in self._events.feed(piece + b"\n\n" if is_last else piece):
                if data.strip() and not self.has_ended:
                    self._take_event(documents.load(data))
            return
        self._body += piece
        if is_last and (document := documents.load(self._body)).get("error"):
            self._fail(document)
        elif is_last:
            self._message, self.input_tokens = document, _input_tokens(document)
            self._finish(0)

    def _take_event(self, event: Json) -> None:
        match event["type"]:
            case "error":
                self._fail(event)
            case "message_start":
                self._message = event["message"]
                self.input_tokens = _input_tokens(self._message)
            case "content_block_start":
                if event["index"] != len(self._message["content"]):
                    raise ValueError("a block is out of order")
                self._message["content"].append(event["content_block"])
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "content_block_stop":
                self._end_block(event["index"])
                self.has_ended = bool(event.get("incomplete"))
            case "message_delta":
                usage = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                self._message |= event["delta"]
                self._message["usage"] = (self._message.get("usage") or {}) | usage
            case "message_stop":
                self._finish(self.input_tokens or 0)

    def _add_delta(self, index: int, delta: Json) -> None:
        block = self._message["content"][index]
        if delta["type"] == "signature_delta":
            block["signature"] = delta["signature"]
        elif delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or []), delta["citation"]]
        else:  # an unknown kind of delta raises, since the block would not be what was given
            field = _TEXT_FIELDS[delta["type"]]
            self._deltas[index][field].append(delta[field])

    def _end_block(self, index: int) -> None:
        block = self._message["content"][index]
        for field, parts in self._deltas.pop(index, {}).items():
            text = "".join(parts)
            if field != "partial_json":
                block[field] = block.get(field, "") + text
            elif text:
                block["input"] = documents.load(text.encode())

    def _fail(self, document: Json) -> None:
        error = document["error"]
        details = error.get("details") if isinstance(error, dict) else None
        details = details if isinstance(details, dict) else {}
        code, named = str(details.get("error_code")), details.get("unsupported") or []
        self.has_ended = True
        self.error = ApiError(
            code if code.startswith("thread_") else "",
            any(name in _ORGANISATION_SETTINGS for name in named),
            bool(_ABOUT_THREADS.search(str(error))),
        )

    def _finish(self, tokens_at_start: int) -> None:
        self.has_ended, message = True, self._message
        # The API refuses an empty text block in a request, so clients leave it out.
        blocks = hashing.normal_form(message["content"], [])
        blocks = [block for block in blocks if block != {"type": "text", "text": ""}]
        kinds = [block["type"] for block in blocks]
        steps = [step["type"] for step in (message.get("usage") or {}).get("iterations") or []]
        stop = message["stop_reason"]
        is_complete = stop in _COMPLETE or (stop == "max_tokens" and kinds[-1:] == ["text"])
        is_cut = self._deltas or message.get("incomplete_content")
        has_fallback = "fallback" in kinds or "fallback_message" in steps
        if blocks and is_complete and not is_cut and not has_fallback:
            # Each result of a tool that the provider runs makes it count the input once more.
            passes = 1 + sum(kind.endswith("_tool_result") for kind in kinds)
            tokens = max(tokens_at_start, _input_tokens(message) // passes)
            self.reply = StoredReply(message["id"], blocks, stop == "pause_turn", tokens)


def _input_tokens(message: Json) -> int:
    usage = message.get("usage") or {}
    return sum(int(usage.get(name) or 0) for name in _INPUT_COUNTS)
