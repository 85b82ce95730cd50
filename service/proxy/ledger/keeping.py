"""How long the proxy's rows keep their images.

A client sends an image's bytes again with its conversation, so a copy is needed only while the
model may ask for it. Each request moves the deadlines, and the sweep acts on those that pass.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from picledger.concurrency.writes import WriteBuffer
from picledger.config.settings import Settings
from picledger.proxy.edits import EditPlan, ImageEdit
from picledger.proxy.facts import RequestFacts
from picledger.proxy.ledger.identity import Recipient
from picledger.storage import clock
from picledger.storage.ledger import Ledger
from picledger.storage.tables import occurrences

_DELAY_SECONDS = 0.1


class KeptImage(NamedTuple):
    """An image that an occurrence or an edit keeps for `lifetime` after each use."""

    row_id: str
    image_id: str
    lifetime: timedelta
    until: int
    """The row's present deadline for the image, or 0 if it has none."""
    is_left_out: bool
    """Whether the model gets a note in the image's place."""


class ImageKeeper:
    """Chooses the images' lifetimes, and renews their deadlines without making a request wait."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._settings, self.grace = settings, settings.upload_grace
        self.deadlines = WriteBuffer(ledger, occurrences.keep_images, max, _DELAY_SECONDS)

    def lifetime(self, plan: EditPlan, index: int) -> timedelta:
        """Return how long an occurrence keeps its image."""
        return self.grace if plan.sends(index) else self._settings.proxy_image_ttl

    def edit_lifetime(self, facts: RequestFacts, edit: ImageEdit) -> timedelta:
        """Return how long an edit keeps the image that it sends or offers.

        A later release may render other bytes, which would cost a model its bound reasoning.
        """
        settings = self._settings
        return settings.occurrence_ttl if edit.fit and facts.is_bound else settings.proxy_image_ttl

    def used_by(
        self, recipient: Recipient, facts: RequestFacts, plan: EditPlan
    ) -> Iterator[KeptImage]:
        """Yield the images that a try depends on, each with the row that keeps it."""
        deadlines = facts.image_deadlines
        for image in facts.images:
            own_id, is_left_out = image.occurrence_id, not plan.sends(image.index)
            if (stored := facts.stored(image)) and (image.is_seen or own_id in deadlines):
                lifetime = self.lifetime(plan, image.index)
                yield KeptImage(own_id, stored.id, lifetime, deadlines.get(own_id, 0), is_left_out)
            edit = plan.edits.get(image.index)
            # A placeholder's image is kept by its occurrence, which was yielded above.
            if edit and edit.image_id and edit.kind != "placeholder":
                row_id = recipient.edit_id(own_id, facts.slot_for(edit))
                lifetime, until = self.edit_lifetime(facts, edit), deadlines.get(row_id, 0)
                yield KeptImage(row_id, edit.image_id, lifetime, until, is_left_out)

    def prolong_left_out(self, images: Iterable[KeptImage]) -> Iterator[KeptImage]:
        """Give left-out images the lifetime of receipts, for a client that keeps only the notes."""
        for kept in images:
            yield (
                kept._replace(lifetime=self._settings.occurrence_ttl) if kept.is_left_out else kept
            )

    def renew(self, images: Iterable[KeptImage]) -> list[KeptImage]:
        """Move the images' deadlines, unless that was just done, and return all the images."""
        renewed = []
        for kept in images:
            if kept.until < clock.after(kept.lifetime - occurrences.renewal_slack(kept.lifetime)):
                kept = kept._replace(until=clock.after(kept.lifetime))
                self.deadlines.add(kept.row_id, (kept.until, kept.image_id))
            renewed.append(kept)
        return renewed
