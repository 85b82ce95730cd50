"""All that the choice of edits depends on, as a frozen value that holds none of the client's data.

Most facts are looked up once, before the first try. Those that take pixel work or a write to the
store are `Need`s, which are fetched only when a choice turns out to depend on them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

from picledger.images.formats import MODEL_MIN_SIDE
from picledger.once.policy import Occurrence
from picledger.once.verdicts import Verdict
from picledger.proxy import edits
from picledger.proxy.conversation import ModelReply, ThinkingOptions
from picledger.proxy.edits import Binding, ImageEdit, RenditionBounds, RequestLimits, RequestSize
from picledger.schemas.once import Rule
from picledger.storage.tables.images import Image

T = TypeVar("T")

_USUAL_TYPES = ("image/png", "image/jpeg")
_WEB_TYPES = (*_USUAL_TYPES, "image/webp", "image/gif")


class DecodedImage(NamedTuple):
    """What an image turned out to be when a worker decoded it."""

    media_type: str
    size: tuple[int, int]
    frames: int
    """The number of its frames, or of a PDF's pages."""
    is_plain: bool = True
    """Whether the file has no metadata, and nothing odd in its encoding."""

    @property
    def is_foreign(self) -> bool:
        """Return whether the image is in a format that few providers take."""
        return self.media_type not in _WEB_TYPES

    @property
    def traits(self) -> set[str]:
        """Return the properties of the image that some providers refuse."""
        found = {
            self.media_type: self.media_type not in _USUAL_TYPES,
            "animated": self.frames > 1,
            f"{min(self.size)} px": min(self.size) < MODEL_MIN_SIDE,
        }
        return {trait for trait, has_it in found.items() if has_it}


UNEXAMINED = DecodedImage("", (0, 0), 0)
"""The answer for an image whose worker died or ran out of time, which proves nothing about it."""


class RenderedImage(NamedTuple):
    """A converted or scaled copy that can be sent in an image's place."""

    image_id: str
    data: bytes
    media_type: str
    size: tuple[int, int]


@dataclass(frozen=True)
class Need(Generic[T]):
    """A costly fact about the image at `index`. Its answer is a `T`, or None if there is none."""

    index: int


@dataclass(frozen=True)
class NeedStored(Need[Image]):
    """Store the image, so that a note can offer it to `read_image`."""


@dataclass(frozen=True)
class NeedDecoded(Need[DecodedImage]):
    """Find out what the image really is."""


@dataclass(frozen=True)
class NeedRendered(Need[RenderedImage]):
    """Make a rendition of the image, or load the one that an `earlier` edit sent."""

    bounds: RenditionBounds
    earlier: ImageEdit | None = field(default=None, compare=False)


class MissingFacts(Exception):
    """A choice cannot be made until these needs have been answered."""

    def __init__(self, needs: Sequence[Need[Any]]) -> None:
        self.needs = needs


@dataclass(frozen=True, slots=True)
class OccurrenceFacts:
    """What is known of one image in a request, or of a `LinkOrDocument`."""

    index: int
    """The occurrence's position in `RequestFacts.parts`."""
    occurrence_id: str
    occurrence: Occurrence
    encoded_bytes: int
    label: str | None = None
    claims_to_be_image: bool = True
    may_scale: bool = True
    in_tool_result: bool = False
    is_link: bool = False
    is_old: bool = False
    """Whether it is a link that the caller has not just given, and so is unlikely to correct."""
    is_replied: bool = False
    """Whether any reply follows it, so that an edit to it changes the history."""
    stored: Image | None = None
    """The image's copy in the store, if that was there and intact."""
    has_expired: bool = False
    """Whether it had a stored copy whose time has run out."""
    why_not_stored: Verdict = Verdict.NOT_STORED
    old_receipts: Collection[str] = ()
    """The receipts that were found only under its id of schema 0007, and are to be copied."""
    remembered: Mapping[str, ImageEdit] = field(default_factory=dict)
    """The edits that earlier requests stored for it, keyed by slot (see `edits`)."""

    @property
    def is_seen(self) -> bool:
        """Return whether a reply that this model gave to the image stands later in the request."""
        return self.occurrence.is_seen


@dataclass(frozen=True)
class RequestFacts:
    """What is known of a request that has images."""

    images: Sequence[OccurrenceFacts]
    request_bytes: int
    rule: Rule
    attachments: Sequence[OccurrenceFacts] = ()
    """Links to images, and documents that are not what they claim. They are numbered last."""
    anchor_id: str = ""
    """The occurrence that the conversation's `Binding` is kept with."""
    is_conversation: bool = False
    """Whether the request has tools or an earlier reply, and so is not a single job."""
    takes_images: bool = False
    """Whether the model has accepted an image on this upstream, under any credential."""
    is_marked_as_taking_images: bool = False
    """Whether the ledger already has a lasting record that the model takes images."""
    was_reset: bool = False
    """Whether `picledger once reset` has ever made us forget this upstream's edits."""
    tried_in_vain: frozenset[str] = frozenset()
    """The occurrences whose editing did not cure the same error in an earlier request."""
    finished_replies: int = 0
    ended_replies: int = 0
    """How many of the finished replies belong to turns that have ended."""
    all_replies: int = 0
    """How many replies the request has, with any `open_reply`."""
    open_reply: ModelReply | None = None
    """The unfinished reply that the request ends with, which the answer will continue."""
    is_streamed: bool = False
    obstacle: Verdict | None = None
    """Why only a limit or a refusal may replace this request's images."""
    offers_tool: bool = False
    """Whether notes may tell the model to call `read_image`."""
    may_store: bool = False
    """Whether the request's images are to be stored, since a later note may offer them."""
    is_held_by_server: bool = False
    """Whether the provider holds a part of the history that we cannot see."""
    is_on_socket: bool = False
    """Whether the provider will hold this request, so that later steps resend no image."""
    is_bound: bool = False
    """Whether the model binds its reasoning to the exact history."""
    binding: Binding = field(default_factory=Binding)
    thinking: ThinkingOptions = field(default_factory=ThinkingOptions)
    accepted: RequestSize = field(default_factory=RequestSize)
    """The most images and bytes that this model has accepted lately under this credential."""
    learned: RequestLimits = field(default_factory=RequestLimits)
    last_used: Mapping[str, int] = field(default_factory=dict)
    """When each ledger row that the request uses was last renewed, keyed by the row's id."""
    image_deadlines: Mapping[str, int] = field(default_factory=dict)
    """Until when each of those rows keeps its image, or 0 if it keeps none."""
    answers: Mapping[Need[Any], Any] = field(default_factory=dict)

    @cached_property
    def parts(self) -> Sequence[OccurrenceFacts]:
        """Return all that can be edited: the images, and then the attachments."""
        return [*self.images, *self.attachments]

    @property
    def links(self) -> Sequence[OccurrenceFacts]:
        return [part for part in self.attachments if part.is_link]

    def with_answers(self, answers: Mapping[Need[Any], Any]) -> Self:
        return replace(self, answers={**self.answers, **answers})

    def require(self, needs: Iterable[Need[T]]) -> list[T | None]:
        """Return the answer to each need, or raise `MissingFacts` with all that have none yet."""
        wanted = list(needs)
        if missing := [need for need in wanted if need not in self.answers]:
            raise MissingFacts(missing)
        return [self.answers[need] for need in wanted]

    def stored(self, image: OccurrenceFacts) -> Image | None:
        """Return the image's stored copy, whether it was found or was stored for this request."""
        return image.stored or self.answers.get(NeedStored(image.index))

    def rendition(self, index: int, edit: ImageEdit) -> bytes:
        """Return the bytes that an edit sends, which are none unless it is a rendition."""
        return self.answers[NeedRendered(index, edit.fit)].data if edit.fit else b""

    def slot_for(self, edit: ImageEdit) -> str:
        """Return the slot in which an edit is stored."""
        if edit.kind == "refused" and not self.takes_images:
            return edits.REFUSED
        return self.removal_slot if edit.is_removal else edits.REPAIR

    @property
    def removal_slot(self) -> str:
        return edits.REMOVAL if self.offers_tool else edits.REMOVAL_WITHOUT_TOOL
