"""The cache and the batching that make `Ledger.fetch_one` quick, yet never stale."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from typing import Any

LookupKey = tuple[str | int, ...]
LookupRow = Sequence[Any]

_MOST_CACHED_ROWS = 4096
# This counts the bytes or characters of all of a row's columns together.
_LARGEST_CACHED_ROW = 4096
# A query that takes longer may have stalled, so the next batch stops waiting for it.
_PATIENCE_SECONDS = 0.1


class RowCache:
    """Holds the rows that were read since the database reported one version of its data."""

    def __init__(self, version: object = None) -> None:
        self._version = version
        self.rows: dict[Hashable, LookupRow] = {}

    def at(self, version: object) -> "RowCache":
        """Return this cache, or an empty one if the data has changed or this one is full."""
        is_usable = version == self._version and len(self.rows) < _MOST_CACHED_ROWS
        return self if is_usable else RowCache(version)

    def add(self, key: Hashable, row: LookupRow) -> None:
        if sum(len(v) for v in row if isinstance(v, str | bytes)) <= _LARGEST_CACHED_ROW:
            self.rows[key] = row


class LookupBatcher:
    """Collects the lookups that arrive while a query runs, and answers them with the next query.

    A lookup never joins a query that has started, so it sees everything that any process
    committed before it arrived.
    """

    def __init__(
        self, fetch: Callable[[set[LookupKey]], Awaitable[Mapping[LookupKey, LookupRow]]]
    ) -> None:
        self._fetch = fetch
        self._waiting: list[tuple[LookupKey, asyncio.Future[LookupRow | None]]] = []
        self._latest: asyncio.Task[None] | None = None

    async def look_up(self, key: LookupKey) -> LookupRow | None:
        """Return the row for `key`, or None if there is none."""
        if not self._waiting:
            self._latest = asyncio.create_task(self._answer_after(self._latest))
        answer: asyncio.Future[LookupRow | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, answer))
        return await answer

    async def _answer_after(self, previous: asyncio.Task[None] | None) -> None:
        try:
            if previous and not previous.done():
                await asyncio.wait([previous], timeout=_PATIENCE_SECONDS)
        finally:
            batch, self._waiting = self._waiting, []
        try:
            rows = await self._fetch({key for key, _ in batch})
            for key, answer in batch:
                if not answer.cancelled():
                    answer.set_result(rows.get(key))
        except Exception as error:
            for _, answer in batch:
                if not answer.cancelled():
                    answer.set_exception(error)
