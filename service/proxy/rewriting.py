"""Choose the images to replace with placeholders.

The wire formats have no message ids. So an image is replaced only if the request holds, after it,
a reply that this model gave to it.
"""

import hmac
from dataclasses import dataclass, field

from service.once import documents, policy, rules
from service.once.placeholder import placeholder
from service.once.policy import Verdict
from service.proxy import read_image
from service.proxy.conversation import InlineImage, Reply
from service.proxy.formats import Route
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import identity, images, occurrences
from storage.tables.images import Image
from storage.tables.occurrences import SeenOccurrence
from storage.tables.upstreams import Upstream


@dataclass
class Decision:
    verdicts: list[tuple[Verdict, int]] = field(default_factory=list)
    replaced: list[tuple[InlineImage, Image]] = field(default_factory=list)
    sent: dict[str, str] = field(default_factory=dict)
    """The occurrences that stay in, each with its stored image's id."""
    unstored: dict[str, str] = field(default_factory=dict)
    """Those that stay in and have no stored image yet, each with its data URI."""
    seen: dict[str, SeenOccurrence] = field(default_factory=dict)


class Request:
    """The constructor may raise any exception on malformed input."""

    def __init__(
        self, upstream: Upstream, credential: str, route: Route, body: bytes | bytearray
    ) -> None:
        self._upstream, self._credential, self._format = upstream, credential, route.format
        self._document = documents.load(body)
        self.conversation = route.format.read_request(self._document)
        self._model = str(self._document.get("model") or route.stem.rpartition("/")[2])
        self.model_key = (route.stem, self._model)
        self.is_streamed = bool(self._document.get("stream"))

    def decide(self, tx: Transaction, store: Store) -> Decision:
        inlined, replies = self.conversation.images, self.conversation.replies
        rule = rules.rule_for(tx, self._upstream.name)
        if reason := policy.exclusion(rule, self._model) or self._obstacle():
            return Decision([(reason, len(inline.data_uri)) for inline in inlined])

        ids = self._occurrence_ids(identity.read(tx).secret)
        decision = Decision(seen=occurrences.find(tx, ids))
        stored = images.find_all(tx, [s.image_id for s in decision.seen.values() if s.image_id])
        reply_hashes = [reply_hash(self.model_key, at, reply) for at, reply in enumerate(replies)]
        last_whole = max((at for at, r in enumerate(replies) if r and not r.calls), default=-1)
        for own_id, inline in zip(ids, inlined, strict=True):
            seen = decision.seen.get(own_id, SeenOccurrence(None, 0))
            image = stored.get(seen.image_id or "")
            if image and store.files.size_of(image.key, image.bytes) != image.bytes:
                image = None  # `read_image` could not return it; storing it again heals it
            verdict = policy.judge(
                rule.keep or "turn",
                seen=bool(image)
                and not seen.reply_hashes.isdisjoint(reply_hashes[inline.replies_before :]),
                replied=inline.replies_before < len(replies),
                turn_ended=inline.replies_before <= last_whole,
            )
            decision.verdicts.append((verdict, len(inline.data_uri)))
            if image is None:
                decision.unstored[own_id] = inline.data_uri
            elif verdict is Verdict.REPLACED:
                decision.replaced.append((inline, image))
            else:
                decision.sent[own_id] = image.id
        return decision

    def rewrite(self, decision: Decision) -> bytes:
        for inline, image in decision.replaced:
            arguments = None if self._upstream.read_image == "absent" else {"id": image.id}
            text = placeholder(image.id, None, (image.width, image.height), arguments)
            inline.replace(self._format.TEXT_TYPE, text)
        return documents.dump(self._document)

    def _obstacle(self) -> Verdict | None:
        if self.conversation.is_held_by_server:
            return Verdict.SERVER_STATE
        if self._upstream.read_image == "auto" and not read_image.has_read_image(self.conversation):
            return Verdict.NO_READ_IMAGE
        return None

    def _occurrence_ids(self, secret: str) -> list[str]:
        """Keyed, so that the ledger gives no way to test a guess at a credential."""
        owner = documents.dump([self._upstream.name, self._upstream.url, self._credential])
        key = hmac.digest(secret.encode(), owner, "sha256")
        return [
            hmac.digest(key, inline.prefix_hash.encode(), "sha256").hex()
            for inline in self.conversation.images
        ]


def reply_hash(model_key: tuple[str, str], replies_before: int, reply: Reply) -> str:
    """Stands for this model having given this very reply, at this point of the conversation."""
    return documents.fingerprint(model_key, replies_before, reply.fingerprint)
