"""OpenAI Responses. A reply is a run of items."""

from collections.abc import Sequence
from functools import partial

from picledger.proxy.conversation import (
    UNCACHED,
    Checkpoint,
    Conversation,
    Hasher,
    InlineImage,
    ModelAnswer,
    ModelReply,
    is_data_uri,
    label_of,
)
from picledger.proxy.formats import chat, content
from picledger.proxy.formats.content import texts_in
from picledger.schemas import documents
from picledger.schemas.documents import Json

HISTORY = "input"
IMAGE_MARKERS: Sequence[bytes] = [b'"input_image"', b'"computer_call_output"', b'"file_data"']

_TOOL_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# The model takes these steps by itself within a reply. Clients may drop them, and no turn waits.
_INNER_STEPS = {
    *("reasoning", "web_search_call", "file_search_call", "image_generation_call"),
    *("code_interpreter_call", "mcp_call", "mcp_list_tools"),
}
_BAD_ENDS = ("error", "response.failed")

error_body = chat.error_body


def read_request(
    body: Json, hasher: Hasher = UNCACHED, after: Checkpoint | None = None
) -> Conversation:
    """Read a request. With `after`, its items follow that point of a conversation."""
    conversation = Conversation(
        model=body.get("model"),
        is_streamed=body.get("stream"),
        tools=body.get("tools"),
        hasher=hasher,
    )
    conversation.system_texts += texts_in(body.get("instructions"))
    conversation.is_held_by_server = bool(
        (body.get("previous_response_id") and not after) or body.get("conversation")
    )
    conversation.previous_response_id = str(body.get("previous_response_id") or "")
    conversation.is_stored = body.get("store") is not False
    if after:
        conversation.resume(after)
    for item in body[HISTORY] if isinstance(body.get(HISTORY), list) else []:
        _add_item(conversation, item)
    conversation.move_tool_images = partial(_move_tool_images, body)
    return conversation


def read_answer(body: Json) -> ModelAnswer:
    ended_well = body.get("status") == "completed" and not body.get("error")
    answer = _answer(body["output"], body.get("model")) if ended_well else ModelAnswer()
    return answer._replace(response_id=str(body.get("id") or ""))


class StreamReader:
    def __init__(self) -> None:
        self._items: list[Json] = []

    def feed(self, data: bytes) -> ModelAnswer | None:
        event = documents.load(data)
        if event.get("type") == "response.output_item.done":
            self._items.append(event["item"])
        elif event.get("type") == "response.completed":
            response = event["response"]  # some gateways leave its output out
            output = response.get("output") or self._items
            return read_answer(response | {"output": output, "status": "completed"})
        elif event.get("type") == "response.incomplete":
            return read_answer((event.get("response") or {}) | {"status": "incomplete"})
        elif event.get("type") in _BAD_ENDS or event.get("error"):
            return ModelAnswer()
        return None

    def end(self) -> ModelAnswer:
        return ModelAnswer()


def _answer(items: list[Json], model: str | None) -> ModelAnswer:
    """Return the answer in these items.

    A hosted tool's output splits an answer into several replies, of which the first stands for all.
    """
    replies = read_request({"input": items}).replies
    first = next((at for at, reply in enumerate(replies) if reply), 0)
    return ModelAnswer(replies[first : first + 1], model or "", empty_before=first)


def _add_item(conversation: Conversation, item: Json) -> None:
    kind = _kind(item)
    if kind == "item_reference":
        conversation.is_held_by_server = True
    elif kind in ("additional_tools", "tool_search_output"):
        conversation.tools.append(item.get("tools"))
        if kind == "tool_search_output" and item.get("execution") != "server":
            conversation.add_input(kind, [])  # the client's answer ends the reply that asked
    elif kind in ("system", "developer"):
        conversation.system_texts += texts_in(item.get("content"))
    elif kind == "assistant" or kind in _INNER_STEPS or _is_call(kind):
        _add(conversation.reply(), item)
    elif kind == "user" or kind in _TOOL_OUTPUTS:
        given = item.get("content" if kind == "user" else "output")
        content.add_input(conversation, kind, given, _image_at, is_tool=kind != "user")
    else:  # such as a computer call's screenshot, for which no text may stand
        conversation.add_input(kind, [content.essentials(item)], is_tool_result=True)
        if kind == "computer_call_output" and isinstance(output := item.get("output"), dict):
            url = output.get("image_url", "")
            conversation.screenshot_sizes += [len(url)] if is_data_uri(url) else []


def _move_tool_images(body: Json) -> None:
    def take(results: list[Json]) -> Json:
        outputs = (result.get("output") for result in results)
        return {"content": content.take_images(outputs, "input_image", "input_text")}

    content.insert_after_results(body[HISTORY], lambda item: _kind(item) in _TOOL_OUTPUTS, take)


def _image_at(blocks: list[Json], index: int) -> content.Found:
    block = blocks[index]
    if block.get("type") == "input_file":
        data, name = block.get("file_data"), block.get("filename")
        return content.false_pdf(blocks, index, "input_text", data, name)
    if block.get("type") != "input_image":
        return None
    if not is_data_uri(block.get("image_url")):
        return content.link(blocks, index, "input_text", block.get("image_url"))
    replace = content.replacer(
        blocks, index, "input_text", lambda new: {"image_url": content.data_uri(new)}
    )
    image = InlineImage(block["image_url"], label_of(block["image_url"]), replace)
    return image, block.get("detail") or "auto"


def _kind(item: Json) -> str:
    """Return an item's type, or its role if it is a message."""
    is_message = "role" in item and item.get("type") in (None, "message")
    return str(item["role"] if is_message else item.get("type") or "item_reference")


def _is_call(kind: str) -> bool:
    return kind.endswith(("_call", "_request")) and kind not in _INNER_STEPS


def _add(reply: ModelReply, item: Json) -> None:
    kind = _kind(item)
    if kind == "assistant":
        reply.text += "".join(texts_in(item.get("content")))
        reply.is_interim = item.get("phase") == "commentary"
    elif _is_call(kind) and item.get("execution") != "server":
        arguments = (
            item[key] for key in ("arguments", "input", "action", "operation") if key in item
        )
        reply.add_call(item.get("name") or kind, next(arguments, None))
