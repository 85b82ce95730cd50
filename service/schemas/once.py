"""Image-once: its rules, and the projection API."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, UnsetType

from picledger import limits
from picledger.schemas.base import ApiModel, ApiRequest, SessionId, name

Keep = Literal["batch", "turn", "request"]
Provider = Annotated[str, name(), Meta(pattern=r"^[^\x00]+$")]
Model = Annotated[str, name()]

_Count = Annotated[int, Meta(ge=1, le=2**31, description="For the proxy: images in a request.")]
_Bytes = Annotated[int, Meta(ge=10_000, le=2**50, description="For the proxy: bytes as sent.")]
_Side = Annotated[int, Meta(ge=32, le=2**31, description="For the proxy: pixels.")]


def _entries(description: str | None = None) -> Meta:
    return Meta(max_length=limits.RULE_ENTRIES, description=description)


class Rule(ApiRequest, frozen=True, omit_defaults=False):
    enabled: bool = True
    models: Annotated[list[Model], _entries("Only these models. Empty means all.")] = []
    force: Annotated[
        list[Model],
        _entries("Edit these models' history even if they may reject an edited history."),
    ] = []
    keep: (
        Annotated[Keep, Meta(description="How long an image stays after its first reply.")] | None
    ) = None
    max_images: _Count | UnsetType | None = UNSET
    max_request_bytes: _Bytes | UnsetType | None = UNSET
    max_image_bytes: _Bytes | UnsetType | None = UNSET
    max_image_side: _Side | UnsetType | None = UNSET

    def limits(self) -> list[int | None]:
        """Return the four limits that the proxy meets before its first try, in the order above."""
        given = (self.max_images, self.max_request_bytes, self.max_image_bytes, self.max_image_side)
        return [value or None for value in given]


class Config(ApiRequest, frozen=True):
    """The rules of image-once, by provider. It is on for a provider that is not listed."""

    providers: Annotated[dict[Provider, Rule], _entries()]


class ProjectRequest(ApiRequest, frozen=True):
    verbatim: ClassVar[tuple[str, ...]] = ("messages",)

    session_id: Annotated[SessionId, Meta(min_length=1)]
    provider: Provider
    model: Model
    messages: Annotated[list[dict[str, Any]], Meta(description="Each is {id, role, content}.")]
    purpose: (
        Annotated[str, name("Set for a title or a compaction, which is left alone.")] | None
    ) = None
    providers: (
        Annotated[dict[Provider, Rule], _entries("Rules to use in place of the stored ones.")]
        | None
    ) = None


class Inlined(ApiModel, frozen=True):
    message_id: str | int
    path: str
    attachment_id: str


class Offloaded(Inlined, frozen=True):
    placeholder: str


class Projection(ApiModel, frozen=True):
    messages: list[dict[str, Any]]
    ticket: str | None
    inlined: list[Inlined]
    offloaded: list[Offloaded]


class CommitRequest(ApiRequest, frozen=True):
    ticket: str


_Threads = Annotated[
    bool,
    Meta(description="Use Claude's message threads: not eligible for zero data retention."),
]


class UpstreamRequest(ApiRequest, frozen=True):
    url: Annotated[str, Meta(max_length=limits.URL_CHARACTERS)]
    read_image: Literal["auto", "present", "absent"] = "auto"
    pass_headers: Annotated[list[Annotated[str, name()]], _entries()] = []
    threads: _Threads = False


class UpstreamView(ApiModel, frozen=True):
    name: str
    base_url: Annotated[str, Meta(description="Give this to the client, in place of url.")]
    url: str
    read_image: str
    pass_headers: Annotated[list[str], Meta(description="Headers that are not removed.")] = []
    threads: _Threads = False


class RuleChange(ApiRequest, frozen=True):
    provider: Provider
    changes: Annotated[
        dict[str, Any] | None,
        Meta(description="Some of a rule's fields. Null drops the rule and all learned limits."),
    ]


class Saved(ApiModel, frozen=True):
    images: int
    bytes: int


class KeptImages(ApiModel, frozen=True):
    """The images that one provider was sent for one reason."""

    provider: str
    reason: str
    images: int
    bytes: int
    remedy: str


class LearnedLimits(ApiModel, frozen=True):
    """The limits that the proxy has learned for one model with one provider key."""

    provider: str
    model: str
    max_images: int | None
    max_request_bytes: int | None


class OnceReport(ApiModel, frozen=True):
    providers: dict[str, Rule]
    saved: Saved
    kept: list[KeptImages]
    learned: list[LearnedLimits]
