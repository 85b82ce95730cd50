"""Whether a request shows that its model can call our `read_image`."""

import re
from collections.abc import Iterable, Iterator

from picledger.once.verdicts import Verdict
from picledger.proxy.conversation import Conversation
from picledger.schemas.documents import Json

# A client that defers MCP tools names only the tool, or only its server, in one of these ways.
# The bare word is not enough: a folder or a project's notes may hold it.
_TOOL = re.compile(r"picledger\w{1,3}read_image\b")
_LISTING = r"\b(?:MCP|(?i:deferred tools?|tool namespaces?))\b[^\n]{0,200}"
_ENTRY = r"[ \t]*[-*] `?picledger`?(?::|$)"
_SERVER = re.compile(
    r"\bmcp_+picledger\b"
    rf"|{_LISTING}(?<![\w/\\.-])picledger(?![\w/\\-])"  # on the line that announces them
    rf"|{_LISTING}(?:\n[ \t]*[-*][^\n]*){{0,100}}?\n{_ENTRY}",  # or in a list below it
    re.MULTILINE,
)
_IN_DESCRIPTION = re.compile(f"^{_ENTRY}", re.MULTILINE)  # of a tool that searches for tools
_CONNECTING = re.compile(
    r"still connecting[^\n]*(?:\n[^\n]{1,80}){0,100}?(?<![\w/\\.-])picledger(?![\w/\\-])"
)
_TOOL_HOLDERS = ("function", "tools", "functionDeclarations", "function_declarations")
_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_SERVER_NAME = re.compile(r"(?:mcp_+)?picledger_*")


def why_missing(conversation: Conversation) -> Verdict | None:
    """Return why the model cannot call `read_image`, or None if it can."""
    if has_read_image(conversation):
        return None
    # Claude Code says so while it is still starting our MCP server.
    texts = _naming_us(conversation.system_texts + conversation.user_texts)
    return Verdict.MCP_CONNECTING if any(map(_CONNECTING.search, texts)) else Verdict.NO_READ_IMAGE


def has_read_image(conversation: Conversation) -> bool:
    """Return whether the request has the tool, or lists it or our server as deferred."""
    tools = list(_tools_in(conversation.tools))
    earlier = conversation.continues
    if any(map(_is_ours, tools)) or (earlier and earlier.has_read_image):
        return True
    descriptions = _naming_us(tool.get("description") for tool in tools)
    listings = _naming_us(conversation.system_texts) + descriptions
    return (
        any(map(_IN_DESCRIPTION.search, descriptions))
        or any(map(_SERVER.search, listings))
        or any(map(_TOOL.search, listings + _naming_us(conversation.user_texts)))
    )


def _naming_us(texts: Iterable[object]) -> list[str]:
    return [text for text in texts if isinstance(text, str) and "picledger" in text]


def _tools_in(value: object) -> Iterator[Json]:
    """Yield each tool, whether it lies in a list, in a namespace or under a format's own key."""
    if isinstance(value, list):
        for item in value:
            yield from _tools_in(item)
    elif isinstance(value, dict):
        yield value
        yield from _tools_in([value.get(key) for key in _TOOL_HOLDERS])


def _is_ours(tool: Json) -> bool:
    """Return whether this is a `read_image` that takes an id, or our server's empty namespace."""
    name = str(tool.get("name"))
    schema: Json = next(filter(None, map(tool.get, _SCHEMA_KEYS)), {})
    if name.endswith("read_image"):
        return "id" in (schema.get("properties") or {})
    return bool(_SERVER_NAME.fullmatch(name)) and not tool.get("tools")
