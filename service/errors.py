"""What can go wrong, in words that a person or a model can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

from picledger.storage.errors import CountExceeded, QuotaExceeded, StorageFull, StoreError

_HOW_TO_FREE = (
    "in your library (`picledger open`) or with `picledger rm`, or ask an admin for a larger quota"
)


class Failure(Exception):
    """An expected failure. Its message is the whole report: no traceback is shown."""


class Problem(Failure):
    """A refused request, with the HTTP status and the stable code that the API gives it."""

    status = 500
    code = "internal_error"

    def __init__(self, reason: str, *, field: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.field = field
        """The part of the request that is at fault, such as `images[2].image`."""
        self.headers: dict[str, str] = {}

    def __str__(self) -> str:
        return f"{self.field}: {self.reason}" if self.field else self.reason


class InvalidRequest(Problem):
    status, code = 400, "invalid_request"


class InvalidDataUri(Problem):
    status, code = 400, "invalid_data_uri"


class MediaTypeMismatch(Problem):
    status, code = 400, "media_type_mismatch"


class Unauthorized(Problem):
    status, code = 401, "unauthorized"

    def __init__(
        self, reason: str = "send `Authorization: Bearer TOKEN`; `picledger token` prints the token"
    ) -> None:
        super().__init__(reason)
        self.headers["www-authenticate"] = "Bearer"


class Forbidden(Problem):
    status, code = 403, "forbidden"


class PathNotAllowed(Problem):
    status, code = 403, "path_not_allowed"


class UrlNotAllowed(Problem):
    status, code = 403, "url_not_allowed"


class OriginNotAllowed(Problem):
    status, code = 403, "origin_not_allowed"


class NotFound(Problem):
    status, code = 404, "not_found"


class MethodNotAllowed(Problem):
    status, code = 405, "method_not_allowed"

    def __init__(self, allow: str) -> None:
        super().__init__(f"this route takes only {allow}")
        self.headers["allow"] = allow


class AlreadyClosed(Problem):
    status, code = 409, "already_closed"


class TooLarge(Problem):
    status, code = 413, "too_large"


class UnsupportedImage(Problem):
    status, code = 415, "unsupported_image"


class CorruptImage(Problem):
    status, code = 422, "corrupt_image"


class WorkerFailed(Problem):
    """A pixel worker died or ran out of time. The image may be good, and the server overloaded."""


class WorkerCrashed(CorruptImage, WorkerFailed):
    pass


class WorkerTimedOut(TooLarge, WorkerFailed):
    pass


class SourceUnavailable(Problem):
    status, code = 422, "source_unavailable"


class UpgradeRefused(Problem):
    status, code = 426, "upgrade_refused"  # the status on which Codex falls back to HTTP


class Unavailable(Problem):
    status, code = 503, "store_unavailable"


class Full(Problem):
    status, code = 507, "storage_full"


class OverQuota(Problem):
    status, code = 507, "quota_exceeded"


def problem_with_code(code: str, reason: str, field: str | None) -> Problem:
    """Rebuild a problem that another process reported."""
    kind = next((kind for kind in Problem.__subclasses__() if kind.code == code), Problem)
    problem = kind.__new__(kind)  # some constructors take other arguments
    Problem.__init__(problem, reason, field=field)
    problem.code = code
    return problem


def as_problem(error: Problem | StoreError) -> Problem:
    """Return an expected error, ours or the store's, as the API reports it."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, QuotaExceeded):
        return OverQuota(
            f"you hold {error.held:,} of your {error.quota:,} bytes, and this needs "
            f"{error.needed:,} more; delete images or earlier questions {_HOW_TO_FREE}"
        )
    if isinstance(error, CountExceeded):
        return OverQuota(f"you may have {error.most:,} {error.kind}; delete some {_HOW_TO_FREE}")
    if isinstance(error, StorageFull):
        return Full(f"{error}; an admin can free space with `picledger prune`")
    return Unavailable(str(error))


def explain(error: Failure | StoreError) -> str:
    """Return an expected error as the one line that a model reads."""
    if isinstance(error, Problem | StoreError):
        problem = as_problem(error)
        return f"{problem} ({problem.code})"
    return str(error)


@contextmanager
def error_field(field: str) -> Iterator[None]:
    """Name the field of the request in any problem raised inside."""
    try:
        yield
    except Problem as problem:
        problem.field = field or problem.field
        raise


def quoted(text: object, limit: int = 200) -> str:
    """Return a user's text in quotes, cut to a length that suits a message."""
    whole = str(text)
    return f'"{whole}"' if len(whole) <= limit else f'"{whole[:limit]}..."'
