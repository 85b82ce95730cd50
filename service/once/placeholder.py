"""The text that stands in for an image.

It depends on the image alone, so it disturbs a prompt cache only once. Rewording it would do so
again in every running conversation.
"""

import json
from collections.abc import Mapping


def placeholder(
    image_id: str,
    name: str | None,
    size: tuple[int, int] | None,
    arguments: Mapping[str, str] | None,
) -> str:
    """`arguments` are what `read_image` takes to return the image, if it can."""
    facts = [_quoted(name)] if name else []
    facts += [f"{size[0]}x{size[1]}"] if size else []
    shown = (
        f"An image was shown to you here earlier ({', '.join([*facts, f'id {image_id}'])}). "
        "You have seen it, so it is not sent again."
    )
    again = (
        f"To look at it again, call read_image with {_quoted(arguments)}."
        if arguments
        else "If you need to look at it again, ask for it to be sent again."
    )
    return f"[{shown} {again}]"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
