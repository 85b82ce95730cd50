"""A scripted Claude that keeps message threads, and checks them as Anthropic's API does."""

import gzip
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tests.support import wire_replies
from tests.support.agents import Opencode
from tests.support.model import Model, Request
from tests.support.origin import origin
from tests.support.provider import Provider, plain
from tests.support.wire_replies import Reply, halves

BETA, BOUND = "message-threads-2026-08-12", "claude-opus-5-6"
STORED = ("system", "tools")
FIXED = (
    *("model", "thinking", "tool_choice", "output_config", "context_management", "mcp_servers"),
    "cache_control",
)


@dataclass
class RichReply(Reply):
    blocks: list = field(default_factory=list)
    """These blocks follow the reply's others. Text with citations is streamed in deltas."""
    usage: dict = field(default_factory=dict)


@dataclass
class Thread:
    key: str
    fixed: list
    body: dict
    is_paused: bool
    state: str = "open"


class Rejected(Exception):
    def __init__(self, status, message, code=None, **details):
        message = message.decode() if isinstance(message, bytes) else message
        self.status, self.error = status, {"type": "invalid_request_error", "message": message}
        self.error |= {"details": {"error_code": code, **details}} if code else {}


class ThreadModel(Model):
    """A model that keeps threads. Each request has a `kind`, and in `seen` its whole history."""

    def __init__(self):
        super().__init__()
        self.provider = Provider(binding_model=BOUND)
        self.threads, self._lock = {}, threading.Lock()
        self.gateway = None
        """A gateway that `ignores` drops the field `thread`, and one that `refuses` gives 400."""
        self.unsupported = lambda body: None
        """This returns the names of anything in a request that threads do not support."""
        self.stores = True
        self.compresses = False
        self.failures = []
        """Each of these `Rejected` answers one request."""

    def respond(self, handler):
        if handler.command == "CONNECT":
            return super().respond(handler)
        raw = handler.read_body()
        request = Request(handler.path, handler.headers, raw)
        if handler.headers.get("Content-Encoding") == "gzip":
            request.body = json.loads(gzip.decompress(raw))
        if wire_replies.format_of(handler.path) is not wire_replies.messages:
            self.requests.append(request)
            request.kind = "other"
            return handler.answer(body=b'{"input_tokens": 1}', Content_Type="application/json")
        request.kind = (request.body.get("thread") or {}).get("type", "plain")
        if request.kind == "continue" and request.body["max_tokens"] == 1:
            request.kind = "probe"
        is_aside = request.kind != "probe" and self._is_aside(request)
        self.requests += [] if is_aside else [request]
        try:
            with self._lock:
                held = self._admit(request)
        except Rejected as rejected:
            request.status = 400 if rejected.status == 200 else rejected.status
            error = json.dumps({"type": "error", "error": rejected.error}).encode()
            return self._answer(handler, rejected.status, error)
        reply = Reply("A title")
        if not is_aside and request.kind != "probe":
            reply = self.queue.pop(0) if self.queue else self.otherwise(request)
            reply = reply(request) if callable(reply) else reply
        reply = replace(reply, **self.provider.sign(request.seen))
        whole, events = _message(reply, request.seen.body, held)
        self._store(request, held, reply, whole)
        if self.compresses and not request.body.get("stream"):
            return self._answer(handler, 200, json.dumps(whole).encode())
        return self._send(handler, request, lambda _: (whole, events), reply)

    def _is_aside(self, request):
        return request.kind != "continue" and self.is_aside(request)

    def _answer(self, handler, status, body):
        coding = {"Content_Encoding": "gzip"} if self.compresses else {}
        body = gzip.compress(body) if coding else body
        handler.answer(status, body, Content_Type="application/json", **coding)

    def _admit(self, request):
        """Rebuild the conversation, check it, and return the thread that it continues."""
        body, held = dict(request.body), None
        if self.failures:
            raise self.failures.pop(0)
        thread = body.pop("thread", None)
        if thread and self.gateway == "refuses":
            raise Rejected(400, "thread: Extra inputs are not permitted")
        if thread and not self.gateway:
            held = self._find(request, thread)
        if held:
            body |= held.body | {"messages": held.body["messages"] + body["messages"]}
        first = next(iter(body["messages"]), {"content": [{"type": "tool_result"}]})
        if any(block["type"] == "tool_result" for block in plain(first)["content"]):
            raise Rejected(400, "messages.0: a conversation cannot begin here")
        counted = {name: body.get(name) for name in (*STORED, "cache_control")}
        ttls = [*_ttls([counted["tools"], counted["system"], request.body["messages"]])]
        if len(ttls) + bool(counted["cache_control"]) > 4 or ttls != sorted(ttls):
            raise Rejected(400, "cache_control: too many blocks, or their ttls are out of order")
        request.seen = Request(request.path, request.headers, request.raw)
        request.seen.body = body
        if refusal := self.provider.refusal(request.seen):
            raise Rejected(*refusal)
        if held:
            held.state = "in flight"
        return held

    def _find(self, request, thread):
        if BETA not in _betas(request):
            raise Rejected(400, "thread: Extra inputs are not permitted")
        if (names := self.unsupported(request.body)) is not None:
            raise Rejected(400, "Not supported", "thread_unsupported_request", unsupported=names)
        if thread["type"] == "create":
            return None
        held = self.threads.get(thread["previous_message_id"])
        if not held or held.key != request.headers.get("x-api-key"):
            raise Rejected(404, "Not found", "thread_not_found")
        if held.state != "open":
            code = "continue_in_flight" if held.state == "in flight" else "already_continued"
            raise Rejected(400, "It was used", f"thread_{code}")
        if held.fixed != _fixed(request):
            raise Rejected(400, "A field differs", "thread_fingerprint_mismatch")
        if request.body.keys() & STORED or not (request.body["messages"] or held.is_paused):
            raise Rejected(400, "This is no valid continuation")
        return held

    def _store(self, request, held, reply, whole):
        """Store a reply's thread, even one that must not be continued, as the real API may."""
        if held:
            held.state = "continued"
        if request.kind != "plain" and self.stores and not self.gateway and reply.fault != "status":
            body = request.seen.body
            said = {"role": "assistant", "content": whole["content"]}
            kept = {name: body[name] for name in STORED if name in body}
            kept["messages"] = [*body["messages"], said]
            key, is_paused = request.headers.get("x-api-key"), reply.stop == "pause_turn"
            self.threads[whole["id"]] = Thread(key, _fixed(request), kept, is_paused)


def as_seen(body):
    """Return a request as a model sees it, with a run of assistant messages joined into one."""
    messages = []
    for message in plain(body["messages"]):
        if messages and messages[-1]["role"] == message["role"] == "assistant":
            messages[-1]["content"] += message["content"]
        else:
            messages.append(message)
    return json.dumps([plain([body.get(name) for name in STORED]), messages], sort_keys=True)


def _betas(request):
    return {beta.strip() for beta in request.headers.get("anthropic-beta", "").split(",")}


def _fixed(request):
    return [*map(request.body.get, FIXED), _betas(request), "fallbacks" in request.body]


def _ttls(value):
    if isinstance(value, dict):
        yield from _ttls(value.get("content"))
        yield from [value["cache_control"].get("ttl", "5m")] if value.get("cache_control") else []
    elif isinstance(value, list):
        for item in value:
            yield from _ttls(item)


def _tokens(value):
    if isinstance(value, dict):
        return 50 if value.get("type") == "image" else _tokens([*value.values()])
    return sum(map(_tokens, value)) if isinstance(value, list) else len(str(value)) // 4 + 1


def _message(reply, body, held):
    """Return the whole message and its events. What a thread held counts as cached."""
    total, cached = (
        _tokens(plain([one.get(name) for name in (*STORED, "messages")])) if one else 0
        for one in (body, held and held.body)
    )
    usage = {"input_tokens": total - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
    whole, lines = wire_replies.messages(reply)
    events = [json.loads(line.partition("data:")[2]) for line in lines]
    more = []
    for index, block in enumerate(getattr(reply, "blocks", []), len(whole["content"])):
        opening, deltas = block, []
        if block.get("citations"):
            opening = block | {"text": "", "citations": []}
            deltas = [{"type": "citations_delta", "citation": one} for one in block["citations"]]
            deltas += [{"type": "text_delta", "text": part} for part in halves(block["text"])]
        more.append({"type": "content_block_start", "index": index, "content_block": opening})
        more += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        more.append({"type": "content_block_stop", "index": index})
        whole["content"].append(block)
    events[0]["message"]["usage"] = usage
    whole["usage"] = events[-2]["usage"] = usage | getattr(reply, "usage", {})
    return whole, wire_replies.named([*events[:-2], *more, *events[-2:]])


@contextmanager
def scripted_claude():
    model = ThreadModel()
    with origin(model.respond) as model.url:
        yield model


def switch_threads_on(server, model):
    """Switch threads on for every upstream that leads to `model`."""
    for one in server.api.get("/api/upstreams").json():
        if (one["url"] + "/").startswith(model.url + "/"):
            changed = {"url": one["url"], "threads": True}
            server.api.put(f"/api/upstreams/{one['name']}", json=changed).raise_for_status()


class OpencodeOnClaude(Opencode):
    def name_provider(self):
        super().name_provider()
        config = json.loads((self.folder / ".config/opencode/opencode.json").read_text())
        provider = config["provider"]["mock"]
        model = provider["models"]["vision-1"] | {"reasoning": True}
        provider |= {"npm": "@ai-sdk/anthropic", "models": {BOUND: model}}
        self.write(".config/opencode/opencode.json", config | {"model": f"mock/{BOUND}"})
