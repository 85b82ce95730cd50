"""Reading a request's body: all of it, only its model, or only how many images it has."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple

from picledger import limits
from picledger.concurrency.memory import BodyMemory
from picledger.concurrency.spool import Bytes, Spool
from picledger.errors import TooLarge
from picledger.once.fail_open import fail_open
from picledger.once.usage import ImageCount
from picledger.once.verdicts import Verdict
from picledger.proxy.conversation import Conversation, Hasher
from picledger.proxy.formats import ApiRoute, WireFormat
from picledger.schemas import documents
from picledger.schemas.documents import Json

# Up to this size a skim takes about 2 ms at most, and so runs on the event loop.
_QUICK_SKIM_BYTES = limits.MIB
# A request whose parsed size is within this is read there too, in about 3 ms.
_QUICK_PARSE_BYTES = 2 * limits.MIB
# JSON may spell any character of a marker as an escape. An escaped backslash starts no escape.
_ESCAPED_LETTER = re.compile(rb"\\u00(?<!\\\\u00)(?:3[0-9]|[46][1-9a-fA-F]|[57][0-9aA]|5[fF])")
# PNG, JPEG, WebP and GIF begin like this in base64, at the start of a string or after a comma.
_IMAGE_START = re.compile(rb'[",](?:iVBORw0KGg|\\?/9j\\?/|_9j_|UklGR|R0lGOD)')
_OVERLAP = 16
_ABOUT_STORING = {"previous_response_id", "store"}


class ParsedRequest(NamedTuple):
    """A request's JSON, the conversation that was read from it, and its size in bytes."""

    document: Json
    conversation: Conversation
    size: int


@asynccontextmanager
async def read(
    route: ApiRoute, body: Spool, memory: BodyMemory, hasher: Hasher
) -> AsyncIterator[ParsedRequest | None]:
    """Lend the request within the memory budget, or None if it is malformed or too costly."""
    form = route.format

    def parse(text: Bytes) -> ParsedRequest | None:
        if len(text) > _QUICK_SKIM_BYTES and (skimmed := skim(form, text)):
            return skimmed
        with suppress(ValueError, RecursionError, TooLarge):
            document = documents.load(text)
            with fail_open("a request was not understood"), suppress(TooLarge):
                return ParsedRequest(document, route.read_request(document, hasher), len(text))
        return None

    async with AsyncExitStack() as reservation:
        request = skim(form, await body.read()) if body.size <= _QUICK_SKIM_BYTES else None
        if request is None:
            with suppress(TooLarge):
                size = await reservation.enter_async_context(memory.reserve_for_conversation(body))
                text, is_quick = await body.read(), size <= _QUICK_PARSE_BYTES
                request = parse(text) if is_quick else await asyncio.to_thread(parse, text)
        yield request


def skim(form: WireFormat, body: Bytes) -> ParsedRequest | None:
    """Return a request with only its model and a few options, or None if it must be read whole.

    That is so if it is malformed, or may hold an image.
    """
    if len(body) > documents.ONE_STEP_BYTES or _may_hold_image(form, body):
        return None
    with suppress(ValueError, RecursionError, KeyError, TooLarge):
        fields = documents.fields_of(body)
        if memoryview(fields[form.HISTORY])[0] in b'["':
            model = fields.get("model", b"null")
            if memoryview(model)[0] in b'n"':
                outline = {"model": documents.load(bytes(model)), form.HISTORY: []}
                for name in fields.keys() & _ABOUT_STORING:
                    outline[name] = documents.load(bytes(fields[name]))
                return ParsedRequest(outline, form.read_request(outline), len(body))
    return None


def _may_hold_image(form: WireFormat, body: Bytes) -> bool:
    has_marker = any(marker in body for marker in form.IMAGE_MARKERS)
    return has_marker or _ESCAPED_LETTER.search(body) is not None


class ImageScanner:
    """Counts the images in a body that the proxy cannot read, so that they are still reported."""

    def __init__(self) -> None:
        self._tail, self._size, self._images = b"", 0, 0

    def feed(self, piece: Bytes) -> None:
        text = self._tail + piece
        self._images += sum(found.end() > len(self._tail) for found in _IMAGE_START.finditer(text))
        self._tail, self._size = text[-_OVERLAP:], self._size + len(piece)

    def count(self, reason: Verdict) -> ImageCount:
        """Return the count so far. The body's size stands for that of its images."""
        return ImageCount(reason, self._images, self._size if self._images else 0)
