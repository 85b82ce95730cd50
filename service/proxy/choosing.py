"""Choosing a request's edits. This does no I/O, and the same facts always give the same plan."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from picledger.once import policy
from picledger.once.verdicts import Verdict
from picledger.proxy.edits import (
    REFUSED,
    REMOVAL,
    REPAIR,
    Binding,
    EditPlan,
    ImageEdit,
    RequestLimits,
)
from picledger.proxy.facts import NeedRendered, NeedStored, OccurrenceFacts, RequestFacts
from picledger.proxy.rescue.refusals import Cause, RefusedTry
from picledger.proxy.rescue.retries import MAX_TRIES, Rescue
from picledger.proxy.rescue.steps import DraftEdits


def choose(facts: RequestFacts, refused: Sequence[RefusedTry] = ()) -> EditPlan | None:
    """Return the plan for the try after those that were `refused`, or None to give up.

    It raises `MissingFacts` if the choice depends on a costly fact that `facts` lacks. The caller
    then fetches that, and asks again.
    """
    if len(refused) >= MAX_TRIES:
        return None
    return _next_plan(facts, refused) if refused else _first_plan(facts)


def _first_plan(facts: RequestFacts) -> EditPlan:
    """Repeat the edits that worked before, add image-once's own, and meet the known limits."""
    draft, verdicts = DraftEdits(facts, {}, facts.binding.moves_images), _judge(facts)
    for part in [] if facts.takes_images else facts.parts:
        if refused := part.remembered.get(REFUSED):
            draft.set(part, refused)
    _repeat_removals(draft)
    draft.remove([image for image in draft.sent if verdicts[image.index] is Verdict.REPLACED])
    _repeat_repairs(draft)
    draft.meet(RequestLimits(*facts.rule.limits()))
    draft.replace_seen(facts.learned)
    return _finish(draft, verdicts, facts.binding)


def _next_plan(facts: RequestFacts, refused: Sequence[RefusedTry]) -> EditPlan | None:
    """Try the next cure for the images, or, if the error is about thinking, deal with that."""
    last, cause = refused[-1].plan, refused[-1].refusal.cause
    if cause not in (Cause.NO_BINDING_CONTROL, Cause.BOUND_THINKING):
        if (chosen := Rescue(facts, refused).next_try()) is None:
            return None
        # What was found out about thinking holds, but not what an undone cure did to it.
        binding = replace(last.binding, stale_replies=facts.binding.stale_replies)
        is_stale = binding.must_drop and last.binding.stale_replies != binding.stale_replies
        plan = _finish(chosen[0], last.verdicts, binding, is_all_stale=is_stale)
        return dataclasses.replace(plan, blames=chosen[1])
    # An earlier edit that the ledger has lost leaves an image without its receipt.
    has_lost_edits = facts.was_reset or any(i.is_replied and not i.is_seen for i in facts.images)
    is_stale = cause is Cause.BOUND_THINKING
    if facts.thinking.is_callers_choice or not (last.changes_request or has_lost_edits):
        return None
    binding = replace(last.binding, **{"must_drop" if is_stale else "cannot_drop": True})
    draft = DraftEdits(facts, last.edits, binding.moves_images)
    plan = _finish(draft, last.verdicts, binding, is_all_stale=binding.must_drop)
    before, after = ((one.drops_thinking, one.binding.stale_replies) for one in (last, plan))
    return dataclasses.replace(plan, blames=last.blames) if before != after else None


def _finish(
    draft: DraftEdits, verdicts: Sequence[Verdict], binding: Binding, *, is_all_stale: bool = False
) -> EditPlan:
    """Deal with the thinking that the edits spoil: ask the API to drop it, or else remove it."""
    facts, thinking = draft.facts, draft.facts.thinking
    late = [facts.parts[index] for index, edit in draft.edits.items() if edit.is_late]
    newly_late = [part for part in late if draft.edits[part.index] not in part.remembered.values()]
    moved_late = facts.binding.moved_late
    if draft.moves_images and not facts.binding.moves_images:
        moved = [part for part in facts.parts if part.in_tool_result and draft.is_sent(part)]
        newly_late += [part for part in moved if part.is_replied]
        moved_late = any(part.is_replied for part in moved)
    binding = replace(binding, moves_images=draft.moves_images, moved_late=moved_late)
    if not (binding.must_drop or (facts.is_bound and (late or moved_late))):
        return EditPlan(draft.edits, verdicts, binding, drops_thinking=False)
    can_ask = thinking.can_drop_if_model_thinks if binding.must_drop else thinking.can_drop
    if can_ask and not binding.cannot_drop:
        return EditPlan(draft.edits, verdicts, binding, drops_thinking=True)
    spoiled = facts.parts if is_all_stale else newly_late
    if spoiled and thinking.can_remove and not thinking.is_callers_choice:
        # Thinking that is made from now on is bound to the edited history, and stays.
        ends = [*(binding.stale_replies or ()), *(part.occurrence.step for part in spoiled)]
        binding = replace(binding, stale_replies=(min(ends), max(*ends, facts.all_replies)))
    return EditPlan(draft.edits, verdicts, binding, drops_thinking=False)


def _judge(facts: RequestFacts) -> list[Verdict]:
    """Return image-once's verdict on each image. One without a stored copy is not replaced."""
    if facts.obstacle:
        return [facts.obstacle] * len(facts.images)
    verdicts = policy.decide(
        facts.rule.keep or "batch",
        [image.occurrence for image in facts.images],
        replies=facts.finished_replies,
        ended=facts.ended_replies,
    )
    if facts.is_on_socket:
        policy.keep_newest_given([image.occurrence for image in facts.images], verdicts)
    replaced = [image for image in facts.images if verdicts[image.index] is Verdict.REPLACED]
    facts.require(NeedStored(image.index) for image in replaced if image.has_expired)
    for image in replaced:
        if not facts.stored(image):
            verdicts[image.index] = image.why_not_stored
    return verdicts


def _repeat_removals(draft: DraftEdits) -> None:
    """Leave images out as before, in the same words if those are still true."""
    facts = draft.facts
    images = [image for image in draft.sent if _stays_out(facts, image)]
    earlier = [(i, old) for i in images if (old := i.remembered.get(facts.removal_slot))]
    facts.require(NeedStored(i.index) for i, old in earlier if old.image_id and not i.stored)
    for image, old in earlier:
        if _is_still_true(facts, image, old):
            draft.set(image, old)
    draft.remove([*filter(draft.is_sent, images)])


def _stays_out(facts: RequestFacts, image: OccurrenceFacts) -> bool:
    """Return whether an image that was left out before is left out again.

    It comes back on a branch of the conversation where the model has yet to see it.
    """
    old = image.remembered.get(facts.removal_slot) or image.remembered.get(REMOVAL)
    if old is None:
        return False
    return image.is_seen or (old.kind == "withheld" and image is not facts.images[-1])


def _is_still_true(facts: RequestFacts, image: OccurrenceFacts, removal: ImageEdit) -> bool:
    """Return whether a note is still right about what the model has seen and can fetch."""
    stored = facts.stored(image)
    can_be_fetched = removal.image_id in (None, stored and stored.id)
    return can_be_fetched and image.is_seen == (removal.kind == "placeholder")


def _repeat_repairs(draft: DraftEdits) -> None:
    """Repair images as before. A lost rendition is made anew, and may come out differently."""
    needs = []
    for image in filter(draft.is_sent, draft.facts.parts):
        if (old := image.remembered.get(REPAIR)) and old.fit:
            needs.append(NeedRendered(image.index, old.fit, old))
        elif old:
            draft.set(image, old)
    for need, made in zip(needs, draft.facts.require(needs), strict=True):
        if made and need.earlier and made.image_id == need.earlier.image_id:
            draft.set(draft.facts.images[need.index], need.earlier)
    draft.render([need for need in needs if need.index not in draft.edits])
