"""The server's periodic sweep, which removes what has expired and applies `prune_older_than`."""

import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from picledger.admin import pruning
from picledger.admin.jobs import Jobs, on_one_replica
from picledger.caller import Caller, Identity
from picledger.config import config_file, units
from picledger.config.settings import Settings, given_variables
from picledger.errors import Failure
from picledger.links import Links
from picledger.storage import clock
from picledger.storage.admin import prune
from picledger.storage.admin.prune import Counts
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle.leases import LeaseTaken
from picledger.storage.store import Store
from picledger.storage.tables import standing_jobs

log = logging.getLogger("picledger")

_SETTING = "prune_older_than"


class Sweeper:
    """Runs sweeps, and holds `prune_older_than` back while the setting or clock is in doubt."""

    def __init__(
        self, settings: Settings, store: Store, jobs: Jobs, flush: Callable[[], Awaitable[None]]
    ) -> None:
        """`flush` writes the views that the server has buffered."""
        self._settings, self._store, self._jobs, self._flush = settings, store, jobs, flush
        # No user's name has brackets. As it is no admin, only its latest audit entries are kept.
        self._caller = Caller(Identity("(sweep)", is_admin=False), Links(""), socket.gethostname())
        self._saved_at_start = self._read_saved()
        if age := settings.prune_older_than:
            log.info("each sweep removes what was unused for %s", units.spell_age(age))

    async def sweep(self) -> None:
        await self._jobs.run_own(
            lambda: pruning.remove_expired(self._store, self._jobs.until_stopped)
        )
        ledger = self._store.ledger
        if age := self._settings.prune_older_than:
            await self._flush()
            await self._jobs.run_own(lambda: self._apply_retention(age))
        elif await ledger.read(standing_jobs.retention_at):  # so it starts at once if set again
            await ledger.write(standing_jobs.set_retention_at, None)

    def _apply_retention(self, age: timedelta) -> None:
        if self._read_saved() != self._saved_at_start:  # the admin may be undoing a mistake
            log.warning("%s has changed, and is not applied until the server restarts", _SETTING)
            return
        ledger = self._store.ledger
        ledger.update_disk_reserve()  # on a full disk, this frees the room to write in
        with suppress(LeaseTaken), on_one_replica(self._settings, ledger, "pruning"):
            if as_of := ledger.write_sync(self._advance_clock, age):
                self._remove_old(age, as_of)

    def _advance_clock(self, tx: Transaction, age: timedelta) -> int | None:
        """Return the moment from which ages count in this sweep, or None if it has to wait.

        After a long gap between sweeps, either the clock is wrong or no server ran, and then nobody
        could view anything. So ages count from before the gap, and later sweeps wait as long again,
        but at most for `age`, by when all that is from before the gap is really that old.
        """
        now = clock.now()
        last = standing_jobs.retention_at(tx) or now
        if now < last <= clock.after(age):  # one that is further ahead was set by a wrong clock
            return None
        gap = timedelta(milliseconds=now - last)
        if gap <= self._settings.sweep_interval + max(timedelta(days=1), age / 10):
            standing_jobs.set_retention_at(tx, now)
            return now
        standing_jobs.set_retention_at(tx, until := clock.after(min(gap, age)))
        log.warning(
            "the clock has moved on by %s since the last sweep and may be wrong, so %s waits until "
            "%s; `picledger prune --older-than` does not",
            units.count(gap.days, "day"),
            _SETTING,
            f"{clock.as_datetime(until):%Y-%m-%d %H:%M} UTC",
        )
        return last

    def _remove_old(self, age: timedelta, as_of: int) -> None:
        plan = prune.plan(self._store, pruning.standing_filter(age, as_of))
        if not any(step.ids for step in plan.steps):
            return
        filters = f"olderThanSeconds={age.total_seconds()}"
        counts = pruning.record_and_execute(
            self._caller, self._store, plan, filters, self._jobs.until_stopped
        )
        if counts != Counts():
            log.info("%s removed %s", _SETTING, pruning.describe(counts))

    def _read_saved(self) -> object:
        """Return the value in `config.toml`, or None where it is of no account or unreadable."""
        if not self._settings.prune_older_than or _SETTING in given_variables():
            return None
        try:
            return config_file.read(self._settings.home).get(_SETTING)
        except Failure:
            return None
