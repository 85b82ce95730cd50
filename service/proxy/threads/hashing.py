"""Hashing a history so that two are equal only if a model would see the same.

This is stricter than the hashes of receipts. It leaves out only cache markers, the order of keys,
and the difference between two spellings of one value in the API.
"""

from collections.abc import Iterable
from typing import Any

from picledger.schemas.documents import Json, fingerprint

# Only these are followed, so that free-form data such as a tool's input is hashed as it is.
_KEYS_THAT_HOLD_BLOCKS = {"content", "source", "citations", "tool", "definition", "tool_references"}
_DEFAULTS = {"citations": [], "caller": {"type": "direct"}}


def as_blocks(content: Any) -> Any:
    """Return content as a list of blocks. A string stands for one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def normal_form(value: Any, markers: list[Json]) -> Any:
    """Return the normal form of blocks, and append their cache markers to `markers`."""
    if isinstance(value, list):
        return [normal_form(item, markers) for item in value]
    if not isinstance(value, dict):
        return value
    block = {key: item for key, item in value.items() if item not in (None, _DEFAULTS.get(key))}
    if block.get("type") == "tool_result" and "content" in block:
        block["content"] = as_blocks(block["content"])
    for key in _KEYS_THAT_HOLD_BLOCKS & block.keys():
        block[key] = normal_form(block[key], markers)
    if isinstance(block.get("cache_control"), dict):
        markers.append(block.pop("cache_control"))
    return block


def with_message(history: str, message: Json, markers: list[Json]) -> str:
    """Return the hash of a history after one more message."""
    normal = normal_form(message | {"content": as_blocks(message.get("content"))}, markers)
    if normal["role"] == "assistant" and normal.keys() == {"role", "content"} and normal["content"]:
        return with_reply(history, normal["content"])
    return fingerprint(history, "message", normal)


def with_reply(history: str, normal_blocks: Iterable[Json]) -> str:
    """Return the hash of a history after a reply.

    It is hashed block by block, since a turn that paused may come back as one message or as
    several.
    """
    for block in normal_blocks:
        history = fingerprint(history, "assistant", block)
    return history
