"""A stop waits for model calls, and gives those that it must cut off an error in their own API."""

import json
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.sync.client import connect

from picledger.client import launch
from picledger.config import instance
from tests.support.origin import origin
from tests.support.processes import is_listening, wait_until
from tests.support.sockets import ServerSocket

BODY = {"model": "m", "messages": [{"role": "user", "content": "Hi."}], "contents": []}


class SlowProvider:
    """A provider that sends the start of any stream that the query names, and then waits."""

    def __init__(self):
        self.calls, self.may_finish = [], threading.Event()

    def __call__(self, handler):
        if "Sec-WebSocket-Key" in handler.headers:
            websocket = ServerSocket(handler)
            for _ in websocket:
                websocket.send({"type": "response.created", "response": {"id": "a"}})
            return
        handler.read_body()
        if start := handler.headers.get("x-start"):
            media_type, text = json.loads(start)
            handler.begin_chunks(Content_Type=media_type)
            handler.chunk(text.encode())
        self.calls.append(handler.path)
        self.may_finish.wait(60)
        if not start:
            handler.answer(body=b"{}", Content_Type="application/json")


@pytest.fixture
def provider():
    provider = SlowProvider()
    with origin(provider) as provider.url:
        yield provider
        provider.may_finish.set()


def with_limits(**seconds):
    """Return a wrapper that runs the server with shorter limits."""
    script = (
        f"import sys, picledger.http.server as s, picledger.cli as c; vars(s).update({seconds});"
        "sys.argv.pop(0); c.main()"
    )
    return [sys.executable, "-c", script]


def post(url):
    return httpx.post(url, json=BODY, trust_env=False, timeout=60)


def test_a_model_call_outlasts_the_grace_of_other_requests_and_a_start_waits_for_it(home, provider):
    server = home.serve(wrapper=with_limits(_GRACE_SECONDS=1))
    with ThreadPoolExecutor() as threads:
        call = threads.submit(post, f"{server.upstream(provider.url)}/v1/messages")
        wait_until(lambda: provider.calls)
        with home.start("stop") as stop:
            assert "Model calls get up to 60 s" in stop.stderr.readline()  # later than the grace
            assert not is_listening(server.port)
            starting = threads.submit(launch.ensure_running, home.parsed())
            provider.may_finish.set()
            assert (call.result().status_code, stop.wait(), server.process.wait()) == (200, 0, 0)
        assert starting.result() == server.url
    assert instance.running(home.path).pid != server.process.pid


def test_calls_that_pass_the_limit_get_a_503_in_their_own_shape(home, provider):
    server = home.serve(wrapper=with_limits(_MODEL_CALL_SECONDS=0))
    base = server.upstream(provider.url)
    paths = ["/v1/messages", "/v1/chat/completions", "/m:generateContent", "/api/chat", "/embed"]
    with ThreadPoolExecutor(len(paths)) as threads:
        calls = [threads.submit(post, base + path) for path in paths]
        wait_until(lambda: len(provider.calls) == len(paths))
        server.process.terminate()
        assert {call.result().status_code for call in calls} == {503}
    messages, chat, gemini, ollama, unknown = (call.result().json() for call in calls)
    assert (messages["type"], messages["error"]["type"]) == ("error", "api_error")
    assert chat["error"]["code"] == unknown["error"]["code"] == "service_unavailable"
    assert gemini["error"]["code"] == 503
    assert "picledger is stopping" in ollama["error"]
    assert (server.process.wait(), "Traceback" in server.log) == (0, False)


def test_a_second_ctrl_c_cuts_streams_and_sockets_off_with_an_error(home, provider):
    server = home.serve()
    base = server.upstream(provider.url)
    streams = [
        ("/v1/messages", "text/event-stream", 'data: {"type": "ping"}\n\n'),
        ("/api/chat", "application/x-ndjson", '{"message": {"content": "So"}}\n'),
        ("/v1/messages", "text/event-stream", 'data: {"type": "pi'),
    ]
    with httpx.Client(trust_env=False, timeout=60) as http:
        pieces = []
        for path, *start in streams:
            headers = {"x-start": json.dumps(start)}
            request = http.build_request("POST", base + path, json=BODY, headers=headers)
            pieces.append(http.send(request, stream=True).iter_text())
            assert next(pieces[-1]) == start[1]
        with connect(f"ws{base[4:]}/v1/responses", proxy=None) as websocket:
            websocket.send(json.dumps({"type": "response.create", "model": "m", "input": "Hi."}))
            assert "response.created" in websocket.recv(20)
            server.process.send_signal(signal.SIGINT)
            wait_until(lambda: not is_listening(server.port))
            server.process.send_signal(signal.SIGINT)
            assert json.loads(websocket.recv(20))["status"] == 503
        assert next(pieces[0]).startswith('event: error\ndata: {"type":"error"')
        assert "stopping" in json.loads(next(pieces[1]))["error"]
        for rest in pieces:  # nothing is added to half an event, and no stream looks whole
            with pytest.raises(httpx.RemoteProtocolError):
                next(rest)
    assert (server.process.wait(), "Traceback" in server.log) == (0, False)
    assert server.log.endswith(" stopped\n")
