"""Ollama's `/api/chat`. A message has one text, and a list of images in bare base64."""

from collections.abc import Sequence
from functools import partial

from picledger.once import placeholder
from picledger.proxy.conversation import (
    UNCACHED,
    Conversation,
    Hasher,
    InlineImage,
    ModelAnswer,
    ModelReply,
    Replacement,
)
from picledger.proxy.formats import content
from picledger.schemas import documents
from picledger.schemas.documents import Json

HISTORY = "messages"
IMAGE_MARKERS: Sequence[bytes] = [b'"images"']


def read_request(body: Json, hasher: Hasher = UNCACHED) -> Conversation:
    conversation = Conversation(
        model=body.get("model"),
        is_streamed=body.get("stream") is not False,
        tools=body.get("tools"),
        hasher=hasher,
    )
    for message in body[HISTORY]:
        role, text = message["role"], message.get("content") or ""
        if role == "system":
            conversation.system_texts.append(text)
        elif role == "assistant":
            _add(conversation.reply(), message)
        else:
            is_tool, images, normal = role == "tool", [], [text.strip()]
            for at, data in enumerate(message.get("images") or []):
                replace = partial(_replace, message, text, at)
                images.append(InlineImage(data, None, replace, in_tool_result=is_tool))
                normal.append(conversation.identify(images[-1]))
            conversation.user_texts += [] if is_tool else [text]
            conversation.add_input(role, normal, images, is_tool_result=is_tool)
    conversation.move_tool_images = partial(
        content.insert_after_results, body[HISTORY], lambda m: m["role"] == "tool", _take_images
    )
    return conversation


def read_answer(body: Json) -> ModelAnswer:
    return StreamReader().read(body) or ModelAnswer()


def error_body(message: str, status: int) -> Json:
    return {"error": message}


class StreamReader:
    def __init__(self) -> None:
        self._reply = ModelReply()

    def feed(self, data: bytes) -> ModelAnswer | None:
        return self.read(documents.load(data))

    def read(self, line: Json) -> ModelAnswer | None:
        """Take one parsed line, and return the answer if this line ends it."""
        if line.get("error"):
            return ModelAnswer()
        _add(self._reply, line.get("message") or {})
        return ModelAnswer([self._reply]) if line.get("done") else None

    def end(self) -> ModelAnswer:
        return ModelAnswer()


def _replace(message: Json, own_text: str, index: int, new: Replacement) -> None:
    """Replace an image. Notes follow the message's own text, in the order of their images."""
    message["images"][index : index + 1] = [new.base64] if new.base64 else []
    if not message["images"]:
        del message["images"]
    if new.note:
        later_notes = (message.get("content") or "").removeprefix(own_text)
        message["content"] = f"{own_text}\n{new.note}{later_notes}"


def _take_images(results: list[Json]) -> Json:
    taken = []
    for result in results:
        if result.get("images"):
            result["content"] = f"{result.get('content') or ''}\n{placeholder.MOVED_AWAY}"
            taken += result.pop("images")
    return {"content": placeholder.MOVED_HERE, "images": taken}


def _add(reply: ModelReply, message: Json) -> None:
    reply.text += message.get("content") or ""
    for call in message.get("tool_calls") or []:
        reply.add_call(call["function"]["name"], call["function"].get("arguments") or {})
