"""When an occurrence may be replaced. The projection API and the proxy both decide here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from picledger.once.verdicts import Verdict
from picledger.schemas.once import Keep, Rule

# Images are replaced this many at a time, since each replacement costs the prompt cache.
BATCH = 8
_NEWEST_KEPT = 3

_FAMILY = "claude|opus|sonnet|haiku|fable|mythos"
_VERSION = re.compile(rf"(?:{_FAMILY})[-_. ]?v?([0-9]{{1,2}})(?:[-_.]([0-9]{{1,2}}))?(?![0-9])")
_LAST_EDITABLE_VERSION = (5, 0)


@dataclass(frozen=True, slots=True)
class Occurrence:
    """What the policy needs to know of an image in a request."""

    identity: str
    """A string that is equal for all copies of one picture."""
    is_seen: bool
    step: int
    """How many replies come before it."""
    is_from_tool: bool
    call: str | None = None
    """A hash of the tool calls that returned it, if they are known."""
    was_asked_for: bool = False
    """Whether those calls gave `read_image` the id of an earlier image."""


def exclusion(rule: Rule, model: str) -> Verdict | None:
    """Return why a rule leaves a whole request alone, or None if it does not."""
    if not rule.enabled:
        return Verdict.PROVIDER_OFF
    if rule.models and model not in rule.models:
        return Verdict.MODEL_NOT_LISTED
    return None


def binds_reasoning(model: str) -> bool:
    """Return whether a model signs its thinking over all earlier messages.

    Claude models after 5.0 do. So does any whose version cannot be read, to be safe.
    """
    named = [part for part in model.lower().split("/") if re.search(_FAMILY, part)]
    if not named:
        return False
    versions = [(int(major), int(minor or 0)) for major, minor in _VERSION.findall(named[-1])]
    return not versions or max(versions) > _LAST_EDITABLE_VERSION


def decide(keep: Keep, images: Sequence[Occurrence], *, replies: int, ended: int) -> list[Verdict]:
    """Return a verdict for each image of a conversation.

    The conversation has `replies` finished replies. The first `ended` are of turns that have ended.
    """
    verdicts = []
    for image in images:
        if not image.is_seen:
            verdicts.append(Verdict.UNSEEN)
        elif image.step >= replies:
            verdicts.append(Verdict.NO_REPLY)
        elif image.step >= ended and keep != "request":
            verdicts.append(Verdict.OPEN_TURN)
        else:
            verdicts.append(Verdict.REPLACED)
    if keep == "batch":
        _replace_in_batches(images, verdicts, ended)
    return verdicts


def keep_newest_given(images: Sequence[Occurrence], verdicts: list[Verdict]) -> None:
    """Keep the newest images that the person gave, for a provider that will hold them."""
    given = [at for at, image in enumerate(images) if not image.is_from_tool]
    for at in given[-_NEWEST_KEPT:]:
        if verdicts[at] is Verdict.REPLACED:
            verdicts[at] = Verdict.NEWEST_GIVEN


def _replace_in_batches(images: Sequence[Occurrence], verdicts: list[Verdict], ended: int) -> None:
    """Replay the open turn step by step, so that each request agrees with those before it."""
    steps: dict[int, list[int]] = {}
    history = _EarlierImages(images, verdicts)
    for at, image in enumerate(images):
        if image.is_from_tool and image.step > ended:
            steps.setdefault(image.step, []).append(at)
        else:
            history.add(at)
    returned: list[int] = []
    waiting: list[int] = []
    for latest in steps.values():
        fetched_again = {at for at in latest if history.is_fetched_again(images[at])}
        for at in latest:
            history.add(at)
        returned += latest
        waiting += [
            a for a in latest if verdicts[a] is Verdict.OPEN_TURN and a not in fetched_again
        ]
        first_kept = min(latest[0], returned[-_NEWEST_KEPT:][0])
        while len(waiting) >= BATCH and waiting[BATCH - 1] < first_kept:
            for at in waiting[:BATCH]:
                verdicts[at] = Verdict.REPLACED
            del waiting[:BATCH]


class _EarlierImages:
    """Tells a picture that the model asked for again from a screen that has not changed."""

    def __init__(self, images: Sequence[Occurrence], verdicts: Sequence[Verdict]) -> None:
        self._images, self._verdicts = images, verdicts
        self._copies: dict[str, list[int]] = {}
        self._returned_by: dict[str, set[str]] = {}

    def add(self, at: int) -> None:
        image = self._images[at]
        self._copies.setdefault(image.identity, []).append(at)
        if image.call:
            self._returned_by.setdefault(image.call, set()).add(image.identity)

    def is_fetched_again(self, image: Occurrence) -> bool:
        """Return whether the model asked for this picture after all its copies were replaced."""
        if image.was_asked_for:
            return True
        copies = self._copies.get(image.identity)
        if not copies or any(self._verdicts[at] is not Verdict.REPLACED for at in copies):
            return False
        if image.call is None or not self._images[copies[0]].is_from_tool:
            return True
        return self._returned_by.get(image.call) == {image.identity}
