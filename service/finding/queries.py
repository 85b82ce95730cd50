"""Reading a `Search` into a query for the ledger, and spelling its cursors."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from picledger import limits
from picledger.config import units
from picledger.errors import InvalidRequest, quoted
from picledger.links import IMAGE_ID, SECRET_ID
from picledger.schemas.finding import Search
from picledger.storage import clock
from picledger.storage.tables import search as text_search
from picledger.storage.tables.listing import Position, Query

_POSITION = re.compile(rf"([0-9]{{1,15}})\.({IMAGE_ID.pattern}|{SECRET_ID.pattern})")


def read(search: Search, owner: str | None, cursor: str | None) -> Query:
    """Return the ledger's query for a search, or raise `InvalidRequest`."""
    if search.limit < 1:
        raise InvalidRequest("must be at least 1", field="limit")
    for field, text in {"q": search.q, "sessionId": search.session_id, "owner": owner}.items():
        if len(text or "") > limits.NAME_CHARACTERS:
            raise InvalidRequest(f"is over {limits.NAME_CHARACTERS} characters", field=field)
    return Query(
        limit=min(search.limit, limits.LARGEST_PAGE_ITEMS),
        owner=owner and owner.replace("\0", " "),
        words=text_search.words_of(search.q or ""),
        session_id=search.session_id or None,
        since=moment(search.since, "since"),
        until=moment(search.until, "until"),
        after=_position(cursor) if cursor else None,
    )


def moment(text: str | None, field: str) -> int | None:
    """Parse an age, a date or a time, which is UTC unless it says. Raises `InvalidRequest`."""
    if not text or not (text := text.strip()):
        return None
    with suppress(ValueError, OverflowError):
        return clock.after(-units.parse_duration(text))
    with suppress(ValueError, OverflowError):
        # A query's unescaped plus arrives as a space.
        given = datetime.fromisoformat(re.sub(r"(:[0-9.]+) ([0-9]{2}:?[0-9]{2})$", r"\1+\2", text))
        return clock.from_datetime(given if given.tzinfo else given.replace(tzinfo=UTC))
    reason = f"{quoted(text)} is neither a time such as 2027-01-31T09:00Z, nor an age such as 7d"
    raise InvalidRequest(reason, field=field)


def cursor_at(position: Position | None) -> str:
    return f"{position.created_at}.{position.id}" if position else ""


def _position(cursor: str) -> Position:
    if not (found := _POSITION.fullmatch(cursor)):
        raise InvalidRequest("is not a nextCursor of this list", field="cursor")
    return Position(int(found[1]), found[2])
