"""OpenAI Chat Completions."""

from collections import defaultdict

from service.once import documents
from service.once.documents import Json
from service.proxy.conversation import Conversation, Reply, is_data_uri, texts_in

TEXT_TYPE = "text"

_BAD_ENDS = (None, "", "content_filter", "error")


def read_request(body: Json) -> Conversation:
    conversation = Conversation(_image_in, [body.get("tools"), body.get("functions")])
    for message in body["messages"]:
        if message["role"] in ("system", "developer"):
            conversation.add_system(message.get("content"))
        elif message["role"] == "assistant":
            _add(conversation.reply(), message)
        else:
            conversation.add_input(message["role"], message.get("content"))
    return conversation


def read_reply(body: Json) -> list[Reply]:
    choices = [] if body.get("error") else body["choices"]
    return [_add(Reply(), c["message"]) for c in choices if c.get("finish_reason") not in _BAD_ENDS]


class _Choice:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.calls: defaultdict[int, list[Json]] = defaultdict(list)
        self.end: str | None = None

    def reply(self) -> Reply:
        reply = Reply("".join(self.texts))
        for _, parts in sorted(self.calls.items()):
            name = next((part["name"] for part in parts if part.get("name")), "")
            reply.add_call(name, "".join(map(_arguments, parts)))
        return reply


class StreamReader:
    def __init__(self) -> None:
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)

    def feed(self, data: bytes) -> list[Reply] | None:
        if data.strip() == b"[DONE]":
            return [c.reply() for c in self._choices.values() if c.end not in _BAD_ENDS]
        event = documents.load(data)
        if event.get("error"):
            return []
        for part in event.get("choices") or []:
            choice, delta = self._choices[part.get("index", 0)], part.get("delta") or {}
            choice.texts += texts_in(delta.get("content"))
            for call in _calls(delta):
                choice.calls[call.get("index", len(choice.calls))].append(_function(call))
            choice.end = part.get("finish_reason") or choice.end
        return None


def _image_in(block: Json) -> tuple[str, object] | None:
    if block.get("type") != "image_url":
        return None
    image = (
        block["image_url"] if isinstance(block["image_url"], dict) else {"url": block["image_url"]}
    )
    return (image["url"], image.get("detail") or "auto") if is_data_uri(image["url"]) else None


def _add(reply: Reply, message: Json) -> Reply:
    reply.text += "".join(texts_in(message.get("content")))
    for function in map(_function, _calls(message)):
        reply.add_call(function["name"], _arguments(function))
    return reply


def _calls(message: Json) -> list[Json]:
    single = message.get("function_call")
    return [{"index": 0, "function": single}] if single else message.get("tool_calls") or []


def _function(call: Json) -> Json:
    return call.get("function") or call.get("custom") or {}


def _arguments(function: Json) -> str:
    return function.get("arguments") or function.get("input") or ""
