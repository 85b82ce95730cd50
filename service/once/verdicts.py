"""What became of an image in a request, and what a user can do about it."""

from enum import StrEnum


class Verdict(StrEnum):
    """What became of one image. The values are stored in the counts, and shown to users."""

    REPLACED = "replaced"
    IN_THREAD = "in_thread"
    WITHHELD = "withheld"
    REFUSED = "refused"
    DEAD_LINK = "dead_link"
    # All the others say why the image stayed in.
    UNSEEN = "unseen"
    REPAIRED = "repaired"
    NO_REPLY = "no_reply"
    OPEN_TURN = "open_turn"
    NEWEST_GIVEN = "newest_given"
    PROVIDER_OFF = "provider_off"
    MODEL_NOT_LISTED = "model_not_listed"
    BOUND_REASONING = "bound_reasoning"
    NO_READ_IMAGE = "no_read_image"
    MCP_CONNECTING = "mcp_connecting"
    SERVER_STATE = "server_state"
    COMPUTER_USE = "computer_use"
    UNDECODABLE = "undecodable"
    STORE_FULL = "store_full"
    NOT_STORED = "not_stored"
    UNPARSED = "unparsed"
    UNKNOWN_API = "unknown_api"
    LEDGER_ERROR = "ledger_error"


SAVINGS = (Verdict.REPLACED, Verdict.IN_THREAD)

REMEDIES = {
    Verdict.WITHHELD: (
        "It was held back to meet a limit, and the model can fetch it. Send fewer images at once."
    ),
    Verdict.REFUSED: "The provider refused it, and a note went instead. Use a model with vision.",
    Verdict.DEAD_LINK: "The provider refused its URL, and a note went instead. Send the file.",
    Verdict.REPAIRED: "None needed: it was relabelled, converted, scaled or moved to be accepted.",
    Verdict.UNSEEN: "None needed: this model had not answered it yet.",
    Verdict.NO_REPLY: "None needed: its reply was being regenerated or continued.",
    Verdict.OPEN_TURN: (
        "None needed: its tool turn was still open. "
        "To send fewer, run `picledger once set NAME --keep request`."
    ),
    Verdict.NEWEST_GIVEN: "None needed: a new WebSocket gets your three newest images, once.",
    Verdict.PROVIDER_OFF: (
        "Image-once is off for this provider. "
        "Switch it on with `picledger once set NAME --on`, or in dsh's settings card."
    ),
    Verdict.MODEL_NOT_LISTED: (
        "The provider's rule lists other models. "
        "Add this one with `picledger once set NAME --models`, or in dsh's settings card."
    ),
    Verdict.BOUND_REASONING: (
        "This model rejects an edited history. To replace images anyway, run "
        "`picledger once set NAME --force MODEL`; it loses earlier reasoning."
    ),
    Verdict.NO_READ_IMAGE: (
        "The model had no tool to look again. Add picledger's MCP server to the client, "
        "or run `picledger upstreams add` with --read-image."
    ),
    Verdict.MCP_CONNECTING: "None needed: the client was still starting picledger's MCP server.",
    Verdict.SERVER_STATE: "None needed: the provider holds this history, so nothing is resent.",
    Verdict.COMPUTER_USE: (
        "The API takes no text in place of a computer call's screenshot. "
        "To send it once, use previous_response_id."
    ),
    Verdict.UNDECODABLE: "It is damaged, over 100 megapixels or of an unknown kind. Send another.",
    Verdict.STORE_FULL: (
        "There was no room to keep it. Run `picledger prune`, or raise max_storage or the quota."
    ),
    Verdict.NOT_STORED: "It had no stored copy yet. If this keeps rising, see the server's log.",
    Verdict.UNPARSED: "The body was invalid, too costly to read, or not in plain, gzip or zstd.",
    Verdict.UNKNOWN_API: "The proxy does not know this API; see the list in docs/image-once.md.",
    Verdict.LEDGER_ERROR: "Looking up what the model had seen failed. See the server's log.",
}
"""What a user can do about each verdict. NAME stands for the provider."""
