"""The server's periodic sweep, which removes what has expired and applies `prune_older_than`."""

import logging
import socket
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

from picledger.admin import pruning
from picledger.admin.jobs import Jobs
from picledger.caller import Caller, Identity
from picledger.config import config_file, units
from picledger.config.settings import Settings, given_variables
from picledger.errors import Failure
from picledger.links import Links
from picledger.storage.admin import prune
from picledger.storage.admin.prune import Counts
from picledger.storage.store import Store

log = logging.getLogger("picledger")

_SETTING = "prune_older_than"
# After the clock has jumped ahead by a day, a time service gets an hour to put it right.
_JUMP_SECONDS, _PAUSE_SECONDS = 86_400, 3_600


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
        self._clock_offset, self._paused_until = time.time() - time.monotonic(), 0.0
        if age := settings.prune_older_than:
            log.info("each sweep removes what was unused for %s", units.spell_age(age))

    async def sweep(self) -> None:
        await self._jobs.run_own(
            lambda: pruning.remove_expired(self._store, self._jobs.until_stopped)
        )
        if (age := self._settings.prune_older_than) and self._is_clock_steady():
            await self._flush()
            await self._jobs.run_own(lambda: self._remove_old(age))

    def _remove_old(self, age: timedelta) -> None:
        if self._read_saved() != self._saved_at_start:  # the admin may be undoing a mistake
            log.warning("%s has changed, and is not applied until the server restarts", _SETTING)
            return
        plan = prune.plan(self._store, pruning.standing_filter(age))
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

    def _is_clock_steady(self) -> bool:
        """Return False for a while after the wall clock has outrun the monotonic one."""
        before, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if self._clock_offset - before > _JUMP_SECONDS:
            log.warning("the clock has jumped ahead, so %s waits for an hour", _SETTING)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        return time.monotonic() >= self._paused_until
