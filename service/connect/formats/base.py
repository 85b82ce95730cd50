"""What each format's module provides."""

from typing import Any, Protocol

Keys = tuple[str | int, ...]
"""The path to a value: names in objects, and positions in lists."""


class Format(Protocol):
    """An editor of one file format. Each function raises `ValueError` for text it cannot handle."""

    def parse(self, text: str) -> dict[str, Any]: ...

    def put(self, text: str, keys: Keys, value: object) -> str:
        """Replace or add a value, and add any objects that are missing on the way to it."""

    def remove(self, text: str, keys: Keys) -> str:
        """Remove a value that is there. Comments around and inside it stay."""


def lookup(value: Any, keys: Keys, default: object = None) -> Any:
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    return value


def nested(keys: Keys, value: object) -> Any:
    """Return `value` wrapped in one object for each key."""
    return {keys[0]: nested(keys[1:], value)} if keys else value
