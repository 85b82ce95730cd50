"""Checking that every row has its file."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from storage import schema
from storage.admin.progress import Progress, unreported
from storage.ledger import Transaction, lock
from storage.store import Store
from storage.tables import images, references
from storage.tables.images import Image


@dataclass(frozen=True, slots=True)
class Damage:
    image: Image
    problem: Literal["missing", "corrupt"]
    breaks: dict[str, list[str]]
    """The ids of what refers to the image, by kind."""


@dataclass(frozen=True, slots=True)
class Findings:
    checked: int
    damage: list[Damage]


def all_images(tx: Transaction) -> list[Image]:
    return [Image(*row) for row in tx.execute(select(*images.COLUMNS).order_by(schema.images.c.id))]


def verify(store: Store, progress: Progress = unreported) -> Findings:
    """Rehash every image. Safe beside writers and prunes. Raises `StoreError` on a bad ledger."""
    store.ledger.check_integrity()
    stored = store.ledger.read(all_images)
    suspects = [i for i in progress(stored, "Checking images") if not images.is_intact(store, i)]
    confirmed = (store.ledger.write_batch(_confirm, store, image.id) for image in suspects)
    return Findings(len(stored), [damage for damage in confirmed if damage])


def _confirm(tx: Transaction, store: Store, image_id: str) -> Damage | None:
    """Look again under the lock, where a prune or an upload cannot be half-way."""
    lock(tx, [image_id])
    image = images.find(tx, image_id)
    if image is None or images.is_intact(store, image):
        return None
    return Damage(
        image,
        "missing" if store.files.size(image.key) is None else "corrupt",
        {kind.name: references.referring_ids(tx, kind, image_id) for kind in references.ALL},
    )
