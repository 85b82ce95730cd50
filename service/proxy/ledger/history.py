"""Looking up the facts about a request.

The wire formats have no message ids. So an image counts as seen only if the request holds, after
it, a reply that this model gave to it.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import msgspec

from picledger.once import policy, rules
from picledger.once.policy import Occurrence
from picledger.once.verdicts import Verdict
from picledger.proxy.conversation import Conversation, LinkOrDocument, digest_of
from picledger.proxy.edits import (
    BINDING,
    REFUSED,
    REMOVAL,
    REMOVAL_WITHOUT_TOOL,
    REPAIR,
    Binding,
    ImageEdit,
    RequestSize,
)
from picledger.proxy.facts import OccurrenceFacts, RequestFacts
from picledger.proxy.ledger import identity
from picledger.proxy.ledger.identity import Recipient
from picledger.proxy.request import read_image
from picledger.proxy.request.reading import ParsedRequest
from picledger.proxy.rescue import learning
from picledger.schemas import documents
from picledger.storage import clock
from picledger.storage.files import Files
from picledger.storage.ledger import Transaction
from picledger.storage.tables import edits, images, learned_limits, occurrences
from picledger.storage.tables import identity as store_identity
from picledger.storage.tables.edits import StoredEdit
from picledger.storage.tables.images import Image
from picledger.storage.tables.occurrences import SeenOccurrence

_SLOTS = (REPAIR, REMOVAL, REMOVAL_WITHOUT_TOOL, REFUSED, BINDING)
_IMAGE_ID = re.compile(rb"[0-9a-f]{64}")


def look_up(
    tx: Transaction,
    files: Files,
    recipient: Recipient,
    request: ParsedRequest,
    why_not_stored: Sequence[Verdict],
    unwritten: Sequence[RequestSize],
) -> RequestFacts:
    """Gather all that the ledger and the request itself say about a request with images.

    `why_not_stored` has an entry for each image. `unwritten` are the sizes of accepted requests
    that are not yet in the ledger.
    """
    conversation, secret = request.conversation, store_identity.read(tx).secret
    rows = _find_rows(tx, recipient, secret, conversation)
    image_count, anchors = len(conversation.images), rows[conversation.part_count :]
    intact = _intact(tx, files, filter(None, (one.image_id for one in rows[:image_count])))
    found = _images(recipient, conversation, rows[:image_count], intact, why_not_stored)
    attachments = [
        _attachment(conversation, one, index, rows[index])
        for index, one in enumerate(conversation.attachments, image_count)
    ]
    current = {row_id: row for one in rows for row_id, row in one.current.items()}

    binding_row = next(filter(None, (one.edits.get(BINDING) for one in anchors)), None)
    binding = msgspec.json.decode(binding_row.edit, type=Binding) if binding_row else Binding()
    names = [recipient.model, binding.model, *conversation.fallback_models]
    bound = [name for name in names if policy.binds_reasoning(name)]
    rule, mode = rules.rule_for(tx, recipient.upstream.name), recipient.upstream.read_image
    obstacle = no_tool = read_image.why_missing(conversation) if mode == "auto" else None
    if bound and {recipient.model, *bound}.isdisjoint(rule.force):
        obstacle = Verdict.BOUND_REASONING
    elif conversation.is_held_by_server:
        obstacle = Verdict.SERVER_STATE

    observed = learned_limits.find(tx, [recipient.limits_id(secret), recipient.model_id()])
    largest, learned = learning.summarise(observed, unwritten)
    is_marked = any(one.kind == "ever" for one in observed)
    replies = conversation.finished_replies
    return RequestFacts(
        found,
        request.size,
        rule,
        attachments,
        anchor_id=anchors[0].occurrence_id,
        is_conversation=bool(replies or any(conversation.tools)) or conversation.is_held_by_server,
        takes_images=is_marked or largest.images > 0 or any(image.is_seen for image in found),
        is_marked_as_taking_images=is_marked,
        was_reset=recipient.upstream.resets > 0,
        finished_replies=len(replies),
        ended_replies=next((n for n in range(len(replies), 0, -1) if replies[n - 1].ends_turn), 0),
        all_replies=len(conversation.replies),
        open_reply=conversation.open_reply,
        is_streamed=conversation.is_streamed,
        obstacle=obstacle,
        offers_tool=mode != "absent" and not no_tool,
        may_store=not conversation.is_held_by_server and no_tool is not Verdict.NO_READ_IMAGE,
        is_held_by_server=conversation.is_held_by_server,
        is_on_socket=conversation.continues is not None,
        is_bound=bool(bound),
        binding=binding,
        thinking=conversation.thinking,
        accepted=largest,
        learned=learned,
        last_used={row_id: row.used_at for row_id, row in current.items()},
        image_deadlines={row_id: _image_deadline(row) for row_id, row in current.items()},
    )


def _find_rows(
    tx: Transaction, recipient: Recipient, secret: str, conversation: Conversation
) -> list["_OccurrenceRows"]:
    """Return the rows of each image, then of each attachment, and then of each anchor."""
    hashes = [image.prefix_hash for image in conversation.images]
    hashes += [*(one.prefix_hash for one in conversation.attachments), *conversation.anchors]
    keys = recipient.key(secret), recipient.credential_key(secret)
    ids, old_ids = ([identity.occurrence_id(key, one) for one in hashes] for key in keys)
    seen = occurrences.find(tx, ids + old_ids)
    by_occurrence = _own_edits(recipient, edits.find(tx, ids + old_ids))
    return [_OccurrenceRows(pair, seen, by_occurrence) for pair in zip(ids, old_ids, strict=True)]


def _images(
    recipient: Recipient,
    conversation: Conversation,
    rows: Sequence["_OccurrenceRows"],
    intact: Mapping[str, Image],
    why_not_stored: Sequence[Verdict],
) -> list[OccurrenceFacts]:
    stored = [intact.get(one.image_id or "") for one in rows]
    receipts = [one.receipts | one.old_receipts for one in rows]
    described = _describe(conversation, _ReplyHashes(recipient, conversation), receipts, stored)
    return [
        OccurrenceFacts(
            index,
            own.occurrence_id,
            occurrence,
            len(inline.encoded),
            inline.label,
            inline.claims_to_be_image,
            inline.may_scale,
            in_tool_result=inline.in_tool_result,
            is_replied=inline.replies_before < len(conversation.replies),
            stored=stored[index],
            has_expired=own.has_expired,
            why_not_stored=why_not_stored[index],
            old_receipts=own.old_receipts,
            remembered=own.remembered,
        )
        for index, (inline, own, occurrence) in enumerate(
            zip(conversation.images, rows, described, strict=True)
        )
    ]


def _attachment(
    conversation: Conversation, attachment: LinkOrDocument, index: int, rows: "_OccurrenceRows"
) -> OccurrenceFacts:
    step, in_result = attachment.replies_before, attachment.in_tool_result
    is_replied = step < len(conversation.replies)
    return OccurrenceFacts(
        index,
        rows.occurrence_id,
        Occurrence(digest_of(attachment.url), is_seen=False, step=step, is_from_tool=in_result),
        encoded_bytes=0,
        in_tool_result=in_result,
        is_link=bool(attachment.url),
        is_old=is_replied or in_result or attachment.inputs_before < conversation.inputs - 1,
        is_replied=is_replied,
        remembered=rows.remembered,
    )


class _OccurrenceRows:
    """The receipts and edits of one occurrence.

    It has two `ids`: its own, and the one under which schemas 0004 and 0007 stored it, which
    depends on the provider's key.
    """

    def __init__(
        self,
        ids: tuple[str, str],
        seen: Mapping[str, SeenOccurrence],
        by_occurrence: Mapping[str, Mapping[str, StoredEdit]],
    ) -> None:
        self.occurrence_id = ids[0]
        own, old = map(seen.get, ids)
        own_edits, old_edits = (by_occurrence.get(one, {}) for one in ids)
        self.edits = {**old_edits, **own_edits}
        self.receipts = own.reply_hashes if own else set()
        self.old_receipts = old.reply_hashes - self.receipts if old else set()
        self.current: dict[str, SeenOccurrence | StoredEdit] = {ids[0]: own} if own else {}
        """The rows to renew, keyed by id. Those under the old id are copied, and then expire."""
        self.current |= {row.id: row for row in own_edits.values()}
        # A withheld image has no receipt, so its edit is what keeps it stored.
        keeping = [row for row in (own, old, self.edits.get(REMOVAL)) if row]
        self.image_id = next((row.image_id for row in keeping if _image_deadline(row)), None)
        self.has_expired = not self.image_id and any(row.image_until for row in keeping)

    @property
    def remembered(self) -> dict[str, ImageEdit]:
        own = ((slot, row) for slot, row in self.edits.items() if slot != BINDING)
        return {slot: msgspec.json.decode(row.edit, type=ImageEdit) for slot, row in own}


def _image_deadline(row: SeenOccurrence | StoredEdit) -> int:
    """Return until when a row keeps its image, or 0 if the sweep may take that at any moment."""
    until = row.image_until or 0
    return until if row.image_id and until > clock.now() else 0


class _ReplyHashes:
    """Matches receipts against the replies in a request.

    A receipt is nearly always for the first reply after its image, so the other replies are hashed
    only when that one does not match.
    """

    def __init__(self, recipient: Recipient, conversation: Conversation) -> None:
        self._model_key, self._replies = recipient.model_key, conversation.finished_replies

    def match(self, receipts: Collection[str], start: int) -> bool:
        """Return whether one of the receipts is for a reply at `start` or later."""
        if not receipts or start >= len(self._replies):
            return False
        return self._hash(start) in receipts or any(
            self._positions.get(one, -1) >= start for one in receipts
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {self._hash(at): at for at in range(len(self._replies))}

    def _hash(self, at: int) -> str:
        return identity.reply_hash(self._model_key, at, self._replies[at])


def _describe(
    conversation: Conversation,
    replies: _ReplyHashes,
    receipts: Sequence[Collection[str]],
    stored: Sequence[Image | None],
) -> Iterator[Occurrence]:
    """Describe each image as image-once's policy needs it."""

    @cache
    def calls_before(step: int) -> tuple[str, set[bytes]]:
        """Return the fingerprint of the calls, and the ids that they gave to `read_image`."""
        calls = documents.dump(conversation.replies[step - 1].calls, sort_keys=True)
        asked_for = _IMAGE_ID.findall(calls) if b"read_image" in calls else []
        return documents.fingerprint(calls.decode()), set(asked_for)

    # Some clients must put a tool's image in a user's message. Where tools' results hold images
    # themselves, such a message is the person's own.
    in_results = any(image.in_tool_result for image in conversation.images)
    earlier_ids = set[bytes]()
    for image, own_receipts, copy in zip(conversation.images, receipts, stored, strict=True):
        step = image.replies_before
        is_seen = not conversation.is_held_by_server and replies.match(own_receipts, step)
        is_from_tool = image.in_tool_result or (image.follows_tool_result and not in_results)
        call, asked_for = calls_before(step) if is_from_tool and step else (None, set())
        was_asked_for = not earlier_ids.isdisjoint(asked_for)
        yield Occurrence(image.digest, is_seen, step, is_from_tool, call, was_asked_for)
        earlier_ids |= {copy.id.encode()} if copy else set()


def _own_edits(
    recipient: Recipient, rows: Mapping[str, StoredEdit]
) -> dict[str, dict[str, StoredEdit]]:
    """Pick out this model's edits, keyed by occurrence and then by slot."""
    return {
        own_id: {slot: row for slot in _SLOTS if (row := rows.get(recipient.edit_id(own_id, slot)))}
        for own_id in {row.occurrence_id for row in rows.values()}
    }


def _intact(tx: Transaction, files: Files, ids: Iterable[str]) -> dict[str, Image]:
    """Return those of the images that are stored and whose files have the recorded size."""
    found = images.find_all(tx, sorted(set(ids))).values()
    return {i.id: i for i in found if files.size_of(i.key, i.bytes) == i.bytes}
