"""Telling the client and the counters what became of a request's images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from picledger.once.usage import ImageCount
from picledger.once.verdicts import SAVINGS, Verdict
from picledger.proxy.conversation import Conversation
from picledger.proxy.edits import EditPlan
from picledger.proxy.facts import RequestFacts

_VERDICT_BY_KIND = {
    "placeholder": Verdict.REPLACED,
    "withheld": Verdict.WITHHELD,
    "undecodable": Verdict.UNDECODABLE,
    "refused": Verdict.REFUSED,
    "unlinked": Verdict.DEAD_LINK,
}
_NEEDS_NO_REASON = {*SAVINGS, Verdict.WITHHELD, Verdict.UNSEEN, Verdict.REPAIRED}


def counts(facts: RequestFacts, plan: EditPlan) -> list[ImageCount]:
    """Count each image, and then those attachments that a note replaces."""
    counted = []
    for part, verdict in zip_longest(facts.parts, plan.verdicts):
        edit, is_moved = (
            plan.edits.get(part.index),
            plan.binding.moves_images and part.in_tool_result,
        )
        if edit and not edit.sends_image:
            verdict = _VERDICT_BY_KIND[edit.kind]
        elif (edit or is_moved) and verdict is Verdict.UNSEEN:
            verdict = Verdict.REPAIRED
        counted += [ImageCount(verdict, 1, part.encoded_bytes)] if verdict else []
    return counted


def screenshots(conversation: Conversation) -> list[ImageCount]:
    """Count the screenshots of computer calls, which are always sent."""
    return [ImageCount(Verdict.COMPUTER_USE, 1, size) for size in conversation.screenshot_sizes]


def in_thread(
    counted: Sequence[ImageCount], plan: EditPlan | None, new_images: int
) -> list[ImageCount]:
    """Return the counts for a request of whose images a thread held all but `new_images`."""
    counts = [*counted]
    inline = [*filter(plan.sends, range(len(plan.verdicts)))] if plan else range(len(counts))
    for from_end, index in enumerate(reversed(inline)):
        if from_end >= new_images:
            counts[index] = counts[index]._replace(verdict=Verdict.IN_THREAD)
        elif counts[index].verdict is Verdict.BOUND_REASONING:
            counts[index] = counts[index]._replace(verdict=Verdict.UNSEEN)
    return counts


def on_the_wire(
    first: Sequence[ImageCount], final: Sequence[ImageCount], saved_bytes: int | None
) -> list[ImageCount]:
    """Return the counts of the `final` try, with only the savings that are real.

    An image that the `first` try sent is not saved. The others share `saved_bytes`, which allows
    for notes, compression and every try. If that is None, nothing counts as saved.
    """
    saved = [
        one
        for earlier, one in zip(first, final, strict=False)
        if earlier.verdict in SAVINGS and one.verdict in SAVINGS and saved_bytes is not None
    ]
    left_out = sum(one.bytes for one in saved)
    real = min(max(saved_bytes or 0, 0), left_out)
    return [one for one in final if one.verdict not in SAVINGS] + [
        one._replace(bytes=one.bytes * real // (left_out or 1)) for one in saved
    ]


def header(counted: Iterable[ImageCount], plan: EditPlan | None = None, retries: int = 0) -> str:
    """Return the value of `X-Picledger-Once`."""
    images = Counter[Verdict]()
    for count in counted:
        images[count.verdict] += count.images
    edits = plan.edits.values() if plan else []
    inlined = images.total() - sum(not edit.sends_image for edit in edits)
    inlined -= images[Verdict.IN_THREAD]
    optional = {
        "threaded": images[Verdict.IN_THREAD],
        "repaired": sum(not edit.is_removal for edit in edits) - images[Verdict.REFUSED],
        "withheld": images[Verdict.WITHHELD],
        "refused": images[Verdict.REFUSED],
        "tool-images": "moved" if plan and plan.binding.moves_images else "",
        "attempts": retries + 1 if retries else 0,
        "thinking": "dropped" if plan and plan.loses_thinking else "",
        "reason": ",".join(sorted(images.keys() - _NEEDS_NO_REASON)),
    }
    always = [f"inlined={inlined}", f"offloaded={images[Verdict.REPLACED]}"]
    return "; ".join(always + [f"{name}={value}" for name, value in optional.items() if value])
