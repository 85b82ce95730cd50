"""A scripted model on loopback, which speaks every wire format and keeps what it was sent."""

import gzip
import json
import re
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from functools import cached_property, partial

import pybase64
import zstandard

from tests.support import wire_replies
from tests.support.origin import origin
from tests.support.provider import Provider
from tests.support.sockets import ProviderSocket
from tests.support.wire_replies import Reply

_CODINGS = {
    "gzip": gzip.decompress,
    "zstd": lambda body: zstandard.ZstdDecompressor().decompressobj().decompress(body),
}


@dataclass
class Request:
    path: str
    headers: Message
    raw: bytes = field(repr=False)
    status: int = 200
    whole: "Request | None" = field(default=None, repr=False)
    """On a socket, this is the request with all the history that the provider held for it."""

    def __post_init__(self):
        """Decompress the body into `raw`, and keep its size as it came in `wire_bytes`."""
        self.wire_bytes = len(self.raw)
        if decompress := _CODINGS.get(self.headers.get("content-encoding")):
            with suppress(OSError, zstandard.ZstdError):
                self.raw = decompress(self.raw)

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @cached_property
    def pictures(self):
        """Return each inline image as a pair of its label, or None, and its bytes."""
        return [(label, _decoded(data)) for label, data in _images_in(self.body)]

    @property
    def images(self):
        return len(self.pictures)

    @property
    def notes(self):
        """Return the notes that the proxy wrote about images."""
        found = re.findall(r"\[(?:An|This) image .*?\.\]", self.raw.decode())
        return [json.loads(f'"{text}"') for text in found]

    @property
    def placeholders(self):
        return [note for note in self.notes if note.startswith("[An image was shown to you")]


def _decoded(data):
    """Decode base64 in either alphabet, since Google's SDK sends the URL-safe one."""
    return pybase64.b64decode(data.replace("-", "+").replace("_", "/"))


def _images_in(value):
    if isinstance(value, str) and (uri := re.match(r"data:(image/[\w.+-]+);base64,", value)):
        yield uri[1], value[uri.end() :]
    elif isinstance(value, list):
        for item in value:
            yield from _images_in(item)
    elif isinstance(value, dict):
        label = value.get("media_type") or value.get("mimeType") or value.get("mime_type")
        if label and isinstance(value.get("data"), str):
            yield label, value["data"]
        for key, item in value.items():
            if key == "images" and "role" in value:
                yield from ((None, data) for data in item)
            else:
                yield from _images_in(item)


class Model:
    """A model that gives the replies in `queue`, and after those whatever `otherwise` returns.

    `provider` decides what it refuses. `requests` holds every request, refused or not.
    """

    def __init__(self):
        self.url, self.requests, self.queue = None, [], []
        self.otherwise = lambda request: Reply(f"Reply {len(self.requests)}.")
        self.is_aside = lambda request: False
        self.provider = Provider()
        self.has_sockets, self.sockets, self.warm_ups = False, [], []
        self.stored_histories = {}
        """The history of each response that a socket stored, which any socket may continue."""

    @property
    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    def respond(self, handler):
        if handler.command == "CONNECT":  # a client that tries to leave the machine
            return handler.answer(403)
        if "Sec-WebSocket-Key" in handler.headers:
            if not self.has_sockets:
                return handler.answer(426)
            self.sockets.append(socket := ProviderSocket(self, handler))
            return socket.serve(partial(Request, handler.path, handler.headers))
        request = Request(handler.path, handler.headers, handler.read_body())
        form = wire_replies.format_of(handler.path)
        if form and self.is_aside(request):
            return self._send(handler, request, form, Reply("A title"))
        self.requests.append(request)
        if form is None:
            counted = b'{"input_tokens": 1, "totalTokens": 1}'
            return handler.answer(body=counted, Content_Type="application/json")
        if refusal := self.provider.refusal(request):
            return self._refuse(handler, request, form, *refusal)
        reply = self.next_reply(request)
        if form is wire_replies.messages:
            reply = replace(reply, **self.provider.sign(request))
        return self._send(handler, request, form, reply)

    def next_reply(self, request):
        reply = self.queue.pop(0) if self.queue else self.otherwise(request)
        return reply(request) if callable(reply) else reply

    def _refuse(self, handler, request, form, status, message):
        request.status, body = 400 if status == 200 else status, message
        if isinstance(message, str):
            error = {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": message},
            }
            body = json.dumps({"error": message} if form is wire_replies.ollama else error).encode()
        handler.answer(status, body, Content_Type="application/json")

    def _send(self, handler, request, form, reply):
        if reply.fault == "status":
            request.status = 500
            return handler.answer(
                500, b'{"error": {"message": "scripted"}}', Content_Type="application/json"
            )
        whole, events = form(reply)
        media_type = "application/json"
        if form is wire_replies.ollama and not re.search(rb'"stream": ?false', request.raw):
            pieces, media_type = events, "application/x-ndjson"
        elif "alt=sse" in request.path or re.search(rb'"stream": ?true', request.raw):
            pieces, media_type = events, "text/event-stream"
        elif ":streamGenerateContent" in request.path:
            pieces = ["[", ",\r\n".join(event.removeprefix("data:") for event in events), "]"]
        else:
            pieces = re.findall(r".{1,99}", json.dumps(whole))
        handler.begin_chunks(Content_Type=media_type)
        for piece in pieces[:-1] if reply.fault == "cut" else [*pieces, ""]:
            handler.chunk(piece.encode())
        return None


@contextmanager
def scripted_model():
    model = Model()
    with origin(model.respond) as model.url:
        yield model
