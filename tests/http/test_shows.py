import hashlib
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import expect, problem
from tests.support.pictures import data_uri, png
from tests.support.processes import wait_until

SOURCE = {"data": data_uri(png())}


def test_a_show_is_made_read_and_deleted(server):
    show = server.show(png(1), png(2), sessionId="chat")
    assert re.fullmatch(r"\w[\w-]{21}", show["id"])
    assert show["markdown"] == [f"![image]({server.url}/show/{show['id']}/{at})" for at in (0, 1)]
    assert (show["url"], show["expiresAt"]) == (f"{server.url}/show/{show['id']}", None)
    assert show["images"][1] == {
        "url": f"{show['url']}/1",
        "id": hashlib.sha256(png(2)).hexdigest(),
        "mediaType": "image/png",
        "bytes": len(png(2)),
        "width": 24,
        "height": 16,
        "frames": 1,
        "caption": "",
    }
    assert server.web.get(show["images"][1]["url"]).content == png(2)
    assert expect(server.api.get(f"/api/shows/{show['id']}")) == show
    assert server.api.delete(f"/api/shows/{show['id']}").status_code == 204
    assert server.status_of(show) == 404
    problem(server.api.delete(f"/api/shows/{show['id']}"), 404, "not_found")


def test_an_upload_can_be_read_back_and_shown_by_id(server):
    image = server.upload(png(3))
    left = datetime.fromisoformat(image["expiresAt"]) - datetime.now(UTC)
    assert timedelta(minutes=55) < left <= timedelta(hours=1)
    assert server.api.get(f"/api/images/{image['id']}").content == png(3)
    assert server.status_of(server.show({"id": image["id"]})) == 200


@pytest.mark.parametrize(
    ("caption", "locale", "alt"),
    [
        (" a](http://x)\n<b>`c`\\ ", None, "a (http://x)  b  c"),
        ("\x1b[2J\0", None, "2J"),
        ("x" * 300, None, "x" * 200),
        ("[]", None, "image"),
        (None, "zh-CN", "图片"),
        ("cut \ud83d and whole \U0001f600 \\ud83d", None, "cut \ufffd and whole \U0001f600  ud83d"),
    ],
    ids=["markup", "controls", "long", "empty", "chinese", "half an emoji"],
)
def test_a_caption_stays_text(server, caption, locale, alt):
    body = json.dumps({"images": [{"image": SOURCE, "caption": caption}], "locale": locale})
    show = expect(server.api.post("/api/shows", content=b"\xef\xbb\xbf" + body.encode()), 201)
    assert show["markdown"] == [f"![{alt}]({show['url']}/0)"]


def test_the_same_image_in_100_shows_is_one_file(home):
    server = home.serve()
    with ThreadPoolExecutor(8) as pool:
        shows = list(pool.map(lambda _: server.show(png()), range(100)))
    assert len({show["id"] for show in shows}) == 100
    assert len(home.files()) == 1


def test_a_ttl_ends_the_link_and_bounds_its_caching(home):
    server = home.serve(show_ttl="1h")
    assert 3500 < max_age(server.web.get(server.show(png())["images"][0]["url"])) <= 3600
    brief = server.show(png(), ttlSeconds=0.2)
    server.wait_for_expiry(brief)
    assert server.status_of(brief) == 404


def max_age(response):
    return int(re.fullmatch(r"private, max-age=(\d+)", response.headers["cache-control"])[1])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "images: is required"),
        ([], "the body: expected `object`"),
        ({"images": []}, "1 to 50"),
        ({"images": [{"image": SOURCE}] * 51}, "1 to 50"),
        ({"images": [{"image": SOURCE}, {}]}, "images[1].image: is required"),
        ({"images": [{"image": SOURCE, "caption": 1}]}, "images[0].caption"),
        ({"images": [{"image": SOURCE}], "ttlSeconds": -1}, "ttlSeconds"),
        ({"images": [{"image": SOURCE}], "ttl_seconds": 60}, "ttlSeconds"),
        ({"images": [{"image": SOURCE}], "ttlSeconds": 1e30}, "ttlSeconds"),
    ],
)
def test_a_bad_request_names_its_field(server, body, words):
    assert words in problem(server.api.post("/api/shows", json=body), 400, "invalid_request")


@pytest.mark.parametrize(
    "body", [b"", b"{", b'{"images": "\xff"}', b'{"x":' + b"[" * 100_000], ids=range(4)
)
def test_what_is_not_json_is_a_400(server, body):
    problem(server.api.post("/api/shows", content=body), 400, "invalid_request")


@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer", "Basic {}", "Bearer {}x"])
def test_the_api_needs_the_token(server, header):
    headers = {"Authorization": header.format(server.token)} if header else {}
    image = server.upload(png())
    problem(server.web.post("/api/images", content=png(), headers=headers), 401, "unauthorized")
    problem(server.web.get(f"/api/images/{image['id']}", headers=headers), 401, "unauthorized")


def test_the_size_limit_is_exact(server):
    at_limit = png().ljust(20 * 2**20, b"\0")
    server.upload(at_limit)
    server.show(at_limit)
    for refused in (
        server.api.post("/api/images", content=at_limit + b"\0"),
        server.api.post("/api/images", content=iter([at_limit, b"\0"])),
        server.try_show(at_limit + b"\0"),
    ):
        assert "20 MiB" in problem(refused, 413, "too_large")


def test_a_huge_request_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"POST /api/shows HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {server.token}\r\n"
        connection.sendall(f"{head}Content-Length: {257 * 2**20}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_the_log_holds_no_secret(server):
    show = server.show(png())
    server.api.get(f"/api/shows/{show['id']}?token={server.token}")
    server.web.get(f"/show/{show['id']}/7")
    wait_until(lambda: f"GET /show/{show['id'][:4]}.../7 404" in server.log)
    assert show["id"] not in server.log
    assert server.token not in server.log


def test_a_wrong_method_is_told_the_right_ones(server):
    for method in ("OPTIONS", "PUT"):
        refusal = server.api.request(method, "/api/shows/x")
        problem(refusal, 405, "method_not_allowed")
        assert refusal.headers["allow"] == "DELETE, GET, HEAD"


@pytest.mark.parametrize(("session", "path"), [(" ", "sessions/%20"), ("a/", "%73essions/a%2F")])
def test_a_session_is_deleted_however_its_path_is_spelled(server, session, path):
    server.show(png(), sessionId=session)
    assert expect(server.api.delete(f"/api/{path}"))["shows"] == 1


def test_the_schema_states_what_a_request_must_be(server):
    schemas = expect(server.web.get("/schema/openapi.json"))["components"]["schemas"]
    show = schemas["ShowRequest"]["properties"]
    assert (show["images"]["minItems"], show["images"]["maxItems"]) == (1, 50)
    assert show["ttlSeconds"]["anyOf"][0]["exclusiveMinimum"] == 0
    assert schemas["Option"]["properties"]["label"]["minLength"] == 1
    assert schemas["Source"]["additionalProperties"] is False
    assert "None" not in server.web.get("/schema").text


def test_health_and_schema_are_public(server):
    assert expect(server.web.get("/healthz"))["version"]
    document = expect(server.web.get("/schema/openapi.json"))
    assert {"/api/images", "/api/shows", "/show/{id}/{index}"} <= document["paths"].keys()
    references = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(document)))
    assert {"ShowRequest", "ShowView"} <= references <= document["components"]["schemas"].keys()
    assert document["servers"] == [{"url": server.url}]
    viewer = server.web.get("/schema").text
    assert "/api/shows" in viewer
    assert not re.search(r'(src|href)="(\w+:)?/', viewer)
    problem(server.web.get("/nowhere"), 404, "not_found")
