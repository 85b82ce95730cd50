"""When an occurrence may be replaced. The projection API and the proxy both decide here."""

import re
from enum import StrEnum

from service.schemas.once import Keep, Rule

_FAMILY = "claude|opus|sonnet|haiku|fable|mythos"
_VERSION = re.compile(rf"(?:{_FAMILY})[-_. ]?v?([0-9]{{1,2}})(?:[-_.]([0-9]{{1,2}}))?(?![0-9])")
_LAST_UNBOUND = (5, 0)


class Verdict(StrEnum):
    """What became of an image in a request. All but the first mean that it was sent."""

    REPLACED = "replaced"
    UNSEEN = "unseen"
    NO_REPLY = "no_reply"
    OPEN_TURN = "open_turn"
    PROVIDER_OFF = "provider_off"
    MODEL_NOT_LISTED = "model_not_listed"
    BOUND_REASONING = "bound_reasoning"
    NO_READ_IMAGE = "no_read_image"
    SERVER_STATE = "server_state"
    LEDGER_ERROR = "ledger_error"


REMEDIES = {
    Verdict.UNSEEN: "None needed: this model had not answered it yet.",
    Verdict.NO_REPLY: "None needed: its reply was being regenerated.",
    Verdict.OPEN_TURN: "Its tool turn was still open. For long screenshot loops: --keep request.",
    Verdict.PROVIDER_OFF: "Switch the provider on: --on, or dsh's settings card.",
    Verdict.MODEL_NOT_LISTED: "Add the model to --models, or in dsh's settings card.",
    Verdict.BOUND_REASONING: "The model may reject an edited history. If it does not: --force.",
    Verdict.NO_READ_IMAGE: "Add our MCP server to the client, or `upstreams add --read-image`.",
    Verdict.SERVER_STATE: "None needed: the provider holds this history, so nothing is resent.",
    Verdict.LEDGER_ERROR: "See the server's log.",
}


def exclusion(rule: Rule, model: str) -> Verdict | None:
    """Why a whole request must be left alone, if it must."""
    if not rule.enabled:
        return Verdict.PROVIDER_OFF
    if rule.models and model not in rule.models:
        return Verdict.MODEL_NOT_LISTED
    if binds_reasoning(model) and model not in rule.force:
        return Verdict.BOUND_REASONING
    return None


def judge(keep: Keep, *, seen: bool, replied: bool, turn_ended: bool) -> Verdict:
    """`replied`: an assistant message follows the image. `turn_ended`: one without tool calls."""
    if not seen:
        return Verdict.UNSEEN
    if not replied:
        return Verdict.NO_REPLY
    if keep == "turn" and not turn_ended:
        return Verdict.OPEN_TURN
    return Verdict.REPLACED


def binds_reasoning(model: str) -> bool:
    """Claude models after 5.0 sign their thinking over all earlier messages. In doubt, yes."""
    named = [part for part in model.lower().split("/") if re.search(_FAMILY, part)]
    if not named:
        return False
    versions = [(int(major), int(minor or 0)) for major, minor in _VERSION.findall(named[-1])]
    return not versions or max(versions) > _LAST_UNBOUND
