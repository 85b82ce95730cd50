"""The notes in conversations that a provider has stored, as with `previous_response_id`.

The client does not send those images again, so only these rows say which of them are in use. They
are kept in the table of edits. Each response has a row that points to another, which lists its
images and which responses with the same images share.

Most clients let the provider store every response, and never continue one. So one more row marks
each user and model for which a client does, and only there are images kept for longer in advance.
"""

import asyncio
from collections.abc import Callable, Sequence
from datetime import timedelta

import msgspec

from picledger.concurrency.tasks import BackgroundTasks
from picledger.concurrency.writes import wait_unless_blocked
from picledger.once.fail_open import fail_open
from picledger.once.usage import Usage
from picledger.proxy.ledger import identity
from picledger.proxy.ledger.identity import Recipient
from picledger.proxy.ledger.keeping import ImageKeeper, KeptImage
from picledger.proxy.upstreams import LEDGER_SECONDS
from picledger.schemas import documents
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import edits
from picledger.storage.tables import identity as store_identity
from picledger.storage.tables.edits import StoredEdit

# The name of the row that marks a recipient whose client continues stored responses.
_CONTINUES = ""


class HeldNotes:
    """Records the images that a stored response has notes for, and renews them when it goes on."""

    def __init__(
        self,
        ledger: Ledger,
        keeper: ImageKeeper,
        usage: Usage,
        background: BackgroundTasks,
        occurrence_ttl: timedelta,
    ) -> None:
        self._ledger, self._keeper, self._usage = ledger, keeper, usage
        self._background, self._ttl = background, occurrence_ttl

    async def renew(self, recipient: Recipient, response_id: str) -> list[KeptImage]:
        """Renew and return the images of the response that a request continues.

        This client will never send them again, so they now last as long as their receipts.
        """

        def find(tx: Transaction) -> tuple[StoredEdit | None, dict[str, str]]:
            mark = _find(tx, _row_id(tx, recipient, _CONTINUES))
            pointer = _find(tx, _row_id(tx, recipient, response_id))
            row = pointer and _find(tx, msgspec.json.decode(pointer.edit, type=str))
            return mark, msgspec.json.decode(row.edit, type=dict[str, str]) if row else {}

        def write_mark(tx: Transaction) -> None:
            row_id = _row_id(tx, recipient, _CONTINUES)
            edits.record(tx, recipient.owner, [StoredEdit(row_id, row_id, "true", None)], self._ttl)

        with fail_open("the images of a stored conversation were not renewed"):
            async with asyncio.timeout(LEDGER_SECONDS):
                mark, images = await self._ledger.read(find)
            if mark:
                self._usage.renew({mark.id: mark.used_at})
            else:
                self._background.start(self._write(recipient, 1, write_mark))
            self._usage.renew(dict.fromkeys(images, 0))
            return self._keeper.renew(
                KeptImage(*ids, self._ttl, until=0, is_left_out=True) for ids in images.items()
            )
        return []

    async def record(
        self, recipient: Recipient, response_id: str, kept: Sequence[KeptImage]
    ) -> None:
        """Record a response's images, and wait for that unless the ledger is blocked or slow."""
        images = documents.dump({one.row_id: one.image_id for one in kept}).decode()

        def write(tx: Transaction) -> bool:
            may_continue = bool(_find(tx, _row_id(tx, recipient, _CONTINUES)))
            own_id, set_id = (_row_id(tx, recipient, name) for name in (response_id, images))
            texts = {own_id: documents.dump(set_id).decode(), set_id: images}
            rows = [StoredEdit(row_id, row_id, text, None) for row_id, text in texts.items()]
            ttl = self._ttl if may_continue else max(one.lifetime for one in kept)
            edits.record(tx, recipient.owner, rows, ttl)
            return may_continue

        async def write_and_prolong() -> None:
            if await self._write(recipient, 2, write):
                self._keeper.renew(self._keeper.prolong_left_out(kept))

        writing = self._background.start(write_and_prolong())
        await wait_unless_blocked(self._ledger, writing, LEDGER_SECONDS)

    async def _write(
        self, recipient: Recipient, rows: int, write: Callable[[Transaction], bool | None]
    ) -> bool | None:
        with fail_open("the images of a stored conversation were not recorded"):
            await self._usage.make_room(recipient.owner, rows)
            return await self._ledger.write(write)
        return None


def _find(tx: Transaction, row_id: str) -> StoredEdit | None:
    return edits.find(tx, [row_id]).get(row_id)


def _row_id(tx: Transaction, recipient: Recipient, name: str) -> str:
    key = recipient.key(store_identity.read(tx).secret)
    return identity.occurrence_id(key, documents.fingerprint("held notes", name))
