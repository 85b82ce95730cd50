"""The texts that stand in for an image.

Each depends on the image alone, so it disturbs a prompt cache only once. Rewording `placeholder`
would do so again in every running conversation.
"""

import json
from collections.abc import Mapping

UNDECODABLE = (
    "[An image was here, but it was left out: it is damaged, far too large or of an unknown kind. "
    "You have not seen it. If you need it, ask for another copy.]"
)
REFUSED = (
    "[An image was here, but the provider refused the request while it held images, so it was left "
    "out. You have not seen it. If it matters, tell the user so.]"
)
UNLINKED = (
    "[An image was linked here, but the provider refused the request while it held the link, which "
    "may have expired. You cannot see it now. If you need it, ask for it to be sent again.]"
)
NO_PDF = (
    "[A file was here, but it was left out: it was labelled as a PDF and is not one. "
    "You have not seen it. If you need it, ask for another copy.]"
)
MOVED_AWAY = "[An image that this tool returned follows in the user's turn, after the results.]"
MOVED_HERE = "[This image was returned by a tool above, and not sent by the user.]"


def placeholder(
    image_id: str | None,
    name: str | None,
    size: tuple[int, int] | None,
    arguments: Mapping[str, str] | None,
) -> str:
    """Return the note for a seen image. `read_image` returns the image for `arguments`, if any."""
    shown = (
        f"An image was shown to you here earlier{_facts(image_id, name, size)}. "
        "You have seen it, so it is not sent again."
    )
    again = (
        f"To look at it again, call read_image with {_quoted(arguments)}."
        if arguments
        else "If you need to look at it again, ask for it to be sent again."
    )
    return f"[{shown} {again}]"


def withheld(
    image_id: str | None, size: tuple[int, int] | None, arguments: Mapping[str, str] | None
) -> str:
    """Return the note for an image that had no room, and that the model has not seen."""
    remedy = (
        f"To look at it, call read_image with {_quoted(arguments)}."
        if arguments
        else "If you need to look at it, ask for it to be sent again."
    )
    return (
        f"[An image belongs here{_facts(image_id, None, size)}, but the request had no room for "
        f"it. You have not seen it. {remedy}]"
    )


def rendition_note(size: tuple[int, int], shown: tuple[int, int], frames: int, unit: str) -> str:
    """Return the note that goes with a rendition.

    It gives the true size, since a model that clicks would otherwise use the rendition's pixels.
    """
    note = f"This image is {size[0]}x{size[1]} pixels."
    if shown == size:
        note += " It was converted so that it can be sent, and is shown at its true size."
    else:
        factor = max(size) / max(shown)
        note += (
            f" It is shown scaled to {shown[0]}x{shown[1]}; multiply coordinates by {factor:.4g}"
            " to get the image's own."
        )
    return f"[{note}{f' Of its {frames} {unit} this is the first.' if frames > 1 else ''}]"


def _facts(image_id: str | None, name: str | None, size: tuple[int, int] | None) -> str:
    facts = [_quoted(name)] if name else []
    facts += [f"{size[0]}x{size[1]}"] if size else []
    facts += [f"id {image_id}"] if image_id else []
    return f" ({', '.join(facts)})" if facts else ""


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
