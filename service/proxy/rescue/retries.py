"""Which cures are tried for a refusal, and in what order.

Each try takes the least harmful cure that has not been tried. A cure after which the same error
comes again is undone, so that little more is kept than was needed. One after which the error
changes is kept. The last try takes all the cures that are left.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, filterfalse, takewhile
from typing import NamedTuple

from picledger.images.formats import MODEL_BYTES, MODEL_SIDE
from picledger.proxy.edits import REFUSED, RequestLimits
from picledger.proxy.facts import OccurrenceFacts, RequestFacts
from picledger.proxy.rescue.refusals import Cause, RefusedTry
from picledger.proxy.rescue.steps import LONGEST_SIDE, DraftEdits, Images
from picledger.storage.tables.learned_limits import Measure

MAX_TRIES = 4

_NO_ROOM = RequestLimits(images=1, bytes=1)
_SAFE_IMAGE_BYTES = MODEL_BYTES // 3 * 4
# Every vendor takes an image within the safe limits. Most refuse one beyond the generous ones.
_SAFE_LIMITS = RequestLimits(image_bytes=_SAFE_IMAGE_BYTES, image_side=MODEL_SIDE)
_COMMON_LIMITS = RequestLimits(image_bytes=5 * 2**20, image_side=LONGEST_SIDE)
_GENEROUS_LIMITS = RequestLimits(image_bytes=20 * 2**20, image_side=LONGEST_SIDE)
# OpenAI takes 30,000 patches of 32 by 32.
_MOST_PIXELS = 30_000 * 32 * 32
# With more images than this, some vendors allow each of them fewer pixels.
_FEW_IMAGES = 14
# This is under nginx's default limit.
_MODEST_REQUEST_BYTES = 950_000
# The last cure for size leaves this much of each image.
_LAST_SIDE = 768
_LAST_IMAGE_BYTES = 150_000
# Repairs that leave at most this share of a request's bytes may bring it within a limit.
_NOTICEABLY_SMALLER = 0.9

Step = Callable[[DraftEdits], None]


class Cure(NamedTuple):
    """The steps that one try takes against a refusal."""

    steps: Sequence[Step]
    blames: Measure | None = None
    """If the cure works, the upstream may have a limit on this."""


def _cure(*steps: Step, blames: Measure | None = None) -> Cure:
    return Cure(steps, blames)


def _combined(cures: Sequence[Cure]) -> Cure:
    """Return one cure with all the steps. It blames a limit only if they all blame the same."""
    blamed = {cure.blames for cure in cures}
    steps = [step for cure in cures for step in cure.steps]
    return Cure(steps, blamed.pop() if len(blamed) == 1 else None)


def _replace_all_seen(draft: DraftEdits) -> None:
    draft.replace_seen(_NO_ROOM)


def _resize_beyond(draft: DraftEdits, images: Images, limits: RequestLimits) -> None:
    """Resize the images that are over these limits, or have too many pixels in all."""
    draft.resize(images, limits)
    measured = zip(images, draft.sides(images), strict=True)
    draft.resize([i for i, (w, h) in measured if w * h > _MOST_PIXELS], _SAFE_LIMITS)


class Rescue:
    """Chooses the edits for the try after the last of the `refused`."""

    def __init__(self, facts: RequestFacts, refused: Sequence[RefusedTry]) -> None:
        self._facts, self._refused, self._refusal = facts, refused, refused[-1].refusal
        wording = self._refusal.wording
        alike = [*takewhile(lambda one: one.refusal.wording == wording, reversed(refused))]
        self._start = alike[-1].plan  # the cures since then have not helped
        self._base = self._draft(_cure(), repairs=False)
        self._unseen = [image for image in self._base.sent if not image.is_seen]
        self._links = [link for link in facts.links if self._base.is_sent(link)]
        self._visible_repair = _cure(self._convert_foreign)
        self._is_unexplained = self._refusal.cause is Cause.UNEXPLAINED and not (
            self._links and self._refusal.names_link
        )

    def next_try(self) -> tuple[DraftEdits, Measure | None] | None:
        """Return the edits and what they blame, or None if nothing is left to try."""
        cause, last = self._refusal.cause, self._refused[-1].plan
        unchanged = DraftEdits(self._facts, last.edits, last.binding.moves_images), last.blames
        is_first = len(self._refused) == 1 or self._refused[-2].refusal.cause is not cause
        if cause is Cause.CLOSED and is_first:
            return unchanged
        if self._is_known_to_be_futile():
            return None
        cure = self._next_cure()
        if self._is_unexplained and is_first and not self._is_new(self._visible_repair):
            return unchanged if cure or any(i.is_seen for i in self._base.sent) else None
        return (self._draft(cure), cure.blames) if cure else None

    def _next_cure(self) -> Cure | None:
        """Return the least harmful cure that is left, or all of them for the last try."""
        cause, tries_left = self._refusal.cause, MAX_TRIES - len(self._refused)
        cures, last_resorts = self._for_a_fault(), self._without_images()
        if cause in (Cause.UNEXPLAINED, Cause.BAD_IMAGE):
            tries_left -= len(last_resorts)  # the last try is kept for sending no images
        else:
            # The error's words may mislead, so the other cures still follow if a try is left.
            last_resorts = [] if cause is Cause.CLOSED else [_combined(cures), *last_resorts]
            cures = self._for_count() if cause is Cause.TOO_MANY else self._for_size()
        if tries_left == 1:
            choices = [_combined([*filter(self._is_worth_trying, cures)])]
        else:
            choices = [*cures, _combined(cures)] if tries_left else []
        to_the_point = filterfalse(self._ignores_limit, choices)
        return next(filter(self._is_worth_trying, chain(to_the_point, last_resorts)), None)

    def _for_a_fault(self) -> list[Cure]:
        """Return the cures for an error that points to no limit. None loses an unseen image."""
        unseen, refusal = self._unseen, self._refusal
        old_links = [link for link in self._links if link.is_old and self._facts.is_conversation]
        named = [link for link in old_links if link.occurrence.identity in refusal.links]
        if not named and any(link.occurrence.identity in refusal.links for link in self._links):
            old_links = []  # the caller has just given a bad link, and can mend it
        links = [_cure(lambda d: d.unlink(named)), _cure(lambda d: d.unlink(old_links))]
        small = [image for image in unseen if image.encoded_bytes <= _SAFE_IMAGE_BYTES]
        plain_copies = _cure(lambda d: d.convert(small, lambda found: not found.is_plain))
        return [
            self._visible_repair,
            _cure(self._refuse_again),
            *(links if refusal.names_link else []),
            _cure(self._move),
            _cure(self._convert_unusual),
            _cure(lambda d: _resize_beyond(d, unseen, _GENEROUS_LIMITS)),
            *([] if self._is_unexplained else [_cure(lambda d: d.repair(d.sent))]),
            *self._without_seen(self._likely_measure()),
            *([] if self._is_unexplained else [plain_copies]),
            *links,
        ]

    def _for_count(self) -> list[Cure]:
        """Return the cures for an error that says that there are too many images."""
        count = self._base.size.images
        stated = RequestLimits(images=self._refusal.stated_count(count))
        half = RequestLimits(images=max(1, len(self._unseen) // 2))
        return [
            *([_cure(lambda d: d.meet(stated), blames="images")] if stated.images else []),
            *self._without_seen("images"),
            _cure(_replace_all_seen, lambda d: d.withhold(half), blames="images"),
            _cure(_replace_all_seen, lambda d: d.withhold(_NO_ROOM), blames="images"),
        ]

    def _for_size(self) -> list[Cure]:
        """Return the cures for an error about the size of an image or of the request.

        An image is shrunk before the seen ones have gone only if it is over a limit itself.
        """
        cause, stated = self._refusal.cause, self._refusal.stated_bytes(self._base.size.bytes)
        smallest = _cure(_replace_all_seen, self._shrink_to_the_least)
        if cause is Cause.IMAGE_SIZE and (any(self._stated_for_one) or not stated):
            return [
                _cure(self._thin_out),
                _cure(lambda d: self._resize_oversized(d, d.sent)),
                _cure(self._convert_foreign, self._convert_unusual),
                _cure(_replace_all_seen),
                _cure(_replace_all_seen, self._reduce_each),
                smallest,
            ]
        blames: Measure | None = None if cause is Cause.CLOSED else "bytes"
        limit = RequestLimits(bytes=stated)
        return [
            *([_cure(lambda d: d.replace_seen(limit), blames=blames)] if stated else []),
            *(cure._replace(blames=blames) for cure in self._without_seen("bytes")),
            _cure(_replace_all_seen, lambda d: d.meet(limit), blames=blames),
            _cure(_replace_all_seen, lambda d: self._shrink(d, 2), blames=blames),
            _cure(_replace_all_seen, lambda d: self._shrink(d, 8), blames=blames),
            smallest._replace(blames=blames),
        ]

    def _without_seen(self, measure: Measure | None) -> list[Cure]:
        """Return two cures that replace seen images.

        The first goes down to a size that was accepted, or else to half. The second replaces all.
        """
        size, accepted = self._base.size, self._facts.accepted
        if measure == "bytes":
            most = accepted.bytes if 0 < accepted.bytes < size.bytes else size.bytes // 2
            limit = RequestLimits(bytes=most)
        else:
            most = accepted.images if 0 < accepted.images < size.images else size.images // 2
            limit = RequestLimits(images=max(1, most))
        return [
            _cure(lambda d: d.replace_seen(limit), blames=measure),
            _cure(_replace_all_seen, blames=measure),
        ]

    def _likely_measure(self) -> Measure | None:
        """Return the measure in which the request is larger than any that was accepted, if any."""
        size, accepted = self._base.size, self._facts.accepted
        if size.images > accepted.images:
            return "images"
        return "bytes" if size.bytes > accepted.bytes else None

    def _without_images(self) -> list[Cure]:
        """Return the cure for a model that takes no images, if this one may be such a model.

        It is not, if it has taken an image or the error says how many it takes.
        """
        facts, refusal, size = self._facts, self._refusal, self._base.size
        states_count = refusal.cause is Cause.TOO_MANY and refusal.stated_count(size.images)
        if facts.takes_images or states_count:
            return []
        cure = _cure(lambda d: d.refuse([*facts.images, *facts.links]))
        return [cure] if facts.is_conversation and self._is_worth_trying(cure) else []

    def _convert_foreign(self, draft: DraftEdits) -> None:
        claimed = [image for image in self._unseen if image.claims_to_be_image]
        draft.convert(claimed, lambda found: found.is_foreign)

    def _convert_unusual(self, draft: DraftEdits) -> None:
        """Convert images with a trait that some providers refuse, unless a seen one has it too."""
        draft.repair(self._unseen, whatever_the_label=True)
        if traits := draft.traits(self._unseen):
            seen = [i for i in draft.sent if i.is_seen and i.index not in draft.edits]
            traits -= draft.traits(seen)
            draft.convert(self._unseen, lambda found: not traits.isdisjoint(found.traits))

    def _move(self, draft: DraftEdits) -> None:
        """Move the images out of tools' results, unless the model has seen one in a result."""
        from_tools = [part for part in [*draft.sent, *self._links] if part.in_tool_result]
        draft.moves_images |= bool(from_tools) and not any(part.is_seen for part in from_tools)

    def _refuse_again(self, draft: DraftEdits) -> None:
        """Leave out the images that were refused before, and came back when another was taken."""
        draft.refuse([part for part in [*self._unseen, *self._links] if REFUSED in part.remembered])

    @cached_property
    def _stated_for_one(self) -> RequestLimits:
        """Return the limits for one image that the message states and that some image is over."""
        base = self._base
        sides = {side for pair in base.sides(base.sent) for side in pair}
        return RequestLimits(
            image_bytes=self._refusal.stated_bytes(max(map(base.sent_bytes, base.sent), default=0)),
            image_side=self._refusal.stated_side(sides),
        )

    def _thin_out(self, draft: DraftEdits) -> None:
        """Replace seen images, since a low limit on pixels may hold only where there are many."""
        if (self._stated_for_one.image_side or LONGEST_SIDE) < LONGEST_SIDE:
            draft.replace_seen(RequestLimits(images=_FEW_IMAGES))

    def _resize_oversized(self, draft: DraftEdits, images: Images) -> None:
        """Resize the images that are over a stated limit, or else the unseen over a common one."""
        if any(self._stated_for_one):
            draft.resize(images, self._stated_for_one)
            return
        _resize_beyond(draft, [image for image in images if not image.is_seen], _COMMON_LIMITS)

    def _reduce_each(self, draft: DraftEdits) -> None:
        """Bring the images within every vendor's limits. If they are so already, halve them."""
        before, sent = dict(draft.edits), draft.sent
        draft.resize(sent, _SAFE_LIMITS)
        if draft.edits == before:
            size = max(map(draft.sent_bytes, sent), default=0) // 2
            draft.reduce(RequestLimits(image_bytes=size, image_side=draft.longest_side // 2))

    def _shrink(self, draft: DraftEdits, divisor: int) -> None:
        """Cut the image bytes by a divisor, but not to under a size that was accepted."""
        size, text, accepted = draft.size.bytes, draft.text_bytes, self._facts.accepted.bytes
        target = text + (size - text) // divisor
        if divisor > 2:
            target = min(text + (size - text) // 4, max(target, _MODEST_REQUEST_BYTES))
        draft.shrink(max(target, accepted if accepted < size else 0))

    def _shrink_to_the_least(self, draft: DraftEdits) -> None:
        """Withhold all images that can be, and make the rest as small as is still of use."""
        side = _LAST_SIDE
        if self._refusal.cause is Cause.IMAGE_SIZE:
            side = min(side, self._base.longest_side // 4)
        draft.withhold(_NO_ROOM)
        draft.reduce(RequestLimits(image_bytes=_LAST_IMAGE_BYTES, image_side=side))
        draft.shrink(draft.text_bytes + _LAST_IMAGE_BYTES)

    def _is_known_to_be_futile(self) -> bool:
        """Return whether nothing cured this error before, and no new image has a visible fault."""
        if not self._facts.tried_in_vain:
            return False
        draft = self._draft(self._visible_repair)
        new = [i for i in self._unseen if i.occurrence_id not in self._facts.tried_in_vain]
        if self._refusal.cause is Cause.IMAGE_SIZE:
            self._resize_oversized(draft, new)
        changed = self._changed(draft, self._base)
        return all(part.occurrence_id in self._facts.tried_in_vain for part in changed)

    def _draft(self, cure: Cure, *, repairs: bool = True) -> DraftEdits:
        """Return the edits of a cure, which starts by repairing what is certainly wrong."""
        draft = DraftEdits(self._facts, self._start.edits, self._start.binding.moves_images)
        if repairs:
            draft.repair(self._unseen)
            draft.remove_false_documents()
        for step in cure.steps:
            step(draft)
        return draft

    def _ignores_limit(self, cure: Cure) -> bool:
        """Return whether the error is clearly about a limit, and the cure does nothing about it.

        Such a cure would spend a try on the repairs alone, which every later one makes as well.
        """
        repaired, before = self._draft(_cure()), self._base.size
        if self._refusal.cause in (Cause.REQUEST_TOO_LARGE, Cause.CLOSED):
            may_help = repaired.size.bytes <= before.bytes * _NOTICEABLY_SMALLER
        elif self._refusal.cause in (Cause.TOO_MANY, Cause.IMAGE_SIZE):
            is_vague = self._refusal.cause is Cause.IMAGE_SIZE and not (
                self._refusal.says_too_large or any(self._stated_for_one)
            )
            may_help = is_vague or repaired.size.images < before.images
        else:
            return False
        return not may_help and self._draft(cure).edits == repaired.edits

    def _is_new(self, cure: Cure) -> bool:
        """Return whether a cure gives a request that has not been refused yet."""
        draft = self._draft(cure)
        tried = ((one.plan.edits, one.plan.binding.moves_images) for one in self._refused)
        return (draft.edits, draft.moves_images) not in tried

    def _is_worth_trying(self, cure: Cure) -> bool:
        """Return whether a cure is new, and edits no history with bound reasoning on a guess."""
        if not self._is_new(cure):
            return False
        if not (self._is_unexplained and (self._facts.is_bound or self._start.binding.must_drop)):
            return True
        changed = self._changed(self._draft(cure), self._draft(self._visible_repair))
        return not any(part.is_replied for part in changed)

    def _changed(self, one: DraftEdits, other: DraftEdits) -> Iterable[OccurrenceFacts]:
        """Yield the images and attachments that two drafts treat differently."""
        for part in self._facts.parts:
            is_moved = part.in_tool_result and one.moves_images != other.moves_images
            if is_moved or one.edits.get(part.index) != other.edits.get(part.index):
                yield part
