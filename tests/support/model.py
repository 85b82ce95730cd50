"""A scripted model on loopback, which speaks all three APIs and keeps what it was sent."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property

from tests.support.origin import origin
from tests.support.wire_replies import BY_ROUTE, Reply


@dataclass
class Request:
    path: str
    headers: Message
    raw: bytes = field(repr=False)

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @property
    def images(self):
        return len(re.findall(rb'"data:image/\w+;base64,|"type": ?"base64"', self.raw))

    @property
    def placeholders(self):
        found = re.findall(r"\[An image was shown to you.*?\.\]", self.raw.decode())
        return [json.loads(f'"{text}"') for text in found]


class Model:
    """It gives the replies in `queue`, and after those whatever `otherwise` returns."""

    def __init__(self):
        self.url, self.requests, self.queue = None, [], []
        self.otherwise = lambda request: Reply(f"Reply {len(self.requests)}.")
        self.is_aside = lambda request: False

    def respond(self, handler):
        request = Request(handler.path, handler.headers, handler.read_body())
        form = BY_ROUTE.get(handler.path.partition("?")[0].rpartition("/")[2])
        if form and self.is_aside(request):
            reply = Reply("A title")
        else:
            self.requests.append(request)
            if form is None:
                return handler.answer(body=b'{"input_tokens": 1}', Content_Type="application/json")
            reply = self.queue.pop(0) if self.queue else self.otherwise(request)
            reply = reply(request) if callable(reply) else reply
        if reply.fault == "status":
            return handler.answer(
                500, b'{"error": {"message": "scripted"}}', Content_Type="application/json"
            )
        whole, events = form(reply)
        streamed = re.search(rb'"stream": ?true', request.raw)
        pieces = events if streamed else re.findall(r".{1,99}", json.dumps(whole))
        handler.begin_chunks(Content_Type="text/event-stream" if streamed else "application/json")
        for piece in pieces[:-1] if reply.fault == "cut" else [*pieces, ""]:
            handler.chunk(piece.encode())
        return None


@contextmanager
def scripted_model():
    model = Model()
    with origin(model.respond) as model.url:
        yield model
