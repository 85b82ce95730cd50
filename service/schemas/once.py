"""Image-once: its rules, and the projection API."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from service import limits
from service.schemas.parsing import ApiModel, SessionId

Keep = Literal["turn", "request"]
Provider = Annotated[str, Meta(max_length=limits.NAME_CHARACTERS, pattern=r"^[^\x00]+$")]


class Rule(ApiModel, frozen=True, omit_defaults=False):
    enabled: bool = True
    models: Annotated[list[str], Meta(description="Only these models. Empty means all.")] = []
    force: Annotated[
        list[str],
        Meta(description="Edit these models' history although they may bind reasoning to it."),
    ] = []
    keep: (
        Annotated[Keep, Meta(description="How long an image stays after its first reply.")] | None
    ) = None


class Config(ApiModel, frozen=True):
    """A provider that is not listed is active."""

    providers: dict[Provider, Rule]


class ProjectRequest(ApiModel, frozen=True):
    session_id: Annotated[SessionId, Meta(min_length=1)]
    provider: Provider
    model: str
    messages: Annotated[list[dict[str, Any]], Meta(description="Each is {id, role, content}.")]
    purpose: (
        Annotated[str, Meta(description="Set for a title or a compaction, which is left alone.")]
        | None
    ) = None
    providers: (
        Annotated[
            dict[Provider, Rule], Meta(description="Rules to use in place of the stored ones.")
        ]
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


class CommitRequest(ApiModel, frozen=True):
    ticket: str


class UpstreamView(ApiModel, frozen=True):
    name: str
    base_url: Annotated[str, Meta(description="Give this to the client, in place of url.")]
    url: str
    read_image: str
