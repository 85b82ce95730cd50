"""Checking that every row has its file, and that the running total is right."""

from dataclasses import dataclass
from typing import Literal

from picledger.storage.admin.progress import Progress, map_files, unreported
from picledger.storage.ledger import Transaction, lock
from picledger.storage.store import Store
from picledger.storage.tables import images, quotas, references, usage
from picledger.storage.tables.images import Image


@dataclass(frozen=True, slots=True)
class Damage:
    image: Image
    problem: Literal["missing", "corrupt"]
    breaks: dict[str, list[str]]
    """The ids of the rows that refer to the image, by table."""


@dataclass(frozen=True, slots=True)
class Findings:
    checked: int
    damage: list[Damage]
    usage_drift: int
    """How many bytes too high a running total was. It has been corrected."""


def verify(store: Store, progress: Progress = unreported) -> Findings:
    """Rehash every image and correct the running totals. Raises `StoreError` on a damaged ledger.

    It is safe to run this beside writers and prunes.
    """
    store.ledger.check_integrity()
    if drift := store.ledger.read_sync(usage.drift):
        store.ledger.write_sync(usage.recount)
    if of_users := store.ledger.read_sync(quotas.drift):
        store.ledger.write_sync(quotas.recount)
        drift = drift or max((files + texts for files, texts, _ in of_users.values()), key=abs)
    with store.ledger.scanning() as connection:
        stored = images.read_all(connection)
    verdicts = map_files(store.is_intact, progress(stored, "Checking images"))
    suspects = [image for image, is_intact in zip(stored, verdicts, strict=True) if not is_intact]
    confirmed = (store.ledger.write_batch(_confirm, store, image.id) for image in suspects)
    return Findings(len(stored), [damage for damage in confirmed if damage], drift)


def _confirm(tx: Transaction, store: Store, image_id: str) -> Damage | None:
    """Check a suspect image again under its lock, where no prune or upload can be half done."""
    lock(tx, [image_id])
    image = images.find(tx, image_id)
    if image is None or store.is_intact(image):
        return None
    return Damage(
        image,
        "missing" if store.files.size(image.key) is None else "corrupt",
        {kind.name: references.referring_ids(tx, kind, image_id) for kind in references.ALL},
    )
