"""Any WebSocket passes through the proxy as it would go direct, until its base URL ends."""

import http.client
import json
import queue
import random
import socket
import threading
import zlib
from contextlib import closing, contextmanager, suppress

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync import client

from picledger import limits
from tests.support.api import User, problem
from tests.support.nginx import documented_proxy
from tests.support.origin import origin
from tests.support.processes import free_port, is_listening, peak_megabytes, wait_until
from tests.support.sockets import ServerSocket
from tests.support.tls import Authority

# The proxy reads the messages on the first, and only copies the frames on the second.
PATHS = ["/v1/responses", "/v1/realtime"]


def connect(base, path=PATHS[0], **options):
    return client.connect(f"ws{base[4:]}{path}", proxy=None, max_size=None, **options)


def close_of(websocket):
    with pytest.raises(ConnectionClosed) as closed:
        websocket.recv(20)
    return closed.value.rcvd and (closed.value.rcvd.code, closed.value.rcvd.reason)


class Echo:
    """An upstream that sends each message back, except for two that make it close."""

    def __init__(self, **options):
        self._options, self.handlers, self.ended = options, [], queue.Queue()

    def __call__(self, handler):
        self.handlers.append(handler)
        websocket = ServerSocket(handler, **self._options)
        websocket.send("hello")
        for message in websocket:
            if message == "close":
                websocket.close(4001, "as asked")
            elif message == "cut":
                websocket.cut()
            else:
                websocket.send(message)
        self.ended.put(websocket)


@contextmanager
def greeted(base, path=PATHS[0], **options):
    with connect(base, path, **options) as websocket:
        assert websocket.recv(20) == "hello"
        yield websocket


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "deflate",
    [None, {}, {"client_no_context_takeover": True, "server_max_window_bits": 9}],
    ids=["plain", "deflate", "small deflate"],
)
def test_messages_pings_and_closes_pass_and_cost_no_more_bytes(server, path, deflate):
    noise = random.Random(1).randbytes(300_000)
    messages = ["", "é" * 63, "[1]", b"\0\1", noise, noise.hex(), "same " * 999, "same " * 999]
    echo, sizes = Echo(deflate=deflate), []
    with origin(echo) as url:
        for base in (url, server.upstream(url)):
            with greeted(base, path) as websocket:
                assert bool(websocket.protocol.extensions) == (deflate is not None)
                for message in messages:
                    websocket.send(message)
                    assert websocket.recv(20) == message
                websocket.send(["in ", "parts"])
                assert websocket.recv(20) == "in parts"
                assert websocket.ping().wait(20)
                websocket.close(4000, "bye")
            assert websocket.close_code == 4000
            ended = echo.ended.get(timeout=20)
            assert str(ended.protocol.close_rcvd) == "4000 (private use) bye"
            sizes.append(ended.wire_bytes)
        assert sizes[1] <= sizes[0]
        for last, expected in (("close", (4001, "as asked")), ("cut", None)):
            with greeted(base, path) as websocket:
                websocket.send(last)
                assert close_of(websocket) == expected


def test_the_handshake_passes_under_the_rules_for_headers(server):
    answered = {"x-codex-turn-state": "7", "set-cookie": "a=b"}
    echo = Echo(subprotocols=["two"], headers=answered)
    sent = {"Authorization": "Bearer k", "OpenAI-Beta": "b", "Cookie": "a=b", "X-Real-IP": "::1"}
    with origin(echo) as url:
        base = server.upstream(url)
        options = {"subprotocols": ["one", "two"], "additional_headers": sent}
        with greeted(base, "/live?model=a%20b", **options) as websocket:
            assert websocket.subprotocol == "two"
            assert [name in websocket.response.headers for name in answered] == [True, False]
        elsewhere = {"x-picledger-variable": "OPENAI_BASE_URL=https://other.test"}
        for address, headers, status in ((base, elsewhere, 400), (base[:-4] + "0000", {}, 401)):
            with pytest.raises(InvalidStatus, match=str(status)):
                connect(address, additional_headers=headers).close()
    (handler,) = echo.handlers
    assert handler.path == "/live?model=a%20b"
    assert [handler.headers[name] for name in sent] == ["Bearer k", "b", None, None]


@pytest.mark.parametrize("status", [200, 307, 401, 426, 429])
def test_a_refusal_comes_as_it_was(server, status):
    def refuse(handler):
        handler.answer(status, b"not today", Retry_After=3)

    with origin(refuse) as url, pytest.raises(InvalidStatus) as refused:
        connect(server.upstream(url)).close()
    response = refused.value.response
    assert (response.status_code, response.body) == (status, b"not today")
    assert response.headers["retry-after"] == "3"


def test_an_upstream_that_is_down_or_a_front_that_drops_upgrades_is_named(server):
    base = server.upstream(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(InvalidStatus, match="502") as refused:
        connect(base).close()
    assert "cannot reach" in json.loads(refused.value.response.body)["error"]["message"]
    stripped = httpx.get(base + PATHS[0], headers={"Sec-WebSocket-Key": "a2V5"})
    assert "reverse proxy" in problem(stripped, 426, "upgrade_refused")


def test_nothing_else_is_upgraded(server):
    offer = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "a2V5"}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for path, status in (("/healthz", 200), ("/api/shows", 401), ("/mcp", 401)):
            connection.request("GET", path, headers=offer)
            with connection.getresponse() as response:
                assert response.status == status
                response.read()


def test_the_documented_nginx_passes_sockets(server, tmp_path):
    with origin(Echo()) as url, documented_proxy(tmp_path, server) as front:
        base = server.upstream(url).replace(server.url, front)
        with greeted(base) as websocket:
            websocket.send("close")
            assert close_of(websocket) == (4001, "as asked")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_socket_is_tunnelled_through_the_network_proxy(home, tmp_path, scheme):
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def tunnel(handler):
        assert (handler.command, handler.path) == ("CONNECT", "llm.test:8443")
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as far:
            handler.begin(200)
            back = threading.Thread(target=copy, args=(far, handler.connection))
            back.start()
            copy(handler.connection, far)
            back.join()

    authority = Authority(tmp_path)
    tls = authority.server("llm.test") if scheme == "https" else None
    with origin(Echo(), tls=tls) as url, origin(tunnel) as proxy:
        server = home.serve(outbound_proxy=proxy, ca_file=authority.file)
        with greeted(server.upstream(f"{scheme}://llm.test:8443")) as websocket:
            websocket.send(large := random.Random(1).randbytes(2_000_000))
            assert websocket.recv(20) == large
            websocket.send("close")
            assert close_of(websocket) == (4001, "as asked")


def test_sockets_end_with_their_base_url_whoever_ends_it(home):
    """The commands change only the ledger, which is all that another replica would see."""
    server = home.serve()
    echo = Echo()
    with origin(echo) as url:
        admins = server.upstream(url)
        users = [User(server, name) for name in ("revoked", "rotated", "expired")]
        bases = [user.api.get("/api/upstreams").json()[0]["baseUrl"] for user in users]
        with (
            greeted(bases[0]) as revoked,
            greeted(bases[1], PATHS[1]) as rotated,
            greeted(bases[2]) as expired,
            greeted(admins) as removed,
        ):
            home.run("users", "revoke", "revoked")
            with suppress(ConnectionClosed):
                revoked.send("This is never relayed.")
            home.run("users", "rotate", "rotated")
            with home.store() as store, store.ledger.writing() as tx:
                tx.exec_driver_sql("UPDATE users SET expires_at = 1 WHERE name = 'expired'")
            assert [close_of(one)[0] for one in (revoked, rotated, expired)] == [1008] * 3
            assert removed.ping().wait(20)
            home.run("upstreams", "rm", admins.split("/")[-2])
            assert close_of(removed)[0] == 1008
        assert {echo.ended.get(timeout=20).protocol.close_rcvd.code for _ in range(4)} == {1008}


@pytest.mark.parametrize("path", PATHS)
def test_a_stop_closes_sockets_cleanly_and_lets_a_response_finish(home, path):
    has_asked, has_stopped = threading.Event(), threading.Event()

    def answer_late(handler):
        websocket = ServerSocket(handler)
        websocket.send("hello")
        for _ in websocket:
            has_asked.set()
            has_stopped.wait(20)
            websocket.send({"type": "response.created", "response": {"id": "a"}})
            websocket.send({"type": "response.completed", "response": {"id": "a", "output": []}})

    server = home.serve()
    with origin(answer_late) as url:
        base = server.upstream(url)
        with greeted(base) as idle, greeted(base, PATHS[1]) as unread, greeted(base, path) as busy:
            busy.send(json.dumps({"type": "response.create", "model": "m", "input": "Hi."}))
            assert has_asked.wait(20)
            server.process.terminate()
            assert [close_of(one)[0] for one in (idle, unread)] == [1012, 1012]
            wait_until(lambda: not is_listening(server.port))
            has_stopped.set()
            assert "response.created" in busy.recv(20)
            assert "response.completed" in busy.recv(20)
            assert close_of(busy)[0] == 1012
    assert server.process.wait() == 0
    assert "Traceback" not in server.log


def test_a_message_that_expands_past_the_limit_is_refused_in_little_memory(home):
    server, echo = home.serve(), Echo()
    with origin(echo) as url, greeted(server.upstream(url)) as websocket:
        idle = peak_megabytes(server.process.pid)
        deflater = zlib.compressobj(wbits=-15)
        megabyte = deflater.compress(bytes(limits.MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)
        data = megabyte * (limits.REQUEST_BYTES // limits.MIB + 1)
        websocket.socket.sendall(b"\xc1\xff" + len(data).to_bytes(8) + bytes(4) + data)
        assert close_of(websocket) == (1009, "picledger: a message is over 256 MiB")
        assert peak_megabytes(server.process.pid) - idle < 40
