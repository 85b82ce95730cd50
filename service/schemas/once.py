"""Image-once: its rules, and the projection API."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from service import limits
from service.schemas.base import ApiModel, ApiRequest, SessionId, name

Keep = Literal["turn", "request"]
Provider = Annotated[str, name(), Meta(pattern=r"^[^\x00]+$")]
Model = Annotated[str, name()]


def _entries(description: str | None = None) -> Meta:
    return Meta(max_length=limits.RULE_ENTRIES, description=description)


class Rule(ApiRequest, frozen=True, omit_defaults=False):
    enabled: bool = True
    models: Annotated[list[Model], _entries("Only these models. Empty means all.")] = []
    force: Annotated[
        list[Model], _entries("Edit these models' history although they may bind reasoning to it.")
    ] = []
    keep: (
        Annotated[Keep, Meta(description="How long an image stays after its first reply.")] | None
    ) = None


class Config(ApiRequest, frozen=True):
    """A provider that is not listed is active."""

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


class UpstreamView(ApiModel, frozen=True):
    name: str
    base_url: Annotated[str, Meta(description="Give this to the client, in place of url.")]
    url: str
    read_image: str
