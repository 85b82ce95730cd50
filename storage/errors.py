"""The errors that the store raises. Every message is one line that an admin can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class StoreError(Exception):
    """The store refuses to do what was asked."""


class NeedsMigration(StoreError):
    """The ledger is from an earlier release."""


class StoreUnavailable(StoreError):
    """The ledger or the image files cannot be reached."""


class FileMissing(StoreUnavailable):
    """The image files can be reached, but this one is absent or unreadable."""


class Deadlock(StoreUnavailable):
    """The database aborted this transaction in favour of another. It may be run again."""


class NotStarted(StoreUnavailable):
    """The work waited too long in the ledger's queue. None of it was done."""


class StorageFull(StoreError):
    """There is no room, on the disk or under the configured cap."""


class OverShare(StorageFull):
    """The store has room, but this user has used up their part of it."""


class QuotaExceeded(OverShare):
    def __init__(self, *, held: int, needed: int, quota: int) -> None:
        super().__init__(f"a user's quota of {quota:,} bytes is full")
        self.held, self.needed, self.quota = held, needed, quota


class CountExceeded(OverShare):
    """A user has as many rows of one kind as their share of the store allows."""

    def __init__(self, kind: str, most: int) -> None:
        super().__init__(f"a user has reached their limit of {most:,} {kind}")
        self.kind, self.most = kind, most


class ImageVanished(StoreError):
    """A stored image that a transaction relied on was removed just before it began."""


@contextmanager
def disk_errors(doing: str) -> Iterator[None]:
    """Turn an `OSError` into a `StoreError`. `doing` completes "cannot ..."."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        kind = StorageFull if full else StoreUnavailable
        raise kind(f"cannot {doing}: {error.strerror or error}") from error
