"""Gemini's generateContent. Its keys may be in camel case or in snake case, mixed at will."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from picledger.once import placeholder
from picledger.proxy.conversation import (
    UNCACHED,
    Conversation,
    Hasher,
    InlineImage,
    LinkOrDocument,
    ModelAnswer,
    ModelReply,
    Replacement,
)
from picledger.proxy.formats.content import is_false_pdf
from picledger.schemas import documents
from picledger.schemas.documents import Json

HISTORY = "contents"
IMAGE_MARKERS: Sequence[bytes] = [b'"inlineData"', b'"inline_data"', b'"fileData"', b'"file_data"']

# Gemini CLI opens a chat with the date and the folder's listing, and rewrites them on resuming.
_CLIENT_CONTEXT = "<session_context>"
_NOTES = "image_notes"
_SNAKE_CASE = {
    "displayName": "display_name",
    "fileData": "file_data",
    "fileUri": "file_uri",
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "generateContentRequest": "generate_content_request",
    "inlineData": "inline_data",
    "mimeType": "mime_type",
    "systemInstruction": "system_instruction",
}


def read_request(body: Json, hasher: Hasher = UNCACHED) -> Conversation:
    body = _get(body, "generateContentRequest") or body  # as countTokens may wrap it
    conversation = Conversation(
        model=None, is_streamed=False, tools=body.get("tools"), hasher=hasher
    )
    conversation.system_texts += _texts(_parts(_get(body, "systemInstruction") or {}))
    for message in _listed(body[HISTORY]):
        if message.get("role") == "model":  # its parts are signed, and are never touched
            _add(conversation.reply(), _parts(message))
        else:
            _add_input(conversation, message)
    conversation.move_tool_images = partial(_move_tool_images, body)
    return conversation


def read_answer(body: Json | list[Json]) -> ModelAnswer:
    """Read one response, or the array of them that a stream is without `alt=sse`."""
    reader = StreamReader()
    for event in _listed(body):
        if failure := reader.read(event):
            return failure
    return reader.end()


def error_body(message: str, status: int) -> Json:
    return {"error": {"code": status, "message": message, "status": "UNAVAILABLE"}}


class StreamReader:
    """Reads a stream. It has no end marker, so the answer counts only when the stream closes."""

    def __init__(self) -> None:
        self._replies: defaultdict[int, ModelReply] = defaultdict(ModelReply)
        self._ends: dict[int, str] = {}

    def feed(self, data: bytes) -> ModelAnswer | None:
        return self.read(documents.load(data))

    def read(self, event: Json) -> ModelAnswer | None:
        """Take one parsed event, and return an empty answer if it reports a failure."""
        if event.get("error") or (event.get("promptFeedback") or {}).get("blockReason"):
            return ModelAnswer()
        for candidate in event.get("candidates") or []:
            index = candidate.get("index", 0)
            _add(self._replies[index], _parts(candidate.get("content") or {}))
            self._ends[index] = candidate.get("finishReason") or self._ends.get(index, "")
        return None

    def end(self) -> ModelAnswer:
        return ModelAnswer(
            [self._replies[index] for index, end in self._ends.items() if end == "STOP"]
        )


def _add_input(conversation: Conversation, message: Json) -> None:
    """Add a user's turn.

    Gemini CLI removes old images and tool outputs itself, so the history's hash has neither.
    """
    parts = message["parts"] = _parts(message)
    images, called = [], []
    for index, part in enumerate(parts):
        if result := _get(part, "functionResponse"):
            called.append(result.get("name"))
            for at, inner in enumerate(result.get("parts") or []):
                if image := _image_in(inner, partial(_replace_in_result, result, at)):
                    image.in_tool_result = True
                    images.append(image)
        elif image := _image_in(part, partial(_replace_part, parts, index)):
            images.append(image)
        elif attachment := _attachment_in(part, partial(_replace_part, parts, index)):
            conversation.attach(attachment, in_tool_result=False)
    texts = [text.strip() for text in _texts(parts)]
    conversation.user_texts += texts
    normal = called or [text for text in texts if text and not text.startswith(_CLIENT_CONTEXT)]
    conversation.add_input("user", normal, images, is_tool_result=bool(called), covers_images=False)


def _image_in(part: Json, replace: "partial[None]") -> InlineImage | None:
    blob = _get(part, "inlineData") or {}
    label = _get(blob, "mimeType") or ""
    return InlineImage(blob["data"], label, replace) if label.lower().startswith("image/") else None


def _attachment_in(part: Json, replace: "partial[None]") -> LinkOrDocument | None:
    blob, file = _get(part, "inlineData") or {}, _get(part, "fileData") or {}
    if (_get(file, "mimeType") or "").lower().startswith("image/") and _get(file, "fileUri"):
        return LinkOrDocument(replace, _get(file, "fileUri"))
    is_false = is_false_pdf(blob.get("data") or "", _get(blob, "mimeType") or "")
    return LinkOrDocument(replace) if is_false else None


def _move_tool_images(body: Json) -> None:
    """Move the images in function responses to a new turn, since theirs may hold nothing else."""
    edited = []
    for message in _listed(body[HISTORY]):
        taken: list[Json] = []
        for result in filter(None, (_get(part, "functionResponse") for part in _parts(message))):
            start = len(taken)
            for at, inner in reversed([*enumerate(result.get("parts") or [])]):
                if image := _image_in(inner, partial(_replace_in_result, result, at)):
                    image.replace(Replacement(placeholder.MOVED_AWAY))
                    blob = {"mimeType": image.label, "data": image.encoded}
                    taken[start:start] = [{"text": placeholder.MOVED_HERE}, {"inlineData": blob}]
        edited += [message, *([{"role": "user", "parts": taken}] if taken else [])]
    body[HISTORY] = edited


def _replace_part(parts: list[Json], index: int, new: Replacement) -> None:
    note = [{"text": new.note}] if new.note else []
    parts[index : index + 1] = [*note, *([_with_image(parts[index], new)] if new.base64 else [])]


def _replace_in_result(result: Json, index: int, new: Replacement) -> None:
    """Replace an image in a function response. A note goes into `response`, as no part takes it."""
    part, response = result["parts"][index], result.get("response") or {}
    if new.base64:
        _with_image(part, new)
    else:
        del result["parts"][index]
        if not result["parts"]:
            del result["parts"]
        reference = {"$ref": _get(_get(part, "inlineData"), "displayName")}
        if (dereferenced := _substitute(response, reference, new.note)) != response:
            result["response"] = (
                dereferenced if isinstance(dereferenced, dict) else {_NOTES: [new.note]}
            )
            return
    if new.note:
        result["response"] = response | {_NOTES: [new.note, *_listed(response.get(_NOTES, []))]}


def _with_image(part: Json, new: Replacement) -> Json:
    blob = _get(part, "inlineData")
    blob["mimeType" if "mimeType" in blob else "mime_type"] = new.media_type
    blob["data"] = new.base64
    return part


def _substitute(value: Any, old: Json, new: str) -> Any:
    """Return `value` with the note `new` in place of each reference `old`, at any depth."""
    if value == old:
        return new
    if isinstance(value, dict) and old.items() <= value.items():  # beside an earlier note
        return {_NOTES: [new, *_listed(value.get(_NOTES, []))]}
    if isinstance(value, dict):
        return {key: _substitute(item, old, new) for key, item in value.items()}
    return [_substitute(item, old, new) for item in value] if isinstance(value, list) else value


def _add(reply: ModelReply, parts: list[Json]) -> None:
    reply.text += "".join(_texts(parts))
    for part in parts:
        if call := _get(part, "functionCall"):
            reply.add_call(call["name"], call.get("args") or {})


def _texts(parts: list[Json]) -> list[str]:
    return [part["text"] for part in parts if part.get("text") and not part.get("thought")]


def _parts(message: Json) -> list[Json]:
    return _listed(message.get("parts") or [])


def _listed(value: Any) -> list[Any]:
    """Return a value as a list, since the API takes a single item in place of one."""
    return value if isinstance(value, list) else [value]


def _get(holder: Json, camel_case: str) -> Any:
    """Return the value of a key, whether that is spelled in camel case or in snake case."""
    return holder.get(camel_case) or holder.get(_SNAKE_CASE[camel_case])
