"""Anthropic Messages."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from picledger.proxy.conversation import (
    UNCACHED,
    Conversation,
    Hasher,
    InlineImage,
    ModelAnswer,
    ModelReply,
    ThinkingOptions,
)
from picledger.proxy.formats import content
from picledger.proxy.formats.content import texts_in
from picledger.schemas import documents
from picledger.schemas.documents import Json

HISTORY = "messages"
IMAGE_MARKERS: Sequence[bytes] = [b'"base64"', b'"image"']

_BINDING_BETA = "thinking-binding-controls-2026-08-01"


def read_request(body: Json, hasher: Hasher = UNCACHED) -> Conversation:
    conversation = Conversation(
        model=body.get("model"),
        is_streamed=body.get("stream"),
        tools=body.get("tools"),
        hasher=hasher,
    )
    conversation.system_texts += texts_in(body.get("system"))
    conversation.fallback_models = [str(entry.get("model")) for entry in _fallbacks(body)]
    conversation.is_held_by_server = (body.get("thread") or {}).get("type") == "continue"
    said: list[tuple[int, Json]] = []
    for message in body[HISTORY]:
        role, given = message["role"], message.get("content")
        if role == "system":
            conversation.system_texts += texts_in(given)
        elif role == "assistant":
            _add(conversation.reply(), given)
            said.append((len(conversation.replies) - 1, message))
        else:
            content.add_input(conversation, role, given, _image_at, is_tool=False)
    if conversation.part_count:
        has_thought = _has_thought(body)
        conversation.thinking = _thinking_options(body, has_thought)
        conversation.drop_thinking = partial(_drop_thinking, body, has_thought)
        conversation.remove_thinking = partial(_remove_thinking, body, said)
        conversation.move_tool_images = partial(_move_tool_images, body)
    return conversation


def read_answer(body: Json) -> ModelAnswer:
    if body.get("stop_reason") in (None, "refusal"):
        return ModelAnswer()
    return _answer(body["content"], body.get("model") or "")


def error_body(message: str, status: int) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": message}}


class StreamReader:
    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[int, list[str]] = defaultdict(list)
        self._model = ""

    def feed(self, data: bytes) -> ModelAnswer | None:
        event = documents.load(data)
        kind, delta = event.get("type"), event.get("delta") or {}
        if kind == "error" or delta.get("stop_reason") == "refusal":
            return ModelAnswer()
        if kind == "message_start":
            self._model = event["message"].get("model") or ""
        elif kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            text = delta.get("text") or delta.get("partial_json") or ""
            self._deltas[event["index"]].append(text)
        elif kind == "message_stop":
            return _answer([*map(self._whole, sorted(self._blocks))], self._model)
        return None

    def end(self) -> ModelAnswer:
        return ModelAnswer()

    def _whole(self, index: int) -> Json:
        """Return a block as an answer that was not streamed would have it."""
        block, streamed = self._blocks[index], "".join(self._deltas[index])
        if block["type"] == "text":
            return block | {"text": block.get("text", "") + streamed}
        return block | {"input": streamed or block.get("input")}


def _answer(blocks: list[Json], model: str) -> ModelAnswer:
    """Return the answer in these blocks, as given by the last fallback model that took over."""
    took_over = [block["to"]["model"] for block in blocks if block.get("type") == "fallback"]
    return ModelAnswer([_add(ModelReply(), blocks)], [model, *took_over][-1])


def _has_thought(body: Json) -> bool:
    contents = (message.get("content") for message in body[HISTORY])
    blocks = (block for given in contents if isinstance(given, list) for block in given)
    return any(map(content.is_thinking, blocks))


def _thinking_options(body: Json, has_thought: bool) -> ThinkingOptions:
    """Find out what asking would do, by trying it on a copy of the request's settings."""
    settings = {"thinking": body.get("thinking"), "fallbacks": _fallbacks(body)}
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    return ThinkingOptions(
        can_drop=bool(_drop_thinking(deepcopy(settings), has_thought, False)),
        can_drop_if_model_thinks=bool(_drop_thinking(deepcopy(settings), has_thought, True)),
        can_remove=has_thought,
        is_callers_choice=bool(binding.get("prefix_mismatch_behavior")),
    )


def _drop_thinking(body: Json, has_thought: bool, model_thinks: bool) -> list[str]:
    """Ask the API to drop thinking that is bound to another history.

    It returns the betas that this needs, or none if the API will drop nothing. A caller's own
    choice stands. A request that leaves thinking to the model's default is changed only if the
    model is known to think, or has thought in this history.
    """
    kinds = [(holder.get("thinking") or {}).get("type") for holder in (body, *_fallbacks(body))]
    if "between_tools" in kinds:  # it signs its thinking, but takes no `block_binding`
        return []
    if (model_thinks or has_thought) and not body.get("thinking"):
        body["thinking"] = {"type": "adaptive"}
    behaviours: list[object] = []
    for holder in (body, *_fallbacks(body)):
        thinking = holder.get("thinking") or {}
        if thinking.get("type") in ("enabled", "adaptive"):
            binding = thinking["block_binding"] = thinking.get("block_binding") or {}
            own = binding.get("prefix_mismatch_behavior")
            binding["prefix_mismatch_behavior"] = own or (behaviours or ["drop_block"])[0]
            behaviours.append(binding["prefix_mismatch_behavior"])
    return [_BINDING_BETA] if "drop_block" in behaviours else []


def _remove_thinking(body: Json, said: list[tuple[int, Json]], replies: range) -> None:
    """Take the thinking out of these replies, and drop any message that had nothing else."""
    emptied = set()
    for reply, message in said:
        if reply in replies and isinstance(given := message.get("content"), list):
            message["content"] = [block for block in given if not content.is_thinking(block)]
            emptied |= set() if message["content"] else {id(message)}
    body[HISTORY] = [message for message in body[HISTORY] if id(message) not in emptied]


def _move_tool_images(body: Json) -> None:
    """Move the images in tools' results to just after those, within the same user's message."""
    for message in body[HISTORY]:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        if results := [at for at, block in enumerate(blocks) if block["type"] == "tool_result"]:
            contents, end = (blocks[at].get("content") for at in results), results[-1] + 1
            blocks[end:end] = content.take_images(contents, "image", "text")


def _fallbacks(body: Json) -> list[Json]:
    return body["fallbacks"] if isinstance(body.get("fallbacks"), list) else []


def _image_at(blocks: list[Json], index: int) -> content.Found:
    block = blocks[index]
    if block.get("type") not in ("image", "document"):
        return None
    source = block["source"]
    if block["type"] == "document":
        data = source.get("data") if source.get("type") == "base64" else None
        return content.false_pdf(blocks, index, "text", data, source.get("media_type"))
    if source.get("type") != "base64":
        return content.link(blocks, index, "text", source.get("url"))
    replace = content.replacer(
        blocks,
        index,
        "text",
        lambda new: {"source": source | {"media_type": new.media_type, "data": new.base64}},
    )
    may_scale = (block.get("transformations") or {}).get("oversized_image") != "error"
    data_uri = "data:;base64," + source["data"]
    return InlineImage(data_uri, source.get("media_type") or "", replace, may_scale), None


def _add(reply: ModelReply, given: Any) -> ModelReply:
    reply.text += "".join(texts_in(given))
    for block in given if isinstance(given, list) else []:
        if block.get("type") == "tool_use":
            reply.add_call(block["name"], block.get("input"))
    return reply
