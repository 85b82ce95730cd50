"""Searching for words, in any order, case and script. A word may be a part of a longer one."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, column, func, select, table

from picledger.storage.ledger import Transaction
from picledger.storage.schema import shows

# In SQLite, triggers keep an index of the trigrams in `shows.search_text`. A key is a show's time,
# shifted by `_KEY_BITS`, and a counter.
_KEYS = table("search_keys", column("key"), column("show_id"))
_INDEX = table("search_index", column("rowid"), column("search_index"))
_KEY_BITS = 20
_LAST_MOMENT = 2**42
_WORDS_USED = 8
_TRIGRAMS_USED = 12
# Reading fewer rows than this is quicker than using the index.
_FEW_ROWS = 5_000


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\0", " ").split())


def search_text(texts: Iterable[str | None]) -> str:
    """Return the text by which a search finds a row. No word can match across two of `texts`."""
    return "\n".join(fold(text) for text in texts if text)


def with_session(searched: str, session_id: str | None, client: str | None) -> str:
    """Add a session's names to a row's `search_text`. They do not count toward a quota."""
    return f"{searched}\n{search_text([session_id, client])}"


def words_of(query: str) -> tuple[str, ...]:
    """Split a query at white space alone. The longest word, which rules out most, comes first."""
    return tuple(sorted(dict.fromkeys(fold(query).split()), key=len, reverse=True))


def contains(searched: ColumnElement[str], words: Sequence[str]) -> ColumnElement[bool]:
    return and_(*(searched.contains(word, autoescape=True) for word in words))


def narrow_shows(
    tx: Transaction, query: Select[Any], words: Sequence[str], until: int | None, count: int
) -> Select[Any] | None:
    """Return a query for some ids that include the newest `count` matches of `words` in `query`.

    Return None if the index would not help. `query` must select from `shows`, and match none that
    is newer than `until`.
    """
    trigrams = " ".join(
        '"{}"'.format(word[at : at + 3].replace('"', '""'))
        for word in words[:_WORDS_USED]
        for at in range(0, len(word) - 2, max(1, len(word) // _TRIGRAMS_USED))
    )
    if tx.dialect.name != "sqlite" or not trigrams:
        return None
    if (
        tx.scalar(select(func.count()).select_from(query.limit(_FEW_ROWS).subquery())) or 0
    ) < _FEW_ROWS:
        return None
    end = (max(0, min(_LAST_MOMENT, _LAST_MOMENT if until is None else until)) + 1) << _KEY_BITS
    is_wanted = query.where(
        shows.c.id == _KEYS.c.show_id, contains(shows.c.search_text, words)
    ).exists()
    matches = (
        select(_KEYS.c.show_id)
        .where(_INDEX.c.search_index.op("MATCH")(trigrams), _INDEX.c.rowid < end)
        .where(_KEYS.c.key == _INDEX.c.rowid + 0, is_wanted)
    )
    newest_first = matches.with_only_columns(_KEYS.c.key).order_by(_INDEX.c.rowid.desc())
    last = tx.scalar(newest_first.offset(count - 1).limit(1)) or 0
    # Shows of one millisecond are in another order here, so all of the last one's are included.
    return matches.where(_INDEX.c.rowid >= last >> _KEY_BITS << _KEY_BITS)
