"""Time as the ledger keeps it: whole milliseconds since the Unix epoch."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


def after(span: timedelta) -> int:
    """Return the moment `span` from now. A negative span gives a moment in the past."""
    return now() + span // _TICK


def as_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _TICK


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK
