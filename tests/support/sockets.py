"""WebSockets for scripted servers, and a provider and a client of the Responses API over one."""

import json
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace

import openai
from websockets.exceptions import ConnectionClosed
from websockets.extensions.permessage_deflate import ServerPerMessageDeflateFactory
from websockets.frames import DATA_OPCODES, Opcode
from websockets.protocol import OPEN
from websockets.server import ServerProtocol

from tests.support import wire_replies

LOST = "previous_response_not_found"


class ServerSocket:
    """Accepts the upgrade that a handler of `origin` got. Iterating gives the client's messages."""

    def __init__(self, handler, *, deflate=(), headers=(), max_size=None, subprotocols=None):
        self._handler, self.wire_bytes = handler, 0
        self.protocol = ServerProtocol(
            extensions=[] if deflate is None else [ServerPerMessageDeflateFactory(**dict(deflate))],
            subprotocols=subprotocols,
            max_size=max_size,
        )
        handler.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        fields = "".join(f"{name}: {value}\r\n" for name, value in handler.headers.items())
        self.protocol.receive_data(f"{handler.requestline}\r\n{fields}\r\n".encode())
        response = self.protocol.accept(*self.protocol.events_received())
        response.headers.update(headers)
        self.protocol.send_response(response)
        self._flush()

    def __iter__(self):
        frames = []
        while self.protocol.state is OPEN and (data := self._handler.rfile.read1(1 << 20)):
            self.wire_bytes += len(data)
            self.protocol.receive_data(data)
            self._flush()
            for frame in self.protocol.events_received():
                frames += [frame] if frame.opcode in DATA_OPCODES else []
                if frame.fin and frame.opcode in DATA_OPCODES:
                    whole = b"".join(one.data for one in frames)
                    yield whole.decode() if frames[0].opcode is Opcode.TEXT else whole
                    frames = []
        while self.protocol.close_sent and self._handler.rfile.read1(1 << 20):
            pass  # a reset could destroy the close frame

    def send(self, message):
        if isinstance(message, bytes):
            self.protocol.send_binary(message)
        else:
            text = message if isinstance(message, str) else json.dumps(message)
            self.protocol.send_text(text.encode())
        self._flush()

    def close(self, code, reason=""):
        self.protocol.send_close(code, reason)
        self._flush()

    def cut(self):
        with suppress(OSError):
            self._handler.connection.shutdown(socket.SHUT_RDWR)

    def _flush(self):
        for data in self.protocol.data_to_send():
            if data:
                self._handler.connection.sendall(data)
            else:
                with suppress(OSError):
                    self._handler.connection.shutdown(socket.SHUT_WR)


class ProviderSocket:
    """One socket of a scripted `Model`.

    It holds each lane's last response with its history, and a failure drops that. The limit on
    bytes applies to a frame. All others apply to the whole conversation.
    """

    def __init__(self, model, handler):
        self._model, self._lanes = model, {}
        self.socket = ServerSocket(handler, max_size=model.provider.max_request_bytes)

    def forget(self):
        self._lanes.clear()

    def serve(self, request_of):
        """Answer each request. `request_of` makes a `Request` of a body."""
        for text in self.socket:
            if (body := json.loads(text))["type"] != "response.create":
                self.socket.send({"type": "unknown.echo", "of": body})
                continue
            lane = {"stream_id": body["stream_id"]} if "stream_id" in body else {}
            for event in self._answer(body, request_of(text.encode())):
                if event is None:
                    return self.socket.cut()
                self.socket.send(event | lane)
        return None

    def _answer(self, body, request):
        model, lane, previous = self._model, body.get("stream_id"), body.get("previous_response_id")
        known = model.stored_histories | dict(self._lanes.values())
        held = known.get(previous) if previous else []
        self._lanes.pop(lane, None)
        history = (held or []) + body["input"]
        request.whole = replace(request, raw=json.dumps(body | {"input": history}).encode())
        is_warm_up = body.get("generate") is False
        (model.warm_ups if is_warm_up else model.requests).append(request)
        if held is None:
            return [_error(request, 400, f"Previous response '{previous}' not found.", LOST)]
        if "stream" in body and not body["stream"]:
            return [_error(request, 400, "A socket always streams.")]
        calls = {item.get("call_id") for item in history if item.get("type") == "function_call"}
        for item in history:
            if item.get("type") == "function_call_output" and item["call_id"] not in calls:
                return [_error(request, 400, "No tool call found for function call output.")]
        if refusal := replace(model.provider, max_request_bytes=None).refusal(request.whole):
            return [_error(request, *refusal)]
        reply = wire_replies.Reply("") if is_warm_up else model.next_reply(request)
        if reply.fault == "status":
            return [_error(request, 500, "scripted")]
        whole, stream = wire_replies.responses(reply)
        events = [json.loads(event.partition("data:")[2]) for event in stream]
        if is_warm_up:
            whole, events = whole | {"output": []}, [events[0], events[-1]]
        events[-1]["response"]["output"] = []  # the items came in events of their own
        self._lanes[lane] = whole["id"], history + whole["output"]
        if body.get("store") is not False:
            model.stored_histories.update([self._lanes[lane]])
        return [*events[:-1], None] if reply.fault == "cut" else events


def _error(request, status, message, code=None):
    request.status = 400 if status == 200 else status
    message = message.decode() if isinstance(message, bytes) else message
    error = {"type": "invalid_request_error", "code": code, "message": message}
    return {"type": "error", "status": status, "error": error}


class Refused(openai.OpenAIError):
    def __init__(self, event):
        super().__init__(event.error.message)
        self.code, self.status = event.error.code, event.status


class SocketChat(ExitStack):
    """A conversation through the OpenAI SDK's socket, which sends only what is new, as Codex does.

    If the provider has lost the history, it sends all of it on a new socket.
    """

    def __init__(self, sdk):
        super().__init__()
        self.sdk, self.resends, self.connection = sdk, 0, None
        self._held = {}

    def reconnect(self):
        self.close()
        address = f"{self.sdk.base_url}/v1"
        assert address.startswith("http://127.0.0.1:")
        api = openai.OpenAI(base_url=address, **self.sdk.options()).responses
        self.connection = self.enter_context(
            api.connect(websocket_connection_options={"proxy": None, "compression": "deflate"})
        )
        self._held = {}

    def send(self, history, *, may_resend=True, **fields):
        """Send a history, as `Sdk.send` does, and return the items of the output."""
        items = [{"role": "developer", "content": self.sdk.system}, *self.sdk.wire(history)]
        if self.connection is None:
            self.reconnect()
        try:
            return self._create(items, fields)
        except ConnectionClosed:
            self.connection = None
            raise
        except Refused as error:
            was_continued = self._start(items, fields)[0] is not None
            if not (may_resend and was_continued and error.code == LOST):
                raise
        self.resends += 1
        self.reconnect()
        return self._create(items, fields)

    def _start(self, items, fields):
        previous, held = self._held.get(fields.get("stream_id"), (None, []))
        return (previous, len(held)) if items[: len(held)] == held else (None, 0)

    def _create(self, items, fields):
        previous, start = self._start(items, fields)
        fields = {"model": self.sdk.model, "tools": self.sdk.tools, "store": False} | fields
        fields |= {"previous_response_id": previous} if previous else {}
        self.connection.send({"type": "response.create", "input": items[start:], **fields})
        output, self.events = [], []
        while True:
            self.events.append(event := self.connection.recv())
            if event.type == "error":
                raise Refused(event)
            if event.type == "response.output_item.done":
                output.append(event.item.to_dict())
            elif event.type in ("response.completed", "response.incomplete"):
                self._held[fields.get("stream_id")] = event.response.id, items + output
                return self.sdk.said(output)
