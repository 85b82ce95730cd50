"""Remembering the errors that no edit cured, so that they do not cost their tries at every turn."""

import time

from picledger.cache import LruCache
from picledger.proxy.facts import UNEXAMINED, RequestFacts
from picledger.proxy.ledger.identity import Recipient
from picledger.proxy.rescue.refusals import Refusal
from picledger.schemas.documents import fingerprint

_KEPT = 10_000
# An outage looks like an error that nothing cures, and must not stop rescues for long.
_SECONDS = 15 * 60


class FutileRescues:
    """Keeps each such error in memory under its request's last image, whose id covers the rest."""

    def __init__(self) -> None:
        self._deadlines = LruCache[float](_KEPT)

    def add(self, recipient: Recipient, facts: RequestFacts, refusal: Refusal) -> None:
        """Note that no edit to this request cured the error."""
        if UNEXAMINED in facts.answers.values():
            return  # a worker failed, so the next rescue may do better
        key = _circumstances(recipient, facts, refusal) + _ids(facts)[-1]
        self._deadlines.put(key, time.monotonic() + _SECONDS)

    def find(self, recipient: Recipient, facts: RequestFacts, refusal: Refusal) -> frozenset[str]:
        """Return the occurrences in this request that were edited in vain for this error."""
        prefix, ids, now = _circumstances(recipient, facts, refusal), _ids(facts), time.monotonic()
        ends = [n for n, one in enumerate(ids, 1) if (self._deadlines.get(prefix + one) or 0) > now]
        return frozenset(ids[: max(ends, default=0)])


def _circumstances(recipient: Recipient, facts: RequestFacts, refusal: Refusal) -> str:
    """Hash the error, and all that decides which cures there are for it."""
    seen = sum(image.is_seen for image in facts.images)
    options = facts.offers_tool, facts.is_conversation, facts.takes_images, facts.rule.limits()
    asked = recipient.model_key, recipient.upstream.resets
    return fingerprint(asked, refusal.wording, seen, options)


def _ids(facts: RequestFacts) -> list[str]:
    """Return the ids of the request's images and attachments, in the order of their steps."""
    return [part.occurrence_id for part in sorted(facts.parts, key=lambda p: p.occurrence.step)]
