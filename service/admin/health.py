"""Whether a server is fit to serve: its store works, and its replicas share its token."""

import asyncio
import hmac
import logging
import socket

from picledger.concurrency.tasks import BackgroundTasks, SingleFlight
from picledger.concurrency.writes import wait_unless_blocked
from picledger.config import tokens
from picledger.config.settings import ENV_PREFIX, Settings
from picledger.errors import Failure
from picledger.storage.errors import StoreError, StoreUnavailable
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle import leases
from picledger.storage.store import Store
from picledger.storage.tables import identity
from picledger.storage.tables.identity import TokenRecord

log = logging.getLogger("picledger")

_CHECK_SECONDS = 8


class StoreHealth:
    """Checks that the store can be read and written. Anyone may ask, so callers share a check."""

    def __init__(self, store: Store, background: BackgroundTasks) -> None:
        self._store = store
        self._checks = SingleFlight[None](background)
        self._part_under_test = ""
        self._last_failure: str | None = None

    async def check(self) -> None:
        """Raise `StoreUnavailable` unless the store works. Waiting for a lock is no failure yet."""
        ledger, checking = self._store.ledger, self._checks.join(None, self._check)
        await wait_unless_blocked(ledger, checking, _CHECK_SECONDS)
        if checking.done():
            checking.result()
        elif not ledger.is_write_blocked:
            raise StoreUnavailable(f"{self._part_under_test} gave no answer in {_CHECK_SECONDS} s")
        if self._last_failure:
            raise StoreUnavailable(self._last_failure)

    async def _check(self) -> None:
        store, ledger = self._store, self._store.ledger
        try:
            self._part_under_test = f"the ledger {ledger.name}"
            own = await ledger.run_in_reader(store.check_ledger)
            self._part_under_test = f"the image storage {store.files.name}"
            await asyncio.to_thread(store.check_files, own)
            await asyncio.to_thread(store.files.check_writable)
            self._part_under_test = f"the ledger {ledger.name}"
            await ledger.write(leases.probe_write)
            self._last_failure = None
        except StoreError as error:
            self._last_failure = str(error)


def require_shared_token(store: Store, settings: Settings) -> None:
    """Refuse to start with this home's own token if another home's server used a different one.

    A token that an admin configured gets only a warning, since that is how one is changed.
    """
    token, here = tokens.load(settings), f"{socket.gethostname()}:{settings.home}"

    def check(tx: Transaction) -> None:
        digest = hmac.digest(identity.read(tx).secret.encode(), token.encode(), "sha256").hex()
        last = identity.swap_token_record(tx, TokenRecord(here, digest))
        if last is None or last.digest == digest or last.home == here:
            return
        mismatch = (
            f"the server at {last.home} uses this ledger with another token; "
            f"set {ENV_PREFIX}TOKEN to the same value on every replica"
        )
        if not settings.token:
            raise Failure(mismatch)
        log.warning("%s", mismatch)

    store.ledger.write_sync(check)
