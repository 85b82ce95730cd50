"""Deciding what a proxied request loses. The wire has no message ids, so the reply is the receipt:
an image goes only if a reply that this model gave to it stands later in the request at hand."""

import hmac
from dataclasses import dataclass, field

from service.once import documents, policy, rules
from service.once.placeholder import placeholder
from service.once.policy import Verdict
from service.proxy import read_image
from service.proxy.conversation import Reply, Slot
from service.proxy.formats import Route
from storage.ledger import Transaction
from storage.store import Store, read_identity
from storage.tables import images, occurrences
from storage.tables.images import Image
from storage.tables.occurrences import Seen
from storage.tables.upstreams import Upstream


@dataclass
class Decision:
    verdicts: list[tuple[Verdict, int]] = field(default_factory=list)
    replaced: list[tuple[Slot, Image]] = field(default_factory=list)
    sent: dict[str, str] = field(default_factory=dict)
    """The occurrences that stay in, each with its stored image's id."""
    unstored: dict[str, str] = field(default_factory=dict)
    """Those that stay in and have no stored image yet, each with its data URI."""
    seen: dict[str, Seen] = field(default_factory=dict)


class Request:
    """Making one raises whatever it may if the body is not of its format."""

    def __init__(
        self, upstream: Upstream, credential: str, route: Route, body: bytes | bytearray
    ) -> None:
        self._upstream, self._credential, self._format = upstream, credential, route.format
        self._document = documents.load(body)
        self.conversation = route.format.read_request(self._document)
        self._model = str(self._document.get("model") or route.stem.rpartition("/")[2])
        self.answerer = (route.stem, self._model)
        self.is_streamed = bool(self._document.get("stream"))

    def decide(self, tx: Transaction, store: Store) -> Decision:
        slots, replies = self.conversation.slots, self.conversation.replies
        rule = rules.rule_for(tx, self._upstream.name)
        if reason := policy.exclusion(rule, self._model) or self._obstacle():
            return Decision([(reason, len(slot.data_uri)) for slot in slots])

        ids = self._occurrence_ids(read_identity(tx).secret)
        decision = Decision(seen=occurrences.find(tx, ids))
        stored = images.find_all(tx, [s.image_id for s in decision.seen.values() if s.image_id])
        witnesses = [witness(self.answerer, at, reply) for at, reply in enumerate(replies)]
        last_whole = max((at for at, r in enumerate(replies) if r and not r.calls), default=-1)
        for own_id, slot in zip(ids, slots, strict=True):
            seen = decision.seen.get(own_id, Seen(None, 0))
            image = stored.get(seen.image_id or "")
            if image and store.files.weigh(image.key, image.bytes) != image.bytes:
                image = None  # `read_image` could not return it; storing it again heals it
            verdict = policy.judge(
                rule.keep or "turn",
                seen=bool(image)
                and not seen.witnesses.isdisjoint(witnesses[slot.replies_before :]),
                replied=slot.replies_before < len(replies),
                turn_ended=slot.replies_before <= last_whole,
            )
            decision.verdicts.append((verdict, len(slot.data_uri)))
            if image is None:
                decision.unstored[own_id] = slot.data_uri
            elif verdict is Verdict.REPLACED:
                decision.replaced.append((slot, image))
            else:
                decision.sent[own_id] = image.id
        return decision

    def rewrite(self, decision: Decision) -> bytes:
        for slot, image in decision.replaced:
            arguments = None if self._upstream.read_image == "absent" else {"id": image.id}
            text = placeholder(image.id, None, (image.width, image.height), arguments)
            slot.replace(self._format.TEXT_TYPE, text)
        return documents.dump(self._document)

    def _obstacle(self) -> Verdict | None:
        if self.conversation.is_held_by_server:
            return Verdict.SERVER_STATE
        if self._upstream.read_image == "auto" and not read_image.can_look_again(self.conversation):
            return Verdict.NO_READ_IMAGE
        return None

    def _occurrence_ids(self, secret: str) -> list[str]:
        """Keyed, so that the ledger gives no way to test a guess at a credential."""
        owner = documents.dump([self._upstream.name, self._upstream.url, self._credential])
        key = hmac.digest(secret.encode(), owner, "sha256")
        return [
            hmac.digest(key, slot.place.encode(), "sha256").hex()
            for slot in self.conversation.slots
        ]


def witness(answerer: tuple[str, str], replies_before: int, reply: Reply) -> str:
    """Stands for this model having given this very reply, at this point of the conversation."""
    return documents.fingerprint(answerer, replies_before, reply.fingerprint)
