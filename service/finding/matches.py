"""Saying why a search found something: which of its texts hold the words."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence

from picledger.picks.records import read_questions
from picledger.schemas.finding import Match, MatchField
from picledger.storage.tables.picks import Pick
from picledger.storage.tables.search import fold
from picledger.storage.tables.shows import Show, ShowImage

_Texts = Iterable[tuple[MatchField, str | None]]

# A text that is longer than this is quoted only around the word.
_QUOTED_CHARACTERS = 80
_CHARACTERS_BEFORE = 16


def in_show(words: Sequence[str], show: Show, only: ShowImage | None = None) -> list[Match]:
    """Return where the words occur in a show. With `only`, its other images do not count."""

    def texts() -> _Texts:
        for one in [only] if only else show.images.values():
            yield "caption", one.caption
            yield "name", one.name
        yield "note", show.note
        yield from _session_of(show)

    return _find(words, texts())


def in_pick(words: Sequence[str], pick: Pick) -> list[Match]:
    def texts() -> _Texts:
        for asked in read_questions(pick.questions):
            yield "question", asked.question
            yield "question", asked.header
            for option in asked.options:
                yield "option", option.label
                yield "name", option.name
        yield from _session_of(pick)

    return _find(words, texts())


def _session_of(row: Show | Pick) -> Iterator[tuple[MatchField, str | None]]:
    yield "session", row.session_id
    yield "client", row.client


def _find(words: Sequence[str], texts: _Texts) -> list[Match]:
    """Quote the first text that holds each word. The list is empty unless all of them are found."""
    matches: list[Match] = []
    missing = [*words]
    for field, text in texts if words else ():
        folded = fold(text or "")
        while text and (word := next((one for one in missing if one in folded), None)):
            matches.append(Match(field, quote := _quote(text, folded.index(word))))
            missing = [one for one in missing if one != word and one not in fold(quote)]
    return [] if missing else matches


def _quote(text: str, folded_at: int) -> str:
    """Return the part of a text around a place in its folded form, whose length may differ."""
    if len(text) <= _QUOTED_CHARACTERS:
        return text
    at = bisect(range(len(text)), folded_at, key=lambda index: len(fold(text[: index + 1])))
    start = max(0, at - _CHARACTERS_BEFORE)
    end = start + _QUOTED_CHARACTERS
    return f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
