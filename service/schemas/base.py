"""The base classes of requests and answers, the field types that they share, and errors."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from picledger import limits

CLIENT_HEADER = "X-Picledger-Client"
"""This header names the program that makes a show or a pick."""


class ApiModel(Struct, rename="camel", frozen=True, kw_only=True, omit_defaults=True):
    """An answer, or a part of one. A field left at its default is left out of the JSON."""


class ApiRequest(ApiModel, frozen=True, forbid_unknown_fields=True):
    """A request, or a part of one. Unknown fields are refused, so that a typo is not ignored."""

    verbatim: ClassVar[tuple[str, ...]] = ()
    """These fields go back to the caller, so even their broken Unicode must stay as it is."""


def name(description: str | None = None) -> Meta:
    return Meta(max_length=limits.NAME_CHARACTERS, description=description)


def text(description: str | None = None) -> Meta:
    return Meta(max_length=limits.TEXT_CHARACTERS, description=description)


SessionId = Annotated[str, name("The host's id for the conversation. Admins can prune by it.")]
TtlSeconds = Annotated[
    float, Meta(gt=0, le=limits.TTL_SECONDS, description="How long it lives, in seconds.")
]
Cwd = Annotated[
    str,
    Meta(
        max_length=limits.PATH_CHARACTERS, description="The folder that relative paths start from."
    ),
]


class ProblemDetails(ApiModel, frozen=True):
    """Programs act on code and field; people and models read detail."""

    status: int
    title: str
    code: str
    detail: str
    field: Annotated[str, Meta(description="The field at fault, if one is.")] | None = None
