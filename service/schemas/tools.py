"""The tools as they are described to a model, over MCP and inside dsh.

Every request to the model carries these words, so they are few. A test bounds their size.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from picledger import limits
from picledger.schemas.base import ApiRequest
from picledger.schemas.picks import PickArguments
from picledger.schemas.shows import ShowArguments

# Some clients end a call at 30 s.
WAIT_SECONDS = 25

# These keywords are rejected by some model's API, or only cost tokens.
_LEFT_OUT = ("title", "default", "additionalProperties", "minLength", "maxLength", "maximum")
# These are accepted, but another spelling will do, or a model hardly ever needs them.
_NOT_TAUGHT = ("multiSelect", "mediaType")


class WaitArguments(ApiRequest, frozen=True):
    id: Annotated[str, Meta(description="The id that ask_user_choice returned.")]


class ReadArguments(ApiRequest, frozen=True):
    id: Annotated[str, Meta(description="Its 64-digit id, or its link.")]
    region: (
        Annotated[
            str, Meta(description="x,y,w,h in the image's own pixels, to see a part in detail.")
        ]
        | list[int]
        | None
    ) = None


class FindArguments(ApiRequest, frozen=True):
    query: Annotated[str, Meta(description="Words from caption, file or session.")] | None = None
    since: (
        Annotated[str, Meta(description="An age such as 7d, or a date such as 2027-01-31.")] | None
    ) = None
    limit: Annotated[int, Meta(ge=1, description="20 by default.")] | None = None


class InboxArguments(ApiRequest, frozen=True):
    id: Annotated[str, Meta(description="An item's id, to read that one again.")] | None = None


class SaveArguments(ApiRequest, frozen=True):
    ids: Annotated[list[str], Meta(description="Each an image's id or link, or a gallery's link.")]
    dir: Annotated[str, Meta(description="A folder inside the working folder.")] | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: type[ApiRequest]
    description: str
    same_as: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For an object that another tool describes already, a text to replace its descriptions."""

    @property
    def schema(self) -> dict[str, Any]:
        """The arguments' JSON Schema, without the references and unions that some APIs reject."""
        (root,), definitions = msgspec.json.schema_components(
            [self.arguments], ref_template="{name}"
        )
        return _undescribed(_plain(root, definitions, self.same_as))


_SHOWS = (
    f"Show the person 1 to {limits.SHOW_IMAGES} images, also SVG or PDF pages. You do not see them."
)
SHOW_IMAGES = Tool(
    "show_images",
    ShowArguments,
    f"{_SHOWS} Paste the returned markdown into your reply unchanged, or they may see nothing.",
)
SHOW_IMAGES_IN_CHAT = replace(
    SHOW_IMAGES, description=f"{_SHOWS} They appear in the chat as a gallery."
)
ASK_USER_CHOICE = Tool(
    "ask_user_choice",
    PickArguments,
    "Ask the person to choose among images (designs, drafts, screenshots), or to review one. They "
    "can zoom, compare, mark what to change, type an answer and attach images. You get the "
    "`selected` labels, any `custom` text, marks in `feedback` (in the image's own pixels) and "
    "`attachments`.",
    same_as={"image": "As in show_images. A text option has none."},
)
WAIT_FOR_CHOICE = Tool(
    "wait_for_choice",
    WaitArguments,
    "Wait for the answer to a pending ask_user_choice, after doing what its note says. A late "
    "answer is kept, so call this again at any time.",
)
READ_IMAGE = Tool(
    "read_image",
    ReadArguments,
    "Look at a stored image: one that a placeholder stands for, or that another of these tools "
    "named. A large one is scaled down.",
)
FIND_IMAGES = Tool(
    "find_images",
    FindArguments,
    "Find images that the person was shown, chose or sent, newest first, in any conversation. "
    "Without a query it also lists those pasted to you in the last hour.",
)
READ_INBOX = Tool(
    "read_inbox",
    InboxArguments,
    "Read the images, marks and notes that the person has sent you. Call it when they say that "
    "they sent or marked something.",
)
SAVE_IMAGES = Tool(
    "save_images",
    SaveArguments,
    "Save stored images as files in the working folder, and get their paths. It never overwrites.",
)


def _plain(
    schema: dict[str, Any], definitions: dict[str, Any], same_as: Mapping[str, str]
) -> dict[str, Any]:
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"]], definitions, same_as)
    if "anyOf" in schema:  # the first is the spelling to teach; the others are only tolerated
        first = next(one for one in schema["anyOf"] if one.get("type") != "null")
        return _plain(first, definitions, same_as)
    plain = {key: value for key, value in schema.items() if key not in _LEFT_OUT and value != []}
    if "items" in plain:
        plain["items"] = _plain(plain["items"], definitions, same_as)
    if "properties" in plain:
        plain["properties"] = fields = {
            name: _plain(one, definitions, same_as)
            for name, one in plain["properties"].items()
            if name not in _NOT_TAUGHT
        }
        for name in fields.keys() & same_as:
            bare = {key: _undescribed(one) for key, one in fields[name]["properties"].items()}
            fields[name] |= {"description": same_as[name], "properties": bare}
    return plain


def _undescribed(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key != "description"}
