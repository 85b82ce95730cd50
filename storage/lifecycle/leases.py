"""Leases, which end by themselves if their process is killed.

While a plain one is active, rows may be deleted but no file is unlinked. One for a `sole_job` only
keeps other servers from doing that job.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, insert, select, update

from picledger.storage import clock
from picledger.storage.errors import StoreError
from picledger.storage.ledger import Ledger, Transaction, lock_topic
from picledger.storage.schema import leases

# This is also how long a process that was killed goes on delaying a prune.
_TERM = timedelta(seconds=30)
_RENEW_SECONDS = 5
# A lease that ends further ahead than this was taken before the clock was set back.
_IMPOSSIBLE_TERM = timedelta(hours=1)


class LeaseTaken(StoreError):
    """Another process holds the lease for this job."""


def any_active(tx: Transaction) -> bool:
    """Return whether a lease forbids unlinking files."""
    active = select(leases.c.id).where(leases.c.expires_at > clock.now())
    return tx.scalar(active.where(~leases.c.id.contains(":"))) is not None


def probe_write(tx: Transaction) -> None:
    """Make a transaction write to the disk, and change nothing."""
    tx.execute(insert(leases), {"id": (lease_id := secrets.token_hex(16)), "expires_at": 0})
    tx.execute(delete(leases).where(leases.c.id == lease_id))


@contextmanager
def held(ledger: Ledger, sole_job: str = "") -> Iterator[Callable[[Transaction], None]]:
    """Hold a lease through the block. Raises `LeaseTaken` if another holds one for `sole_job`.

    Yields a function to call before relying on it, which raises `StoreError` if it ever expired.
    """
    prefix = sole_job and f"{sole_job}:"
    lease_id = prefix + secrets.token_hex(16)
    ours = leases.c.id == lease_id
    done = threading.Event()

    def take(tx: Transaction) -> None:
        lock_topic(tx, "lease")
        is_running = leases.c.expires_at.between(clock.now() + 1, clock.after(_IMPOSSIBLE_TERM))
        tx.execute(delete(leases).where(~is_running))
        if sole_job and tx.scalar(select(leases.c.id).where(leases.c.id.startswith(prefix))):
            raise LeaseTaken(f"another server is doing the {sole_job}")
        tx.execute(insert(leases), {"id": lease_id, "expires_at": clock.after(_TERM)})

    def renew(tx: Transaction) -> None:
        running = update(leases).where(ours, leases.c.expires_at > clock.now())
        if not tx.execute(running.values(expires_at=clock.after(_TERM))).rowcount:
            raise StoreError(
                "the lease that protects the files from pruning has expired; try again"
            )

    def keep_renewing() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(StoreError):
                ledger.write_sync(renew)

    ledger.write_sync(take)
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield renew
    finally:
        done.set()
        renewer.join()
        with suppress(StoreError):  # then it expires by itself
            ledger.write_sync(lambda tx: tx.execute(delete(leases).where(ours)))
