"""OpenAI Responses. A reply is a run of items."""

from service.once import documents
from service.once.documents import Json
from service.proxy.conversation import Conversation, Reply, essentials, is_data_uri, texts_in

TEXT_TYPE = "input_text"

_TOOL_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# What the model does by itself within a reply. Clients may drop these, and no turn waits on them.
_INNER_STEPS = {
    *("reasoning", "web_search_call", "file_search_call", "image_generation_call"),
    *("code_interpreter_call", "mcp_call", "mcp_list_tools"),
}
_BAD_ENDS = ("error", "response.failed", "response.incomplete")


def read_request(body: Json) -> Conversation:
    conversation = Conversation(_image_in, body.get("tools"))
    conversation.add_system(body.get("instructions"))
    conversation.is_held_by_server = bool(
        body.get("previous_response_id") or body.get("conversation")
    )
    for item in body["input"] if isinstance(body.get("input"), list) else []:
        kind = _kind(item)
        if kind == "item_reference":
            conversation.is_held_by_server = True
        elif kind in ("additional_tools", "tool_search_output"):
            conversation.tools.append(item.get("tools"))
            if kind == "tool_search_output" and item.get("execution") != "server":
                conversation.add_input(kind, [])  # the client's answer ends the reply that asked
        elif kind in ("system", "developer"):
            conversation.add_system(item["content"])
        elif kind == "assistant" or kind in _INNER_STEPS or _is_call(kind):
            _add(conversation.reply(), item)
        elif kind == "user" or kind in _TOOL_OUTPUTS:
            conversation.add_input(kind, item["content" if kind == "user" else "output"])
        else:  # such as a computer call's screenshot, for which no text may stand
            conversation.add_input(kind, [essentials(item)])
    return conversation


def read_reply(body: Json) -> list[Reply]:
    return (
        [_assemble(body["output"])]
        if body.get("status") == "completed" and not body.get("error")
        else []
    )


class StreamReader:
    def __init__(self) -> None:
        self._items: list[Json] = []

    def feed(self, data: bytes) -> list[Reply] | None:
        event = documents.load(data)
        if event.get("type") == "response.output_item.done":
            self._items.append(event["item"])
        elif event.get("type") == "response.completed":
            return [_assemble(event["response"].get("output") or self._items)]  # some leave it out
        elif event.get("type") in _BAD_ENDS or event.get("error"):
            return []
        return None


def _image_in(block: Json) -> tuple[str, object] | None:
    if block.get("type") == "input_image" and is_data_uri(block.get("image_url")):
        return block["image_url"], block.get("detail") or "auto"
    return None


def _kind(item: Json) -> str:
    """An item's type, or for a message its role."""
    is_message = "role" in item and item.get("type") in (None, "message")
    return str(item["role"] if is_message else item.get("type") or "item_reference")


def _is_call(kind: str) -> bool:
    return kind.endswith(("_call", "_request")) and kind not in _INNER_STEPS


def _add(reply: Reply, item: Json) -> None:
    kind = _kind(item)
    if kind == "assistant":
        reply.text += "".join(texts_in(item["content"]))
    elif _is_call(kind) and item.get("execution") != "server":
        arguments = (
            item[key] for key in ("arguments", "input", "action", "operation") if key in item
        )
        reply.add_call(item.get("name") or kind, next(arguments, None))


def _assemble(items: list[Json]) -> Reply:
    reply = Reply()
    for item in items:
        _add(reply, item)
    return reply
