"""Leases: while one runs, rows may go but no file is unlinked."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, insert, select, update

from storage import clock
from storage.errors import StoreError
from storage.ledger import Ledger, Transaction
from storage.schema import leases

# Also how long a holder that was killed goes on delaying a prune.
_TERM = timedelta(seconds=30)
_RENEW_SECONDS = 5


def any_active(tx: Transaction) -> bool:
    return tx.scalar(select(leases.c.id).where(leases.c.expires_at > clock.now())) is not None


@contextmanager
def held(ledger: Ledger) -> Iterator[Callable[[Transaction], None]]:
    """Hold a lease through the block.

    Yields a function to call before relying on it, which raises `StoreError` if it ever lapsed.
    """
    lease_id = secrets.token_hex(16)
    ours = leases.c.id == lease_id
    done = threading.Event()

    def take(tx: Transaction) -> None:
        tx.execute(delete(leases).where(leases.c.expires_at <= clock.now()))
        tx.execute(insert(leases), {"id": lease_id, "expires_at": clock.after(_TERM)})

    def renew(tx: Transaction) -> None:
        running = update(leases).where(ours, leases.c.expires_at > clock.now())
        if not tx.execute(running.values(expires_at=clock.after(_TERM))).rowcount:
            raise StoreError("the lease that holds pruning off has lapsed; run the command again")

    def keep_renewing() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(StoreError):
                ledger.write(renew)

    ledger.write(take)
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield renew
    finally:
        done.set()
        renewer.join()
        with suppress(StoreError):  # then it runs out by itself
            ledger.write(lambda tx: tx.execute(delete(leases).where(ours)))
