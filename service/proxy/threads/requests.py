"""Reading a Messages request as a step in a thread, and writing it as one."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from picledger.concurrency.spool import Bytes
from picledger.proxy.formats import messages
from picledger.proxy.threads import hashing
from picledger.schemas import documents
from picledger.schemas.documents import Json, fingerprint

BETA = "message-threads-2026-08-12"

_MOST_MARKERS = 4
_STORED_FIELDS = ("tools", "system")
# These may change within a thread. Any other field is taken to be fixed, also an unknown one.
_FREE_FIELDS = {
    *("max_tokens", "stream", "metadata", "stop_sequences", "temperature", "top_k", "top_p"),
    *("service_tier", "server_timeout_minutes", "diagnostics", "container"),
}
# A platform may name the model in its path instead, and want the API's version in the body.
_ADDRESS_FIELDS = ("model", "anthropic_version")
_MESSAGES = msgspec.json.Decoder(list[msgspec.Raw])


class HeldThread(NamedTuple):
    """A thread that the provider is believed to hold."""

    message_id: str
    input_tokens: int
    """A continuation that really had this history reports at least this many tokens."""
    is_paused: bool
    """Whether its last reply ended in `pause_turn`, so that it can go on with no new message."""
    stored_ttls: tuple[str, ...]
    """The lifetimes of the cache markers on its tools and system prompt."""
    replaced_after: str
    """If it has just been created in place of a lost thread, the error code that said so."""


class Continuation(NamedTuple):
    """How to cut a request so that it continues a thread."""

    thread: HeldThread
    start: int
    """The index of the first message to send."""
    marker: Json | None
    """A cache marker to put at the end, because all of the client's are in the part not sent."""


@dataclass(frozen=True)
class RequestOutline:
    """The hashes of a request, from the widest scope to the narrowest, and its cache markers."""

    model_key: str
    """The hash of the upstream, the provider key and the model."""
    settings_key: str
    """The hash of `model_key`, the betas, and the fixed fields but the system prompt and tools."""
    conversation_key: str
    """The hash of `settings_key`, the system prompt, the tools and the first message."""
    history: str
    """The hash of `settings_key`, the system prompt, the tools and all the messages."""
    cuts: Mapping[int, str]
    """The hash up to the end of each reply, keyed by how many messages that covers."""
    stored_markers: Sequence[Json]
    message_markers: Sequence[Sequence[Json]]
    has_automatic_marker: bool
    ends_with_user: bool
    probe: bytes
    """A one-word continuation of a thread that cannot exist, for the same model."""

    def continuation(self, start: int, thread: HeldThread) -> Continuation | None:
        """Return how to continue `thread` from a cut, or None if that would change anything."""
        if start == len(self.message_markers) and not thread.is_paused:
            return None  # the client wants its last message completed
        sent = [marker for markers in self.message_markers[start:] for marker in markers]
        unsent = [] if thread.stored_ttls else [*self.stored_markers]
        unsent += [marker for markers in self.message_markers[:start] for marker in markers]
        moved = unsent[-1:] if not sent and not self.has_automatic_marker else []
        ttls = [*thread.stored_ttls, *lifetimes(sent + moved)]
        is_too_many = len(ttls) + self.has_automatic_marker > _MOST_MARKERS
        is_out_of_order = ttls != sorted(ttls)  # the API wants every "1h" before any "5m"
        if is_too_many or is_out_of_order or (moved and not self.ends_with_user):
            return None
        return Continuation(thread, start, moved[0] if moved else None)


def lifetimes(markers: Sequence[Json]) -> tuple[str, ...]:
    return tuple("1h" if marker.get("ttl") == "1h" else "5m" for marker in markers)


def outline(body: Bytes, account: object, headers: object) -> RequestOutline | None:
    """Outline a request, or return None if threads do not support it or it has its own.

    `account` stands for whom a thread belongs to, and `headers` for those that must stay the same.
    Messages are parsed one at a time. Malformed input may raise any exception.
    """
    raw = documents.fields_of(body)
    history = _MESSAGES.decode(raw.pop(messages.HISTORY, b"[]"))
    fields = {name: _load(value) for name, value in raw.items()}
    if "thread" in fields or not history or not _is_supported(fields):
        return None
    stored_markers: list[Json] = []
    stored = [hashing.as_blocks(fields.pop(name, None)) for name in _STORED_FIELDS]
    address = {name: fields[name] for name in _ADDRESS_FIELDS if name in fields}
    fixed = {name: value for name, value in fields.items() if name not in _FREE_FIELDS}
    container = fields.get("container")
    skills = container.get("skills") if isinstance(container, dict) else None
    model_key = fingerprint(account, address)
    settings_key = fingerprint(model_key, headers, fixed, skills)

    hashes = [fingerprint(settings_key, hashing.normal_form(stored, stored_markers))]
    markers: list[list[Json]] = [[] for _ in history]
    roles = []
    for message, own_markers in zip(map(_load, history), markers, strict=True):
        hashes.append(hashing.with_message(hashes[-1], message, own_markers))
        roles.append(message["role"])
    has_automatic_marker = bool(fields.get("cache_control"))
    if len(stored_markers) + sum(map(len, markers)) + has_automatic_marker > _MOST_MARKERS:
        return None
    cuts = {
        count: hashes[count]
        for count, role in enumerate(roles, 1)
        if role == "assistant" and roles[count : count + 1] != ["assistant"]
    }
    return RequestOutline(
        model_key,
        settings_key,
        hashes[1],
        hashes[-1],
        cuts,
        stored_markers,
        markers,
        has_automatic_marker,
        ends_with_user=roles[-1] == "user",
        probe=_probe(address),
    )


def write(body: Bytes, continuation: Continuation | None) -> tuple[bytes, int | None]:
    """Write the request that continues a thread, or else creates one, in the client's own bytes.

    It also returns how many images a continuation sends.
    """
    fields: Json = documents.fields_of(body)
    if continuation is None:
        return documents.dump(fields | {"thread": {"type": "create"}}), None
    new: list[Any] = _MESSAGES.decode(fields[messages.HISTORY])[continuation.start :]
    parsed = [*map(_load, new)]
    images = len(messages.read_request({messages.HISTORY: parsed}).images)
    if continuation.marker:
        *blocks, last = hashing.as_blocks(parsed[-1]["content"])
        new[-1] = parsed[-1] | {"content": [*blocks, last | {"cache_control": continuation.marker}]}
    fields = {name: value for name, value in fields.items() if name not in _STORED_FIELDS}
    thread = _continuing(continuation.thread.message_id)
    return documents.dump(fields | {messages.HISTORY: new, "thread": thread}), images


def _is_supported(fields: Json) -> bool:
    """A token from an earlier reply is valid only with the request that it was made for."""
    has_token = fields.get("fallback_credit_token") or (fields.get("resumption") or {}).get("token")
    edits = (fields.get("context_management") or {}).get("edits") or []
    return not (has_token or fields.get("compaction")) and all(map(_keeps_everything, edits))


def _keeps_everything(edit: Json) -> bool:
    is_about_thinking = str(edit.get("type")).startswith("clear_thinking")
    return is_about_thinking and edit.get("keep") in ("all", {"type": "all"})


def _probe(address: Json) -> bytes:
    word = {"max_tokens": 1, messages.HISTORY: [{"role": "user", "content": "Hi"}]}
    # It is shaped like a real id, which is in base 58.
    made_up = "msg_01" + secrets.token_hex(11).replace("0", "z")
    return documents.dump(address | word | {"thread": _continuing(made_up)})


def _continuing(message_id: str) -> Json:
    return {"type": "continue", "previous_message_id": message_id}


def _load(raw: msgspec.Raw) -> Any:
    return documents.load(bytes(raw))
