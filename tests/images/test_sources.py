import base64
import hashlib
import os
import textwrap
import unicodedata
from contextlib import closing

import pytest

from tests.support.api import problem
from tests.support.origin import origin
from tests.support.pictures import data_uri, encoded, png, quadrants
from tests.support.service import Home

PNG = png(3)
ID = hashlib.sha256(PNG).hexdigest()
JPEG = encoded(quadrants(), "JPEG")
BASE64 = base64.b64encode(PNG).decode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Home(tmp_path_factory.mktemp("sources"), fetch_allow="127.0.0.1")) as home:
        yield home.serve(env={"HOME": str(home.work.parent)})


def stored(server, source, **fields):
    return server.show(source, **fields)["images"][0]


@pytest.mark.parametrize(
    "uri",
    [
        f"data:image/png;base64,{BASE64.rstrip('=')}",
        "data:image/png;base64," + "\r\n".join(textwrap.wrap(BASE64, 76)) + "\n",
        f" DATA:image/png;charset=utf-8;BASE64, {BASE64}",
        f"data:;base64,{base64.urlsafe_b64encode(PNG).decode()}",
        "data:image/png;base64," + BASE64.replace("+", "%2B").replace("=", "%3D"),
    ],
    ids=["unpadded", "wrapped", "spaced", "url-safe", "percent-encoded"],
)
def test_every_spelling_of_base64_is_the_same_image(server, uri):
    assert stored(server, {"data": uri})["id"] == ID


@pytest.mark.parametrize(
    "uri",
    [
        BASE64,
        "data:image/png,x",
        "data:image/png;base64,!!!!",
        "data:;base64,AAAAA",
        "data:;base64,é",
    ],
    ids=range(5),
)
def test_a_bad_data_uri_is_named(server, uri):
    assert "images[0].image" in problem(server.try_show({"data": uri}), 400, "invalid_data_uri")


def test_the_bytes_overrule_every_hint(server):
    (server.home.work / "photo.png").write_bytes(JPEG)
    with origin(lambda h: h.answer(body=JPEG, Content_Type="application/octet-stream")) as url:
        sources = [{"path": "photo.png"}, {"data": data_uri(JPEG)}, {"url": f"{url}/a.png"}]
        assert {image["mediaType"] for image in server.show(*sources)["images"]} == {"image/jpeg"}


def test_an_explicit_media_type_is_checked(server):
    for spelling in ("jpg", "JPEG", "Image/Jpeg", ""):
        image = stored(server, {"data": data_uri(JPEG), "mediaType": spelling})
    for source in ({"data": data_uri(JPEG)}, {"id": image["id"]}):
        detail = problem(server.try_show(source | {"mediaType": "png"}), 400, "media_type_mismatch")
        assert "png" in detail
        assert "image/jpeg" in detail


def test_sources_have_an_order_and_empty_ones_are_absent(server):
    server.upload(PNG)
    assert stored(server, {"id": ID, "data": data_uri(JPEG), "path": "absent"})["id"] == ID
    assert (
        stored(server, {"id": "", "url": None, "data": data_uri(PNG), "path": "absent"})["id"] == ID
    )
    assert "path, url, data or id" in problem(server.try_show({"path": ""}), 400, "invalid_request")
    problem(server.try_show({"id": "0" * 64}), 404, "not_found")


@pytest.mark.parametrize(
    ("content", "status", "code", "words"),
    [
        (b"<!DOCTYPE html><html><body>Not found</body></html>", 415, "unsupported_image", "HTML"),
        (b"", 415, "unsupported_image", "empty"),
        (PNG[: len(PNG) // 2], 422, "corrupt_image", "cut short"),
    ],
    ids=["html", "empty", "half"],
)
def test_a_bad_image_is_refused_and_its_neighbours_are_not_stored(
    server, content, status, code, words
):
    (server.home.work / "bad.png").write_bytes(content)
    before = server.home.files()
    detail = problem(server.try_show(png(77), {"path": "bad.png"}), status, code)
    assert detail.startswith("images[1].image")
    assert words in detail
    assert server.home.files() == before
    assert not list((server.home.path / "images/tmp").iterdir())


@pytest.mark.parametrize("name", ["深海鲸鱼.png", "a b [1] (2).png", "100%20.png", "#?.png"])
def test_odd_names_work_in_every_spelling_of_a_path(server, name):
    file = server.home.work / "sub" / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(PNG)
    for path in (str(file), file.as_uri(), f"sub/{name}", f"~/work/sub/{name}"):
        assert stored(server, {"path": path})["id"] == ID
    assert stored(server, {"path": name}, cwd=str(file.parent))["id"] == ID


def test_a_retyped_name_is_found_if_it_is_unique(server):
    folder = server.home.work / unicodedata.normalize("NFD", "Écrans")
    folder.mkdir()
    (folder / "Shot 9.41\u202fAM.png").write_bytes(PNG)
    typed = {"path": unicodedata.normalize("NFC", "Écrans/Shot 9.41 AM.png")}
    assert stored(server, typed)["id"] == ID
    (folder / "Shot 9.41\xa0AM.png").write_bytes(JPEG)
    assert "several files" in problem(server.try_show(typed), 422, "source_unavailable")


def test_a_windows_path_gets_an_error_about_that_path(server):
    detail = problem(server.try_show({"path": r"C:\x\a.png"}), 422, "source_unavailable")
    assert r"C:\x\a.png" in detail
    assert "Windows path" in detail


def test_paths_stay_inside_the_roots(server):
    outside = server.home.work.with_name("work-secret.png")
    outside.write_bytes(PNG)
    (server.home.work / "link.png").symlink_to(outside)
    for path in (str(outside), "../work-secret.png", "link.png", "../absent.png"):
        problem(server.try_show({"path": path}), 403, "path_not_allowed")
    problem(
        server.try_show({"path": outside.name}, cwd=str(outside.parent)), 403, "path_not_allowed"
    )


def test_the_home_is_refused_even_inside_a_root(home):
    server = home.serve("--root", home.path.parent)
    own_file = home.file_of(server.upload(PNG))
    assert "own home" in problem(server.try_show({"path": str(own_file)}), 403, "path_not_allowed")


@pytest.mark.parametrize("reason", ["public_url", "user's folder"])
def test_there_is_no_default_root_where_it_would_expose_too_much(home, reason):
    (home.work / "a.png").write_bytes(PNG)
    options = (
        {"public_url": "https://a.example"}
        if reason == "public_url"
        else {"env": {"HOME": str(home.work)}}
    )
    problem(
        home.serve(**options).try_show({"path": str(home.work / "a.png")}), 403, "path_not_allowed"
    )


def test_only_regular_files_within_the_limit_are_read(server):
    os.mkfifo(server.home.work / "pipe.png")
    for path in ("pipe.png", "."):
        assert "not a regular file" in problem(
            server.try_show({"path": path}), 422, "source_unavailable"
        )
    with (server.home.work / "big.png").open("wb") as file:
        file.truncate(2**33)
    assert "20 MiB" in problem(server.try_show({"path": "big.png"}), 413, "too_large")
    problem(server.try_show({"path": "a\0b"}), 400, "invalid_request")
