"""Limits that are learned from what an upstream accepts and refuses."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from picledger import limits
from picledger.proxy.edits import EditPlan, RequestLimits, RequestSize
from picledger.proxy.ledger.identity import Recipient
from picledger.proxy.rescue.refusals import Cause, RefusedTry
from picledger.schemas.once import LearnedLimits
from picledger.storage.tables.learned_limits import Kind, Measure, Observation

# The true limit lies between what was accepted and what was refused. A guess that is too low
# would edit requests that need no edit, and one that is too high costs only another refusal.
_SHARE_OF_REFUSED = 0.75


def report(observations: Iterable[Observation]) -> list[LearnedLimits]:
    """Return the learned limits as `picledger once` shows them."""
    found = []
    for _, group in groupby(sorted(observations), key=lambda one: one.id):
        own = list(group)
        if (learned := summarise(own)[1]) != RequestLimits():
            found.append(
                LearnedLimits(own[0].provider, own[0].model, learned.images, learned.bytes)
            )
    return sorted(found, key=lambda one: (one.provider, one.model))


def summarise(
    observations: Iterable[Observation], unwritten: Sequence[RequestSize] = ()
) -> tuple[RequestSize, RequestLimits]:
    """Return the most that was accepted, and the limits, which are never below that.

    `unwritten` are the sizes of accepted requests that are not yet in the ledger.
    """
    values = {(one.kind, one.measure): one.value for one in observations}
    accepted = RequestSize(
        max([values.get(("accepted", "images"), 0), *(size.images for size in unwritten)]),
        max([values.get(("accepted", "bytes"), 0), *(size.bytes for size in unwritten)]),
    )
    images, size = values.get(("limit", "images")), values.get(("limit", "bytes"))
    if images == 0 and accepted.images:  # the guess that it takes none was wrong
        images = None
    return accepted, RequestLimits(
        images and max(images, accepted.images), size and max(size, accepted.bytes)
    )


def infer_limits(
    refused: Sequence[RefusedTry], accepted: EditPlan, accepted_size: RequestSize
) -> Iterator[tuple[Measure, int]]:
    """Yield the limits that follow from refusals which a smaller request cured.

    An error that points to no limit may have been a passing one. It teaches a limit only if it
    came more than once, or has a number that fits.
    """
    if refused and not accepted_size.images and _has_refused_images(accepted):
        yield "images", 0
    plans = [*(one.plan for one in refused[1:]), accepted]
    blamed = {plan.blames: one for one, plan in zip(refused, plans, strict=False)}
    for measure, one in blamed.items():
        if not measure or not 0 < getattr(accepted_size, measure) < getattr(one.size, measure):
            continue
        enough, too_much = getattr(accepted_size, measure), getattr(one.size, measure)
        read = one.refusal.stated_count if measure == "images" else one.refusal.stated_bytes
        stated = read(too_much) or 0
        if stated >= enough:
            yield measure, stated
        elif one.refusal.cause not in (Cause.UNEXPLAINED, Cause.BAD_IMAGE) or (
            len(refused) > 1 and measure == accepted.blames
        ):
            # An edit that costs the model its reasoning is made only where a refusal is certain.
            guess = too_much - 1 if accepted.loses_thinking else int(too_much * _SHARE_OF_REFUSED)
            yield measure, max(enough, guess)


def _has_refused_images(plan: EditPlan) -> bool:
    return any(edit.kind == "refused" for edit in plan.edits.values())


def takes_images(recipient: Recipient) -> Observation:
    """Return the mark that a model has accepted an image, which holds for every credential."""
    return observation(recipient, "", "ever", "images", 1)._replace(id=recipient.model_id())


def observation(
    recipient: Recipient, secret: str, kind: Kind, measure: Measure, value: int
) -> Observation:
    """Return the ledger's row for a size that this model accepted, or for a limit that it has."""
    model = recipient.model.encode(errors="replace").decode()[: limits.NAME_CHARACTERS]
    own_id = recipient.limits_id(secret)
    return Observation(
        own_id, measure, kind, recipient.upstream.name, model, value, recipient.owner
    )
