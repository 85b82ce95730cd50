"""Anthropic Messages."""

from collections import defaultdict
from typing import Any

from service.once import documents
from service.once.documents import Json
from service.proxy.conversation import Conversation, Reply, texts_in

TEXT_TYPE = "text"


def read_request(body: Json) -> Conversation:
    conversation = Conversation(_image_in, body.get("tools"))
    conversation.add_system(body.get("system"))
    for message in body["messages"]:
        if message["role"] == "system":
            conversation.add_system(message["content"])
        elif message["role"] == "assistant":
            _add(conversation.reply(), message["content"])
        else:
            conversation.add_input(message["role"], message["content"])
    return conversation


def read_reply(body: Json) -> list[Reply]:
    ended_well = body.get("stop_reason") not in (None, "refusal")
    return [_add(Reply(), body["content"])] if ended_well else []


class StreamReader:
    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[int, list[str]] = defaultdict(list)

    def feed(self, data: bytes) -> list[Reply] | None:
        event = documents.load(data)
        kind, delta = event.get("type"), event.get("delta") or {}
        if kind == "error" or delta.get("stop_reason") == "refusal":
            return []
        if kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            self._deltas[event["index"]].append(
                delta.get("text") or delta.get("partial_json") or ""
            )
        elif kind == "message_stop":
            return [_add(Reply(), [*map(self._whole, sorted(self._blocks))])]
        return None

    def _whole(self, index: int) -> Json:
        block, streamed = self._blocks[index], "".join(self._deltas[index])
        if block["type"] == "text":
            return block | {"text": block.get("text", "") + streamed}
        return block | {"input": streamed or block.get("input")}


def _image_in(block: Json) -> tuple[str, object] | None:
    if block.get("type") == "image" and block["source"].get("type") == "base64":
        return "data:;base64," + block["source"]["data"], None
    return None


def _add(reply: Reply, content: Any) -> Reply:
    reply.text += "".join(texts_in(content))
    for block in content if isinstance(content, list) else []:
        if block.get("type") == "tool_use":
            reply.add_call(block["name"], block["input"])
    return reply
