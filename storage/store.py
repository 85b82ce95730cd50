"""A ledger and its image files, and the checks that they belong together."""

import secrets
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import insert, select, update

import migrations
from storage import schema
from storage.errors import StoreError, StoreUnavailable
from storage.files import Files
from storage.ledger import Ledger, Transaction, lock_topic


class Identity(NamedTuple):
    id: str
    secret: str
    ready: bool


@dataclass(frozen=True)
class Store:
    ledger: Ledger
    files: Files

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.ledger.close()

    def prepare(self) -> None:
        """Create the store, finish creating it, or migrate it: whichever it needs.

        Raises `StoreError`, having changed nothing, if the ledger and the files do not belong
        together or the ledger is from a newer release.
        """
        if not self.ledger.exists():
            self._require_no_files()
        self.ledger.create()
        identity = self.ledger.write(self._migrate)
        if not identity.ready:
            self.files.mark(identity.id)
            self.ledger.write(lambda tx: tx.execute(update(schema.identity).values(ready=True)))
        self.ledger.update_disk_reserve()

    def check(self) -> None:
        """Raise `StoreError` unless the store can be used as it stands. Changes nothing."""
        self.check_files(self.check_ledger())

    def check_files(self, identity: Identity) -> None:
        """The rest of `check`, given what `check_ledger` returned."""
        if not identity.ready:
            raise StoreError("this store's first start was cut short; `picledger serve` ends it")
        self.require_own_files(identity)

    def check_ledger(self) -> Identity:
        """As `check`, but whatever has become of the files."""
        revision = self.ledger.read(self._revision) if self.ledger.exists() else None
        if revision is None:
            self._require_no_files()
            raise StoreUnavailable(
                f"there is no store at {self.ledger.name}; `picledger serve` makes one"
            )
        if revision != migrations.head():
            raise StoreError(
                f"the ledger {self.ledger.name} has the older schema {revision}; "
                "restart `picledger serve` to migrate it"
            )
        return self.ledger.read(read_identity)

    def upgrade_copy(self) -> None:
        """Migrate a scratch copy of a backup's ledger. Its files are judged by their hashes."""
        with self.ledger.writing() as tx:
            if self._revision(tx) is None:
                raise StoreError(f"{self.ledger.name} is not a ledger")
            migrations.upgrade(tx)

    def _migrate(self, tx: Transaction) -> Identity:
        lock_topic(tx, "schema")
        revision = self._revision(tx)
        if revision is None:
            self._require_no_files()
            migrations.upgrade(tx)
            identity = Identity(secrets.token_hex(16), secrets.token_hex(32), ready=False)
            tx.execute(insert(schema.identity), identity._asdict())
            return identity
        identity = read_identity(tx)
        if identity.ready or not self.files.is_empty():
            self.require_own_files(identity)
        if revision != migrations.head():
            self.ledger.keep_copy(revision)
            migrations.upgrade(tx)
        return identity

    def _revision(self, tx: Transaction) -> str | None:
        revision = migrations.current(tx)
        if revision is not None and revision not in migrations.revisions():
            raise StoreError(
                f"the ledger {self.ledger.name} has schema {revision}, from a newer release; "
                "upgrade picledger"
            )
        return revision

    def _require_no_files(self) -> None:
        if not self.files.is_empty():
            raise StoreUnavailable(
                f"the ledger {self.ledger.name} is missing or new, but the image folder "
                f"{self.files.name} is not empty; put the ledger back, or move the folder away"
            )

    def require_own_files(self, identity: Identity) -> None:
        marker = self.files.marker()
        if marker is None:
            raise StoreUnavailable(
                f"the image folder {self.files.name} is missing or new, but the ledger "
                f"{self.ledger.name} is not; put the folder back, or run "
                "`picledger restore --repair BACKUP`"
            )
        if marker != identity.id:
            raise StoreUnavailable(
                f"the image folder {self.files.name} belongs to another store than the ledger "
                f"{self.ledger.name}"
            )


def read_identity(tx: Transaction) -> Identity:
    return Identity(*tx.execute(select(schema.identity)).one())
