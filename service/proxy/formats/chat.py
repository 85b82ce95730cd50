"""OpenAI Chat Completions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from picledger.proxy.conversation import (
    UNCACHED,
    Conversation,
    Hasher,
    InlineImage,
    ModelAnswer,
    ModelReply,
    Replacement,
    ThinkingOptions,
    is_data_uri,
    label_of,
)
from picledger.proxy.formats import content
from picledger.proxy.formats.content import texts_in
from picledger.schemas import documents
from picledger.schemas.documents import Json

HISTORY = "messages"
IMAGE_MARKERS: Sequence[bytes] = [b'"image_url"', b'"file_data"']

_BAD_ENDS = (None, "", "content_filter", "error")
# Gateways hand Claude's thinking back and forth in these fields of a message.
_THINKING_FIELDS = {
    *("reasoning", "reasoning_content", "reasoning_details", "reasoning_opaque", "reasoning_text"),
    "thinking_blocks",
}


def read_request(body: Json, hasher: Hasher = UNCACHED) -> Conversation:
    tools = [*filter(None, [body.get("tools"), body.get("functions")])]
    conversation = Conversation(
        model=body.get("model"), is_streamed=body.get("stream"), tools=tools, hasher=hasher
    )
    said: list[tuple[int, Json]] = []
    with_images: list[Json] = []
    parts = 0
    for message in body[HISTORY]:
        role, given = message["role"], message.get("content")
        if role in ("system", "developer"):
            conversation.system_texts += texts_in(given)
        elif role == "assistant" and isinstance(given, str) and len(message) == 2:
            conversation.reply().text += given  # it has neither calls nor thinking
        elif role == "assistant":
            _add(conversation.reply(), message)
            said.append((len(conversation.replies) - 1, message))
        else:
            content.add_input(conversation, role, given, _image_at, is_tool=role != "user")
            if isinstance(given, list) and conversation.part_count > parts:
                parts = conversation.part_count
                with_images.append(message)
    if with_images:
        conversation.thinking = ThinkingOptions(can_remove=any(_has_thought(m) for _, m in said))
        conversation.remove_thinking = partial(_remove_thinking, said)
        conversation.move_tool_images = partial(_move_tool_images, body)
        conversation.join_texts = partial(_join_texts, with_images)
    return conversation


def read_answer(body: Json) -> ModelAnswer:
    choices = [] if body.get("error") else body["choices"]
    ended_well = [c for c in choices if c.get("finish_reason") not in _BAD_ENDS]
    return ModelAnswer(
        [_add(ModelReply(), c["message"]) for c in ended_well], body.get("model") or ""
    )


def error_body(message: str, status: int) -> Json:
    code = "upstream_unreachable" if status == 502 else "service_unavailable"
    error = {"type": "server_error", "param": None, "code": code}
    return {"error": {"message": message, **error}}


class _Choice:
    """The pieces that have been streamed of one of an answer's alternatives."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.calls: defaultdict[int, list[Json]] = defaultdict(list)
        self.end: str | None = None

    def reply(self) -> ModelReply:
        reply = ModelReply("".join(self.texts))
        for _, parts in sorted(self.calls.items()):
            name = next((part["name"] for part in parts if part.get("name")), "")
            reply.add_call(name, "".join(map(_arguments, parts)))
        return reply


class StreamReader:
    def __init__(self) -> None:
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._model = ""

    def feed(self, data: bytes) -> ModelAnswer | None:
        if data.strip() == b"[DONE]":
            ended_well = [c for c in self._choices.values() if c.end not in _BAD_ENDS]
            return ModelAnswer([choice.reply() for choice in ended_well], self._model)
        event = documents.load(data)
        if event.get("error"):
            return ModelAnswer()
        self._model = event.get("model") or self._model
        for part in event.get("choices") or []:
            choice, delta = self._choices[part.get("index", 0)], part.get("delta") or {}
            choice.texts += texts_in(delta.get("content"))
            for call in _calls(delta):
                choice.calls[call.get("index", len(choice.calls))].append(_function(call))
            choice.end = part.get("finish_reason") or choice.end
        return None

    def end(self) -> ModelAnswer:
        return ModelAnswer()


def _has_thought(message: Json) -> bool:
    given = message.get("content")
    if isinstance(given, list) and any(map(content.is_thinking, given)):
        return True
    return not _THINKING_FIELDS.isdisjoint(message) and any(map(message.get, _THINKING_FIELDS))


def _remove_thinking(said: list[tuple[int, Json]], replies: range) -> None:
    for message in (message for reply, message in said if reply in replies):
        for holder in (message, message.get("provider_specific_fields") or {}):
            for name in _THINKING_FIELDS:
                holder.pop(name, None)
        if isinstance(given := message.get("content"), list):
            message["content"] = [block for block in given if not content.is_thinking(block)] or ""


def _move_tool_images(body: Json) -> None:
    def take(results: list[Json]) -> Json:
        taken: list[Json] = []
        for result in results:
            if own := content.take_images([result.get("content")], "image_url", "text"):
                content.join_texts(result)
                taken += own
        return {"content": taken}

    content.insert_after_results(body[HISTORY], lambda m: m["role"] in ("tool", "function"), take)


def _join_texts(messages: list[Json]) -> None:
    for message in messages:
        content.join_texts(message)


def _image_at(blocks: list[Json], index: int) -> content.Found:
    if blocks[index].get("type") == "file" and isinstance(file := blocks[index].get("file"), dict):
        return content.false_pdf(blocks, index, "text", file.get("file_data"), file.get("filename"))
    if blocks[index].get("type") != "image_url":
        return None
    given = blocks[index].get("image_url")
    is_object = isinstance(given, dict)
    image: Json = given if isinstance(given, dict) else {"url": given}
    if not is_data_uri(image.get("url")):
        return content.link(blocks, index, "text", image.get("url"))

    def with_image(new: Replacement) -> Json:
        url = content.data_uri(new)
        return {"image_url": image | {"url": url} if is_object else url}

    replace = content.replacer(blocks, index, "text", with_image)
    return InlineImage(image["url"], label_of(image["url"]), replace), image.get("detail") or "auto"


def _add(reply: ModelReply, message: Json) -> ModelReply:
    reply.text += "".join(texts_in(message.get("content")))
    for call in _calls(message):
        function = _function(call)
        reply.add_call(function["name"], _arguments(function))
    return reply


def _calls(message: Json) -> list[Json]:
    """Return a message's tool calls, with a deprecated `function_call` in the same form."""
    single = message.get("function_call")
    return [{"index": 0, "function": single}] if single else message.get("tool_calls") or []


def _function(call: Json) -> Json:
    return call.get("function") or call.get("custom") or {}


def _arguments(function: Json) -> str:
    return function.get("arguments") or function.get("input") or ""
