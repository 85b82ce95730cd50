"""Users, their sign-ins and notifications, and the audit trail."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from picledger import limits
from picledger.schemas.base import ApiModel, ApiRequest, TtlSeconds, name

Quota = Annotated[int, Meta(ge=0, le=2**62, description="The most bytes that the user may hold.")]


class Me(ApiModel, frozen=True):
    name: str
    admin: bool
    bytes: Annotated[int, Meta(description="Of the distinct images that the user holds.")]
    quota: int | None


class UserView(Me, frozen=True):
    status: Literal["active", "expired", "suspended", "revoked"]
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


class NewUser(ApiRequest, frozen=True):
    name: Annotated[str, name("Letters, digits and . _ @ -, in any case.")]
    admin: bool = False
    quota: Quota | None = None
    expires_in_seconds: TtlSeconds | None = None


class UserChanges(ApiRequest, frozen=True):
    """Changes to a user. A field that is left out stays, and null lifts a quota or an expiry."""

    admin: bool | UnsetType = UNSET
    quota: Quota | UnsetType | None = UNSET
    expires_in_seconds: TtlSeconds | UnsetType | None = UNSET


class NewToken(ApiModel, frozen=True):
    name: str
    token: Annotated[str, Meta(description="It is shown only this once.")]


class SignInRequest(ApiRequest, frozen=True):
    """A request to sign in, with either a token or the code from a link."""

    token: Annotated[str, name()] = ""
    code: Annotated[str, name("From a sign-in link.")] = ""


class SignInLink(ApiModel, frozen=True):
    url: Annotated[str, Meta(description="It signs one browser in, once.")]
    expires_at: datetime


class AuditEntry(ApiModel, frozen=True):
    at: datetime
    user: str
    address: Annotated[str, Meta(description="The client's, or the local account and host.")]
    action: str
    detail: str
    description: Annotated[str | None, Meta(description="The two as a sentence, with lang.")] = None


class AuditPage(ApiModel, frozen=True):
    items: list[AuditEntry]
    next_cursor: str | None


_Url = Annotated[str, Meta(max_length=limits.URL_CHARACTERS, description="An Apprise URL.")]
_Delay = Annotated[
    float, Meta(ge=0, le=limits.TTL_SECONDS, description="How long a question must be untouched.")
]


class NotificationRequest(ApiRequest, frozen=True):
    """Changes to a target. A field that is left out keeps its value, and a new one needs a url."""

    url: _Url | None = None
    after_seconds: _Delay | None = None


class NotificationView(ApiModel, frozen=True):
    user: str
    scheme: Annotated[str, Meta(description="The start of the URL, whose rest is a secret.")]
    after_seconds: float
    link_base: str
    local_links: Annotated[bool, Meta(description="Links work only on the server's own machine.")]


class NotificationTest(ApiModel, frozen=True):
    accepted: bool
