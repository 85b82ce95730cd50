"""What became of an image in a request, and what a user can do about it."""

from enum import StrEnum


class Verdict(StrEnum):
    """The values are stored in the counts, and shown to users."""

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
    Verdict.WITHHELD: "Held back to meet a limit; the model can fetch it. Send fewer at once.",
    Verdict.REFUSED: "The provider refused it, and a note went instead. Use a model with vision.",
    Verdict.DEAD_LINK: "The provider refused its URL, and a note went instead. Send the file.",
    Verdict.REPAIRED: "None needed: it was relabelled, converted, scaled or moved to be accepted.",
    Verdict.UNSEEN: "None needed: this model had not answered it yet.",
    Verdict.NO_REPLY: "None needed: its reply was being regenerated or continued.",
    Verdict.OPEN_TURN: "None needed: its tool turn was still open. To send fewer: --keep request.",
    Verdict.NEWEST_GIVEN: "None needed: a new WebSocket gets your three newest images, once.",
    Verdict.PROVIDER_OFF: "Switch the provider on: --on, or dsh's settings card.",
    Verdict.MODEL_NOT_LISTED: "Add the model to --models, or in dsh's settings card.",
    Verdict.BOUND_REASONING: "Set a --max limit, or --force. The model then loses some thinking.",
    Verdict.NO_READ_IMAGE: "Add our MCP server to the client, or `upstreams add --read-image`.",
    Verdict.MCP_CONNECTING: "None needed: the client was still starting our MCP server.",
    Verdict.SERVER_STATE: "None needed: the provider holds this history, so nothing is resent.",
    Verdict.COMPUTER_USE: "No text may replace it. To send it once, use previous_response_id.",
    Verdict.UNDECODABLE: "It is damaged, over 100 megapixels or of an unknown kind. Send another.",
    Verdict.STORE_FULL: "No room to keep it: `picledger prune`, or raise max_storage or the quota.",
    Verdict.NOT_STORED: "It had no stored copy yet. If this keeps rising, see the server's log.",
    Verdict.UNPARSED: "The body was invalid, too costly to read, or not in plain, gzip or zstd.",
    Verdict.UNKNOWN_API: "The proxy knows only the APIs that docs/image-once.md lists.",
    Verdict.LEDGER_ERROR: "See the server's log.",
}
