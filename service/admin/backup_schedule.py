"""The backups that a server makes of itself, by `backup_dir`, `backup_interval` and `backup_keep`.

Whether one is due is read from the ledger and the wall clock. So restarts, sleep and further
replicas neither put a backup off nor add one.
"""

import logging
import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from picledger.admin import backups
from picledger.admin.jobs import Jobs, on_one_replica
from picledger.concurrency.tasks import repeat
from picledger.config.settings import Settings
from picledger.errors import Failure, Unavailable
from picledger.storage import clock
from picledger.storage.admin.rotation import BackupSeries
from picledger.storage.errors import StoreError
from picledger.storage.lifecycle import leases
from picledger.storage.store import Store
from picledger.storage.tables import identity, standing_jobs

log = logging.getLogger("picledger")

_CHECK_SECONDS = 30
# A failed backup is tried again after 10 minutes, or after 10 times as long as it took, so that one
# damaged image does not keep the disks of a large store busy.
_RETRY_SECONDS, _RETRY_FACTOR = 600, 10


class BackupSchedule:
    """Decides when this server backs up, and records how that went."""

    def __init__(self, settings: Settings, store: Store, jobs: Jobs) -> None:
        self._settings, self._store, self._ledger, self._jobs = settings, store, store.ledger, jobs
        self._seconds = settings.backup_interval.total_seconds()
        self._next_try = 0.0

    async def run(self) -> None:
        """Back up whenever it is due, until this is cancelled."""
        if not (folder := self._settings.backup_dir):
            with suppress(StoreError):  # turning backups off ends their failure
                if await self._ledger.read(standing_jobs.backup_failure):
                    await self._ledger.write(standing_jobs.forget_backup_failure)
            return

        async def back_up() -> None:
            if time.monotonic() >= self._next_try:
                await self._jobs.run_own(lambda: self.back_up_if_due(folder))

        await repeat(back_up, min(_CHECK_SECONDS, self._seconds / 4))

    def back_up_if_due(self, folder: Path) -> None:
        """Make a backup if one is due and no other replica is at it, and record any failure."""
        if not (self._is_due(folder) or self._ledger.read_sync(standing_jobs.backup_failure)):
            return
        began = time.monotonic()
        try:
            with on_one_replica(self._settings, self._ledger, "backup"):
                self._back_up_and_rotate(folder)
        except (leases.LeaseTaken, Unavailable):  # the latter says that this server is stopping
            return
        except Exception as error:
            pause = max(_RETRY_SECONDS, _RETRY_FACTOR * (time.monotonic() - began))
            self._next_try = time.monotonic() + min(pause, self._seconds)
            is_expected = isinstance(error, Failure | StoreError)
            log.error("the backup failed: %s", error, exc_info=not is_expected)
            reason = str(error) if is_expected else f"{type(error).__name__}; see the server's log"
            self._ledger.write_sync(standing_jobs.record_backup_failure, reason)

    def _is_due(self, folder: Path) -> bool:
        if (last := self._ledger.read_sync(standing_jobs.last_backup)) is None:
            return True
        # Replicas may each reach the folder by another path.
        has_moved = not self._settings.database_url and last.folder.parent != folder
        age = timedelta(milliseconds=abs(clock.now() - last.at))  # the clock may have gone back
        return has_moved or age >= self._settings.backup_interval

    def _back_up_and_rotate(self, folder: Path) -> None:
        settings, store = self._settings, self._store
        store.check()
        backups.require_no_overlap(settings, folder)
        self._require_mounted(folder)
        # A restored store has a new id. A home that was copied has only its path to tell it apart.
        place = "" if settings.database_url else settings.home.resolve()
        series = BackupSeries(store, folder, f"{self._ledger.read_sync(identity.read).id}{place}")
        extras = backups.home_files(settings)
        if self._is_due(folder):  # not if another replica was quicker, or only rotating failed
            made = series.add(extras, self._jobs.until_stopped)
            self._ledger.write_sync(standing_jobs.record_backup, made, _mount_point(made))
            log.info("backed up to %s", made)
        series.rotate(settings.backup_keep, extras)
        self._ledger.write_sync(standing_jobs.forget_backup_failure)

    def _require_mounted(self, folder: Path) -> None:
        """Refuse to back up while the last backup's disk is unmounted, which would fill another."""
        last = self._ledger.read_sync(standing_jobs.last_backup)
        if last is None or last.folder.parent != folder:
            return
        if not (os.path.lexists(last.folder) or os.path.ismount(last.mount_point)):
            raise Failure(
                f"the disk for {folder} is no longer mounted at {last.mount_point}; "
                "mount it, or choose another backup_dir"
            )


def _mount_point(folder: Path) -> Path:
    parents = folder.resolve().parents
    return next(filter(os.path.ismount, parents), parents[-1])
