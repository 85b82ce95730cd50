"""Which failures of an upstream are retried, and what the client gets when none helps."""

import gzip
import json
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from picledger.proxy.rescue.refusals import Cause, classify
from tests.support.origin import origin
from tests.support.pictures import data_uri, png_of
from tests.support.provider import Provider
from tests.support.tls import Authority
from tests.support.wire_replies import Reply, chat


def request_with(about_bytes, label="image/png"):
    content = [{"type": "image_url", "image_url": {"url": data_uri(png_of(1, about_bytes), label)}}]
    return json.dumps({"model": "m", "messages": [{"role": "user", "content": content}]}).encode()


def post(base, body):
    return httpx.post(f"{base}/chat/completions", content=body, timeout=60)


def error(message):
    return json.dumps({"error": {"message": message}}).encode()


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.rfile.close()
    handler.connection.close()


def accept(handler):
    handler.answer(body=json.dumps(chat(Reply("Fine."))[0]).encode())


def tries_of(server, respond, body):
    """Run an upstream whose `respond` gets the handler and the number of the try."""
    tries = []

    def count_and_respond(handler):
        tries.append(handler.read_body())
        respond(handler, len(tries))

    with origin(count_and_respond) as url:
        return post(server.upstream(url, "present"), body), tries


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (400, "This model's maximum context length is 8192, but your images need 9000"),
        (413, "Request too large for this model on tokens per minute (TPM)"),
        (429, "Rate limit reached for input images per minute"),
        (400, "Total message length exceeds model limit"),
        (400, "This image was rejected by our safety system"),
        (404, "Previous response with id 'resp_1' not found"),
        (400, "API key not valid"),
        (500, "The server had an error"),
        (500, "Timed out while processing the image"),
        (504, "Could not process image"),
        (502, "<style>p {font-size: 9px; background-image: none}</style><p>Bad gateway</p>"),
        (200, "Overloaded"),
    ],
)
def test_other_errors_pass_untouched(server, status, message):
    body = request_with(200_000, "image/gif")  # any rescue would correct the label
    answer, tries = tries_of(server, lambda h, _: h.answer(status, error(message)), body)
    assert (answer.status_code, answer.content, tries) == (status, error(message), [body])


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (400, "Exceeded limit on max bytes to request body : 6291456", Cause.REQUEST_TOO_LARGE),
        (413, "<meta http-equiv=Content-Security-Policy>Too large", Cause.REQUEST_TOO_LARGE),
        (400, "Exceeded limit on max bytes per data-uri item : 10485760", Cause.IMAGE_SIZE),
        (400, "At least one image dimension exceeds 2000 pixels", Cause.IMAGE_SIZE),
        (400, "Image has 256 total pixels, below the minimum of 512 pixels", Cause.BAD_IMAGE),
        (400, "this model only supports one image per message", Cause.TOO_MANY),
        (400, "invalid beta flag", Cause.NO_BINDING_CONTROL),
        (400, "单次请求最多支持4张图片", Cause.TOO_MANY),
        (422, "Das Bild überschreitet 5 MB", Cause.IMAGE_SIZE),
        (404, "model 'qwen2.5:7b' not found", Cause.UNEXPLAINED),
        (400, "Failed to download the image: 401 Unauthorized", Cause.BAD_IMAGE),
        (400, "图片不能超过5M", Cause.IMAGE_SIZE),
        (400, "Raja on 5242880", Cause.REQUEST_TOO_LARGE),
        (415, "Kuvaa ei voitu lukea", Cause.UNEXPLAINED),
        (400, "Could not fetch https://example.com/image.png?token=1&Policy=2", Cause.UNEXPLAINED),
    ],
)
def test_the_cause_is_read_from_the_message(status, message, cause):
    assert classify(status, error(message)).cause is cause


def test_a_document_in_an_images_place_is_not_taken_for_a_damaged_image(server, model):
    model.provider = Provider(formats=("PNG", "JPEG"))
    urls = [data_uri(b"%PDF-1.7", "application/pdf"), data_uri(png_of(1, 9000), "image/jpeg")]
    content = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    body = {"model": "m", "messages": [{"role": "user", "content": content}]}
    assert post(server.upstream(model.url), json.dumps(body)).status_code == 200
    assert urls[0].encode() in model.requests[-1].raw


def test_if_nothing_helps_the_client_gets_the_first_refusal(server):
    def refuse(handler, number):
        handler.answer(413, b"<h1>Too large %d</h1>" % number, X_Request_Id=number)

    answer, tries = tries_of(server, refuse, request_with(3_000_000))
    assert (answer.text, answer.headers["x-request-id"]) == ("<h1>Too large 1</h1>", "1")
    assert answer.headers["x-picledger-once"] == "inlined=1; offloaded=0; attempts=4"
    assert [*map(len, tries)] == sorted({*map(len, tries)}, reverse=True)


def test_a_compressed_refusal_is_understood(server):
    def refuse_once(handler, number):
        if number > 1:
            return accept(handler)
        return handler.answer(400, gzip.compress(error("Invalid image")), Content_Encoding="gzip")

    answer, _ = tries_of(server, refuse_once, request_with(200_000, "image/gif"))
    assert answer.headers["x-picledger-once"] == "inlined=1; offloaded=0; repaired=1; attempts=2"


def test_a_connection_that_is_lost_after_the_whole_body_is_not_retried(server):
    answer, tries = tries_of(server, lambda handler, _: reset(handler), request_with(3_000_000))
    assert (answer.status_code, len(tries)) == (502, 1)


def test_one_reset_during_the_upload_changes_nothing(server):
    received = []

    def hang_up_once(handler):
        received.append(handler.read_body() if received else None)
        return accept(handler) if received[-1] else reset(handler)

    body = request_with(8_000_000)
    with origin(hang_up_once) as url:
        base = server.upstream(url, "present")
        assert [post(base, body).status_code for _ in range(2)] == [200, 200]
    assert received == [None, body, body]


def test_a_single_job_with_nothing_to_repair_is_not_retried(server):
    answer, tries = tries_of(server, lambda h, _: h.answer(400, error("Bad")), request_with(9000))
    assert (answer.content, len(tries)) == (error("Bad"), 1)


PING = b": ping\n\n"
ROLE = b'data: {"choices": [{"delta": {"role": "assistant", "content": ""}}]}\n\n'
OUTPUT = b'data: {"choices": [{"delta": {"content": "Hello"}}]}\n\n'
FAILURE = b"data: " + error("Bad image") + b"\n\n"


@pytest.mark.parametrize(
    ("pieces", "is_retried"),
    [
        ([PING, ROLE, FAILURE[:9], FAILURE[9:]], True),
        ([b'data: {"type": "message_start"}\n\ndata: {"type": "ping"}\n\n', FAILURE], True),
        ([b'data: {"type": "response.failed", "response": %s}\n\n' % error("Bad image")], True),
        ([b"\n \n", json.dumps(json.loads(error("Bad image")), indent=2).encode()], True),
        ([b"[", error("Bad image"), b"]"], True),
        ([ROLE + OUTPUT + FAILURE], False),
        ([b'[{"candidates": []},', error("Bad image"), b"]"], False),
    ],
)
def test_an_error_inside_a_200_is_a_refusal_until_output_has_begun(server, pieces, is_retried):
    def fail_once(handler, number):
        handler.begin_chunks(Content_Type="text/event-stream")
        for piece in [*(pieces if number == 1 else [OUTPUT]), b""]:
            handler.chunk(piece)

    answer, _ = tries_of(server, fail_once, request_with(9000, "image/gif"))
    assert answer.content == (OUTPUT if is_retried else b"".join(pieces))


START = b'event: message_start\r\ndata: {"type": "message_start"}\r\n\r\n'


@pytest.mark.parametrize(
    ("opening", "retry", "rest"),
    [
        (PING + START, (200, START + PING + OUTPUT), PING + OUTPUT),
        (ROLE, (429, error("Slow down")), b"event: error\n" + FAILURE),
    ],
)
def test_a_late_refusal_is_rescued_in_the_stream_that_has_begun(server, opening, retry, rest):
    has_heard = threading.Event()

    def refuse_late(handler):
        if b"image/gif" not in handler.read_body():
            return handler.answer(*retry, Content_Type="text/event-stream")
        handler.begin_chunks(Content_Type="text/event-stream")
        handler.chunk(opening + b"event: error\n")
        has_heard.wait(30)
        handler.chunk(FAILURE)
        return handler.chunk(b"")

    with origin(refuse_late) as url:
        base, body = server.upstream(url), request_with(900, "image/gif")
        with httpx.stream("POST", f"{base}/chat/completions", content=body, timeout=20) as answer:
            assert next(pieces := answer.iter_raw()) == opening
            has_heard.set()
            assert b"".join(pieces) == rest


def test_a_cure_whose_response_is_cut_before_any_output_is_not_kept(server):
    tries = []

    def refuse_and_cut(handler):
        tries.append(handler.read_body())
        if len(tries) == 1:
            return handler.answer(400, error("Bad image"))
        if len(tries) == 3:
            return accept(handler)
        handler.begin_chunks(Content_Type="text/event-stream")
        return handler.chunk(PING)

    with origin(refuse_and_cut) as url:
        base, body = server.upstream(url), request_with(900, "image/gif")
        with pytest.raises(httpx.RemoteProtocolError):
            post(base, body)
        post(base, body)
    assert tries[0] == tries[2] != tries[1]


def test_a_worker_that_is_killed_in_a_rescue_does_not_condemn_the_image(home, model):
    server, model.provider = home.serve(), Provider(formats=("PNG",))
    base, body = server.upstream(model.url), request_with(900, "image/gif")
    is_over = threading.Event()

    def kill_workers():
        while not is_over.wait(0.002):
            for worker in psutil.Process(server.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    worker.kill()

    with ThreadPoolExecutor() as pool:
        pool.submit(kill_workers)
        try:
            post(base, body)
        finally:
            is_over.set()
    assert post(base, body).status_code == 200
    assert model.requests[-1].pictures == [("image/png", png_of(1, 900))]
    assert not any(request.notes for request in model.requests)


def test_a_connection_that_is_closed_during_the_upload_is_retried_and_its_edit_is_kept(home):
    sizes, received = [], []

    def hang_up_on_large(handler):
        sizes.append(int(handler.headers["Content-Length"]))
        if sizes[-1] > 10_000_000:
            return reset(handler)
        received.append(handler.read_body())
        return accept(handler)

    body, server = request_with(15_000_000), home.serve()
    with origin(hang_up_on_large) as url:
        base = server.upstream(url, "present")
        summaries = [post(base, body).headers["x-picledger-once"] for _ in range(2)]
    repaired = "inlined=1; offloaded=0; repaired=1"
    assert summaries == [f"{repaired}; attempts=3", repaired]
    assert (len(sizes), sizes[:2], received[1]) == (4, [len(body)] * 2, received[0])
    assert server.once_report()["learned"] == []


@pytest.mark.parametrize("is_tls", [False, True])
@pytest.mark.parametrize("path", ["/chat/completions", "/files"])
def test_an_early_refusal_reaches_the_client(home, tmp_path, is_tls, path):
    def refuse_midway(handler):
        handler.rfile.read(3_000_000)
        handler.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handler.answer(401, b"Who are you?")
        reset(handler)

    authority, body = Authority(tmp_path), b" " * 12_000_000
    with origin(refuse_midway, tls=authority.server("127.0.0.1") if is_tls else None) as url:
        base = home.serve(ca_file=authority.file).upstream(url)
        with httpx.Client(timeout=60) as client:
            answers = [client.post(base + path, content=body) for _ in range(25)]
    assert {(answer.status_code, answer.text) for answer in answers} == {(401, "Who are you?")}
