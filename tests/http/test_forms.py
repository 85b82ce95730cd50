"""Shows and picks as multipart bodies."""

import json
import subprocess

import pytest

from tests.support.api import expect, problem
from tests.support.outside import program
from tests.support.pictures import png

FILE = ("a.png", png(), "image/png")


def test_one_curl_command_is_a_whole_show(server, tmp_path):
    (tmp_path / "图 1.png").write_bytes(png(1))
    fields = ["image=@图 1.png", "caption=Hi 你好", "image=@-", "sessionId=s", "ttlSeconds=60"]
    command = [program("curl"), "-sS", "--noproxy", "*", "--oauth2-bearer", server.token]
    command += [f"-F{field}" for field in fields] + [f"{server.url}/api/shows"]
    shown = json.loads(subprocess.check_output(command, cwd=tmp_path, input=png(2)))
    facts = [(one["caption"], one.get("name")) for one in shown["images"]]
    assert facts == [("Hi 你好", "图 1.png"), ("", None)]
    assert [server.web.get(one["url"]).content for one in shown["images"]] == [png(1), png(2)]
    assert shown["expiresAt"]


@pytest.mark.parametrize(
    ("fields", "captions"),
    [("..B", "-B"), (".A..C", "A-C"), ("A..C.", "A-C"), ("AB...", "AB-"), ("...AB", "AB-")],
)
def test_a_caption_goes_to_the_image_beside_it_or_else_in_order(app, fields, captions):
    parts = [("image", FILE) if one == "." else ("caption", (None, one)) for one in fields]
    shown = expect(app.api.post("/api/shows", files=parts), 201)
    assert "".join(one["caption"] or "-" for one in shown["images"]) == captions


def test_a_show_takes_fifty_images_and_no_more(app):
    files = [("image", ("a.png", png(seed))) for seed in range(51)]
    assert len(expect(app.api.post("/api/shows", files=files[:50]), 201)["images"]) == 50
    assert "1 to 50" in problem(app.api.post("/api/shows", files=files), 400, "invalid_request")


def test_a_json_part_may_name_the_other_parts(app):
    options = [{"label": "A", "image": {"data": "cid:one"}}]
    request = json.dumps({"questions": [{"id": "q", "question": "?", "options": options}]})
    pick = expect(app.api.post("/api/picks", data={"request": request}, files={"one": FILE}), 201)
    assert app.web.get(pick["questions"][0]["images"][0]["url"]).content == png()
    refusal = app.api.post("/api/picks", data={"request": request}, files={"two": FILE})
    assert "no part" in problem(refusal, 400, "invalid_request")


@pytest.mark.parametrize(
    ("files", "status", "field"),
    [
        ({"image": (None, "a.png")}, 400, "images[0].image"),
        ({"file": FILE}, 400, "file"),
        ({"caption": (None, "Hi")}, 400, "caption"),
        ({"image": FILE, "ttlSeconds": (None, "soon")}, 400, "ttlSeconds"),
        ({"image": FILE, "caption": (None, b"\xff")}, 400, "caption"),
        ({"image": FILE, "caption": (None, "x" * 4001)}, 400, "images[0].caption"),
        ([("image", FILE), ("image", ("b.png", b"<html>"))], 415, "images[1].image"),
        ([("image", FILE), ("image", ("b.png", bytes(21 << 20)))], 413, "images[1].image"),
    ],
)
def test_a_bad_form_names_its_field(app, files, status, field):
    assert expect(app.api.post("/api/shows", files=files), status)["field"] == field


@pytest.mark.parametrize("content_type", ["multipart/form-data", "multipart/form-data; boundary=b"])
def test_a_form_that_is_cut_short_is_refused(app, content_type):
    body = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n' + png()
    response = app.api.post("/api/shows", content=body, headers={"Content-Type": content_type})
    assert "not a valid form" in problem(response, 400, "invalid_request")
