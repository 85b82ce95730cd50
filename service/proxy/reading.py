"""Reading a request's body: all of it, or only its model if it cannot hold an image."""

import asyncio
import re
from contextlib import suppress

from service import limits
from service.concurrency.spool import Bytes
from service.once import documents
from service.once.documents import Json
from service.proxy.conversation import Conversation, Digester
from service.proxy.formats import Format, Route

# Up to this size a skim takes about a millisecond, and so runs on the event loop.
_QUICK_SKIM_BYTES = limits.MIB
# JSON may spell any character of a marker as an escape. None of them follows a backslash.
_ESCAPED_LETTER = re.compile(rb"\\u00(?<!\\\\u00)(?:3[0-9]|[46][0-9a-fA-F]|[57][0-9aA]|5[fF])")


async def model_if_no_image(route: Route, body: Bytes) -> str | None:
    """The model that a request names, or None if only `parse` can tell what it holds."""
    form = route.format
    if route.only_counts:
        return None  # Gemini may then hold a second history, inside another field
    if len(body) <= _QUICK_SKIM_BYTES:
        return _skim(form, body)
    if len(body) > documents.ONE_STEP_BYTES or _has_marker(form, body[:_QUICK_SKIM_BYTES]):
        return None  # most large requests have an image early on, and a skim would be in vain
    return await asyncio.to_thread(_skim, form, body)


def parse(form: Format, body: Bytes, digester: Digester) -> tuple[Json, Conversation]:
    """May raise any exception on malformed input. Call it in a thread."""
    document = documents.load(body)
    return document, form.read_request(document, digester)


def _skim(form: Format, body: Bytes) -> str | None:
    with suppress(ValueError, RecursionError, KeyError):
        fields = documents.fields_of(body)
        history = bytes(fields[form.HISTORY])  # a tool's schema may hold a marker too
        may_hold_image = _has_marker(form, history) or _ESCAPED_LETTER.search(history)
        if history.startswith((b"[", b'"')) and not may_hold_image:
            model = documents.load(bytes(fields.get("model", b"null")))
            return form.read_request({"model": model, form.HISTORY: []}).model
    return None


def _has_marker(form: Format, text: Bytes) -> bool:
    return any(marker in text for marker in form.IMAGE_MARKERS)
