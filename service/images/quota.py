"""Refusing a request as soon as it is certain that its images will not fit the user's quota.

The transaction that stores them has the last word. This only spares the rest of the work.
"""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Self

from picledger import limits
from picledger.concurrency.spool import Spool
from picledger.errors import Problem
from picledger.images.normaliser import NormalisedFile, Normaliser, Received
from picledger.storage.errors import QuotaExceeded
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import expiry, holdings, quotas
from picledger.storage.tables.holdings import Claim
from picledger.storage.tables.images import Image

# A smaller form costs so little to receive that it is checked only once it is whole.
_UNCHECKED_FORM_BYTES = 8 * limits.MIB


class QuotaTally:
    """Adds up the images of one request, as they would be stored."""

    def __init__(self, ledger: Ledger, user: str) -> None:
        self._ledger, self._user = ledger, user
        self._sizes: dict[str, int] = {}

    @classmethod
    async def for_claim(cls, ledger: Ledger, claim: Claim | None) -> Self | None:
        """Return a new tally, or None if no quota can refuse this claim."""
        if claim is None or claim.quota_share is None:
            return None
        account = await ledger.read(quotas.read, claim.owner)
        return None if account.quota is None else cls(ledger, claim.owner)

    async def count(self, image: Image) -> None:
        """Raise `QuotaExceeded` if this image and the earlier ones cannot all be stored."""
        self._sizes[image.id] = image.bytes
        await self._ledger.read(_require_room, self._user, dict(self._sizes))


class FormQuotaCheck:
    """Checks the files of a form while it arrives, once their own sizes are past the quota.

    A file's size alone proves nothing: the user may hold its image, or normalising may shrink it.
    So the file is normalised, and the result is kept in `normalised` for the request to store.
    Drawings are not counted: one may take long, and a form may name a PDF's page after its file.
    """

    def __init__(
        self, ledger: Ledger, normaliser: Normaliser, user: str, spools: ExitStack
    ) -> None:
        self._ledger, self._normaliser, self._user, self._spools = ledger, normaliser, user, spools
        self.normalised: dict[Spool, NormalisedFile] = {}
        self._tally = QuotaTally(ledger, user)
        self._unmeasured: list[Spool] = []
        self._received = 0

    async def add(self, file: Spool) -> None:
        """Take a file that has arrived whole. Raises `QuotaExceeded`."""
        self._unmeasured.append(file)
        self._received += file.size
        if self._received <= _UNCHECKED_FORM_BYTES:
            return
        account = await self._ledger.read(quotas.read, self._user)
        while self._unmeasured and _is_past(account, self._received):
            file = self._unmeasured.pop(0)
            with suppress(Problem):  # the request itself reports that, with the field's name
                self.normalised[file] = await self._normaliser.normalise(
                    Received(file), self._user, self._spools, raster_only=True
                )
                await self._tally.count(self.normalised[file].image)


def _is_past(account: quotas.Account, more_bytes: int) -> bool:
    return account.quota is not None and account.bytes + more_bytes > account.quota


def _require_room(tx: Transaction, user: str, sizes: Mapping[str, int]) -> None:
    """Raise `QuotaExceeded` if these would not fit even after all that has expired is removed."""
    account = quotas.read(tx, user)
    if _is_past(account, sum(sizes.values())):
        held = holdings.find_held(tx, user, list(sizes))
        needed = sum(size for image_id, size in sizes.items() if image_id not in held)
        if needed > 0 and _is_past(account, needed - expiry.counted_bytes(tx, user)):
            raise QuotaExceeded(held=account.bytes, needed=needed, quota=account.quota or 0)
