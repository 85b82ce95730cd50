"""A ledger and its image files, and the checks that they belong together."""

from dataclasses import dataclass
from typing import Self

from picledger import migrations
from picledger.storage.errors import NeedsMigration, StoreError, StoreUnavailable
from picledger.storage.files import Files
from picledger.storage.ledger import Ledger, Transaction, lock_topic
from picledger.storage.tables import identity
from picledger.storage.tables.identity import StoreIdentity
from picledger.storage.tables.images import Image


@dataclass(frozen=True)
class Store:
    ledger: Ledger
    files: Files

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.ledger.close()
        self.files.close()

    def prepare(self) -> None:
        """Create the store, finish creating it, or migrate it: whichever it needs.

        Raises `StoreError`, having changed nothing, if the ledger and the files do not belong
        together, the ledger is from a newer release, or the disk is too full to migrate it.
        """
        if not self.ledger.exists():
            self._require_no_files()
        self.ledger.create()
        own = self.ledger.write_sync(self._migrate)
        if not own.ready:
            self.files.mark(own.id)
            self.ledger.write_sync(identity.set_ready)
        self.ledger.update_disk_reserve()

    def check(self) -> None:
        """Raise `StoreError` unless the store can be used as it stands. Changes nothing."""
        self.check_files(self.check_ledger())

    def check_ledger(self) -> StoreIdentity:
        """Check the ledger alone, and return its identity.

        This passes even if the files are gone.
        """
        revision = self.ledger.read_sync(self._revision) if self.ledger.exists() else None
        if revision is None:
            self._require_no_files()
            raise StoreUnavailable(
                f"there is no store at {self.ledger.name}; run `picledger serve` to create one"
            )
        if revision != migrations.head():
            raise NeedsMigration(
                f"the ledger {self.ledger.name} has the older schema {revision}; "
                "run `picledger stop`, then start the server, which migrates it"
            )
        return self.ledger.read_sync(identity.read)

    def check_files(self, own: StoreIdentity) -> None:
        """Check that the files belong to the ledger, given what `check_ledger` returned."""
        if not own.ready:
            raise StoreError(
                "this store's first start was interrupted; "
                "run `picledger serve` to finish setting up"
            )
        self.require_own_files(own)

    def require_own_files(self, own: StoreIdentity) -> None:
        marker = self.files.marker()
        if marker is None:
            raise StoreUnavailable(
                f"the image folder {self.files.name} is missing or empty, but the ledger "
                f"{self.ledger.name} already has data; put the folder back, or run "
                "`picledger restore --repair BACKUP`"
            )
        if marker != own.id:
            raise StoreUnavailable(
                f"the image folder {self.files.name} belongs to another store than the ledger "
                f"{self.ledger.name}"
            )

    def is_intact(self, image: Image) -> bool:
        return self.files.read_verified(image.key, image.id) is not None

    def upgrade_copy(self) -> None:
        """Migrate a scratch copy of a backup's ledger, without looking at its files."""
        with self.ledger.writing() as tx:
            if self._revision(tx) is None:
                raise StoreError(f"{self.ledger.name} is not a ledger")
            migrations.upgrade(tx)

    def _migrate(self, tx: Transaction) -> StoreIdentity:
        lock_topic(tx, "schema")
        revision = self._revision(tx)
        if revision is None:
            self._require_no_files()
            migrations.upgrade(tx)
            return identity.create(tx)
        own = identity.read(tx)
        if own.ready or not self.files.is_empty():
            self.require_own_files(own)
        if revision != migrations.head():
            with self.ledger.migrating(tx, revision):
                migrations.upgrade(tx)
        return own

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
                f"the ledger {self.ledger.name} is missing or empty, but the image folder "
                f"{self.files.name} already has data; put the ledger back, or move the folder away"
            )
