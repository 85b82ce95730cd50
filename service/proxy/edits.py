"""What the proxy can do to a request. The structs are stored as JSON, in the store's format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from picledger.once.verdicts import Verdict
from picledger.storage.tables.learned_limits import Measure

Kind = Literal[
    "placeholder", "withheld", "undecodable", "relabelled", "rendition", "refused", "unlinked"
]

# An occurrence has, for each model, at most one stored edit in each of these slots. So a repair
# outlasts the removal of its image, and a note's words can depend on whether there is a tool.
REPAIR, REMOVAL, REMOVAL_WITHOUT_TOOL, BINDING = "repair", "removal", "removal, no tool", "binding"
# An edit in this slot holds only until the model accepts some image.
REFUSED = "refused"


class RenditionBounds(NamedTuple):
    """The longest side and the file size that a rendition must stay within."""

    max_side: int
    max_bytes: int


class ImageEdit(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is sent in place of one image."""

    kind: Kind
    note: str = ""
    """The exact text that the model gets."""
    media_type: str = ""
    image_id: str | None = None
    """The rendition, or the image that the note offers to `read_image`."""
    fit: RenditionBounds | None = None
    """The bounds from which the rendition can be made again."""
    size: tuple[int, int] | None = None
    """The rendition's width and height."""
    is_late: bool = False
    """Whether a reply already followed the image when it was first edited in this way."""

    @property
    def is_removal(self) -> bool:
        """Return whether the edit leaves out an image that has nothing wrong with it."""
        return self.kind in ("placeholder", "withheld")

    @property
    def sends_image(self) -> bool:
        return self.kind in ("relabelled", "rendition")


class Binding(msgspec.Struct, frozen=True, omit_defaults=True):
    """What answers have shown about a whole conversation. It is kept with its first image."""

    model: str = ""
    """A model that binds its reasoning, and has answered under another name."""
    must_drop: bool = False
    """The API has refused thinking that was bound to another history."""
    cannot_drop: bool = False
    """The upstream has refused the option that drops thinking."""
    stale_replies: tuple[int, int] | None = None
    """The range of replies whose thinking we remove, since the API cannot be asked to drop it."""
    moves_images: bool = False
    """Images in tools' results are moved to a user's message after them."""
    moved_late: bool = False
    """A reply already followed such an image when the moving began, so the history changed."""


class RequestSize(NamedTuple):
    images: int = 0
    bytes: int = 0


class RequestLimits(NamedTuple):
    """Limits on a request, where None is no limit. Bytes count as they are sent, in base64."""

    images: int | None = None
    bytes: int | None = None
    image_bytes: int | None = None
    image_side: int | None = None

    def admit(self, size: RequestSize) -> bool:
        """Return whether a request of this size is within the limits on images and bytes."""
        has_room_for_images = size.images <= (self.images or size.images)
        return has_room_for_images and size.bytes <= (self.bytes or size.bytes)


@dataclass(frozen=True)
class EditPlan:
    """All that is to be changed for one try."""

    edits: Mapping[int, ImageEdit]
    """The edits, keyed by the index of their image or attachment. The rest go as they came."""
    verdicts: Sequence[Verdict]
    """Image-once's verdict on each image, before any limit or refusal."""
    binding: Binding
    drops_thinking: bool
    """Whether the API is asked to drop the thinking that the edits invalidate."""
    blames: Measure | None = field(default=None, compare=False)
    """The limit that the previous try is thought to have been over."""

    @property
    def loses_thinking(self) -> bool:
        return self.drops_thinking or self.binding.stale_replies is not None

    @property
    def changes_request(self) -> bool:
        return bool(self.edits) or self.loses_thinking or self.binding.moves_images

    def sends(self, index: int) -> bool:
        """Return whether the model gets the image at `index`, as it came or repaired."""
        return index not in self.edits or self.edits[index].sends_image
