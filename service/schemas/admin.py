"""Pinning, removing and pruning, and the reports on what is stored."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from picledger import limits
from picledger.schemas.base import ApiModel, ApiRequest, SessionId, name

_AS_OF = (
    "From a dry run of the last day with the same filters. "
    "Only what it counted is removed, and nothing that was used since."
)
_Targets = Annotated[
    list[Annotated[str, Meta(max_length=limits.URL_CHARACTERS)]],
    Meta(min_length=1, max_length=limits.TARGETS, description="Ids or links."),
]


class PinRequest(ApiRequest, frozen=True):
    targets: _Targets
    pinned: bool = True


class RemoveRequest(ApiRequest, frozen=True):
    targets: _Targets
    scope: Annotated[
        Literal["named", "whole", "image", "proxied", "everywhere"],
        Meta(
            description="named: an image's link takes that image from its show or pick; any other "
            "link or id takes the show or pick. whole: shows or picks, also by an image's link. "
            "image: one image, from the show or pick that its link names. proxied: images, from "
            "your conversations and uploads. everywhere: one image with its marked copies, from "
            "all that is yours, and for an admin from all that is anybody's."
        ),
    ] = "named"


class Totals(ApiModel, frozen=True):
    shows: int
    picks: int
    occurrences: int
    images: int
    bytes: int


class PrunedItem(ApiModel, frozen=True):
    kind: Literal["show", "pick"]
    id: str
    url: str
    owner: str
    session_id: str | None
    created_at: datetime
    text: Annotated[str, Meta(description="The first caption, file name or question.")]
    image_ids: Annotated[list[str], Meta(description="A show's images, also those that stay.")]


_Deferred = Annotated[bool, Meta(description="A backup runs, so a later prune frees the files.")]


class Removed(Totals, frozen=True):
    deferred: _Deferred
    links: Annotated[int, Meta(description="Images that were taken from one show or pick.")] = 0
    remaining_shows: Annotated[
        list[PrunedItem], Meta(description="Shows that the removed picks' answers made. They stay.")
    ] = []


class PruneRequest(ApiRequest, frozen=True):
    """What to prune. Filters combine with AND, and without any only what has expired goes."""

    older_than_seconds: Annotated[float, Meta(ge=0, le=limits.TTL_SECONDS)] | None = None
    max_size: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    session_id: SessionId | None = None
    owner: Annotated[str, name()] | None = None
    untracked: bool = False
    dry_run: bool = False
    list_limit: Annotated[
        int, Meta(ge=0, le=2**31, description="How many shows, picks and images a dry run lists.")
    ] = 0
    as_of: Annotated[datetime, Meta(tz=True, description=_AS_OF)] | None = None


class Pruned(Totals, frozen=True):
    deferred: _Deferred
    untracked: int
    remaining_bytes: int
    as_of: datetime
    items: list[PrunedItem]
    image_ids: list[str]
    skipped: Annotated[
        Totals | None, Meta(description="By how much less was removed than the dry run counted.")
    ] = None


class Share(ApiModel, frozen=True):
    name: str
    images: int
    bytes: int
    owner: Annotated[str | None, Meta(description="Of a session named OWNER: SESSION.")] = None


class BackupFailure(ApiModel, frozen=True):
    at: datetime
    reason: str


class Stats(Totals, frozen=True):
    """What is stored. For one owner, `kinds` has no thumbnails, and no field follows `ages`."""

    owner: str | None
    text_bytes: Annotated[int, Meta(description="They count toward maxBytes, beside bytes.")]
    max_bytes: Annotated[int | None, Meta(description="The server's cap, or the owner's quota.")]
    kinds: Annotated[list[Share], Meta(description="They add up to bytes.")]
    sessions: list[Share]
    ages: list[Share]
    owners: list[Share] | None = None
    saved_bytes: Annotated[int | None, Meta(description="By storing each image once.")] = None
    prunable: Totals | None = None
    free_bytes: Annotated[int | None, Meta(description="On the disk of the image folder.")] = None
    last_backup_at: datetime | None = None
    backup_failure: Annotated[
        BackupFailure | None, Meta(description="Set while the server's own backups are failing.")
    ] = None
