"""Making room for a request that did not fit, by removing what has expired."""

from picledger.admin import pruning
from picledger.admin.jobs import Jobs
from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.storage.admin import prune
from picledger.storage.admin.prune import Filters
from picledger.storage.errors import OverShare, QuotaExceeded, StorageFull
from picledger.storage.ledger import batches
from picledger.storage.store import Store
from picledger.storage.tables import expiry, quotas, usage


class Room:
    """Starts a sweep for a request that did not fit, since expired rows count until they go."""

    def __init__(self, store: Store, jobs: Jobs, background: BackgroundTasks) -> None:
        self._store, self._ledger, self._jobs = store, store.ledger, jobs
        self._running = SingleFlight[bool](background)

    async def make(self, owner: str, refusal: StorageFull) -> bool:
        """Return whether the owner's request is now worth another try."""
        whose = owner if isinstance(refusal, OverShare) else None
        has_freed = await self._running.run(whose, lambda: self._free(whose))
        if isinstance(refusal, QuotaExceeded):
            account = await self._ledger.read(quotas.read, owner)
            return account.bytes + refusal.needed <= refusal.quota
        return has_freed

    async def _free(self, owner: str | None) -> bool:
        """Remove what has expired, and return whether that may help this owner, or anybody."""
        if owner and not await self._ledger.read(expiry.any_for, owner):
            return False
        before = None if owner else await self._ledger.read(usage.counted_bytes)
        await self._jobs.run(None, pruning.remove_expired, self._store, self._jobs.until_stopped)
        await self._jobs.run(owner, self._remove_unanswered_picks, owner)
        return before is None or await self._ledger.read(usage.counted_bytes) < before

    def _remove_unanswered_picks(self, owner: str | None) -> None:
        """Remove unanswered picks, which a sweep keeps for 30 days only for their status."""
        for ids in batches(self._ledger.read_sync(expiry.unanswered_picks, owner)):
            plan = prune.plan(self._store, Filters(ids=ids))
            prune.execute(self._store, plan, self._jobs.until_stopped)
