"""Image-once's bookkeeping: counters, renewals and row bounds. No model request waits for it."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.concurrency.writes import WriteBuffer
from picledger.once.fail_open import fail_open
from picledger.once.verdicts import Verdict
from picledger.storage.ledger import Ledger, Transaction, batches
from picledger.storage.tables import occurrences, once, row_bounds

_DELAY_SECONDS = 0.1
# Checking a user's bounds reads all their rows, so it is done only after this many new ones.
_ROWS_BETWEEN_CHECKS = 10_000

_Totals = tuple[int, int]
"""A number of images, and their bytes."""


class ImageCount(NamedTuple):
    """Images of one request that got the same verdict."""

    verdict: Verdict
    images: int
    bytes: int


class Usage:
    """Buffers counts and renewals, and drops a user's oldest rows when they have too many."""

    def __init__(self, ledger: Ledger, background: BackgroundTasks, ttl: timedelta) -> None:
        self._ledger, self._ttl = ledger, ttl
        self.counts = WriteBuffer(ledger, _record_counts, _sum, _DELAY_SECONDS)
        self.renewals = WriteBuffer(ledger, self._record_renewals, max, _DELAY_SECONDS)
        self._trimming = SingleFlight[None](background)
        # The count starts at random, or a server that is often restarted would never check.
        self._new_rows = defaultdict[str, int](lambda: random.randrange(_ROWS_BETWEEN_CHECKS))

    def count(self, owner: str, provider: str, counts: Iterable[ImageCount]) -> None:
        for verdict, images, size in counts:
            self.counts.add((owner, provider, verdict), (images, size))

    def expect_rows(self, owner: str, rows: int) -> asyncio.Task[None] | None:
        """Note that a user causes more rows, and return the check of their bounds if one is due."""
        self._new_rows[owner] += rows
        if self._new_rows[owner] < _ROWS_BETWEEN_CHECKS:
            return None
        return self._trimming.join(owner, partial(self._trim, owner))

    async def make_room(self, owner: str, rows: int) -> None:
        """Await this before writing many rows, so that no user can outrun the checks."""
        if trimming := self.expect_rows(owner, rows):
            await asyncio.shield(trimming)

    async def _trim(self, owner: str) -> None:
        with fail_open("a user's oldest rows were not dropped"):
            for table in row_bounds.BOUNDS:
                for ids in batches(await self._ledger.read(row_bounds.excess, table, owner)):
                    await self._ledger.write(row_bounds.drop, table, ids)
        self._new_rows[owner] = 0

    def renew(self, last_used: Mapping[str, int]) -> None:
        """Restart the lifetime of the rows with these ids, unless they were used a moment ago."""
        for occurrence_id in occurrences.due_for_renewal(last_used, self._ttl):
            self.renewals.add(occurrence_id, True)

    def _record_renewals(self, tx: Transaction, ids: Mapping[str, bool]) -> None:
        occurrences.renew(tx, ids, self._ttl)


def _sum(one: _Totals, other: _Totals) -> _Totals:
    return one[0] + other[0], one[1] + other[1]


def _record_counts(tx: Transaction, counts: Mapping[tuple[str, str, Verdict], _Totals]) -> None:
    by_owner = defaultdict(list)
    for (owner, provider, verdict), totals in counts.items():
        by_owner[owner].append(once.Count(provider, verdict.value, *totals))
    for owner, own in sorted(by_owner.items()):
        once.add_counts(tx, owner, own)
