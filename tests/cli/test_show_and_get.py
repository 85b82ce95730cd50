import subprocess

import pytest
from PIL import Image

from picledger.client import saving
from picledger.config import instance
from picledger.errors import PathNotAllowed
from tests.support.origin import origin
from tests.support.pictures import encoded, opened, png
from tests.support.service import PICLEDGER


def test_show_reads_standard_input_pages_and_links(server):
    home, earlier = server.home, server.show(png(1))
    red, blue = (Image.new("RGB", (40, 40), colour) for colour in ("red", "blue"))
    (home.work / "a.pdf").write_bytes(encoded(red, "PDF", save_all=True, append_images=[blue]))
    elsewhere = earlier["images"][0]["url"].replace("127.0.0.1", "localhost")
    command = [PICLEDGER, "show", "a.pdf", "a.pdf", "-", elsewhere, "--page", "2"]
    result = subprocess.run(
        command, input=png(2), env=home.env(), cwd=home.work, capture_output=True
    )
    links = [line.partition("](")[2][:-1] for line in result.stdout.decode().splitlines()]
    second, first, *others = (server.web.get(link).content for link in links)
    assert [
        opened(data).convert("RGB").getpixel((20, 20))[0] > 200 for data in (first, second)
    ] == [True, False]
    assert others == [png(2), png(1)]
    assert result.stderr.decode().splitlines()[-2:] == [  # in a container, a hint comes first
        "a.pdf: This PDF has 2 pages, and only the first was drawn. --page chooses others.",
        f"Gallery: {links[0].removesuffix('/0')}",
    ]


def test_a_range_of_pages_takes_a_caption_for_each(server):
    pages = [Image.new("RGB", (200, 2), colour) for colour in ("red", "green", "blue")]
    pages[0].save(server.home.work / "a.pdf", save_all=True, append_images=pages[1:])
    captions = ["--caption", "Two", "--caption", "Three"]
    printed = server.home.run("show", "a.pdf", "--page", "2-3", *captions).stdout
    assert [line.partition("]")[0] for line in printed.splitlines()] == ["![Two", "![Three"]
    assert "1-12" in server.home.run("show", "a.pdf", "--page", "3-1", status=2).stderr


def test_get_saves_a_gallery_or_one_image_and_never_overwrites(server):
    home = server.home
    (home.work / "图.png").write_bytes(png(3))
    shown = home.json("show", "图.png", server.upload(png(4))["id"])
    paths = home.json("get", shown["url"])["paths"]
    assert paths == [str(home.work / "图-2.png"), str(home.work / "image.png")]
    assert [(home.work / path).read_bytes() for path in paths] == [png(3), png(4)]

    refusal = home.run("get", shown["images"][1]["id"], "-o", "图.png", status=1)
    assert ("exists already" in refusal.stderr, (home.work / "图.png").read_bytes()) == (
        True,
        png(3),
    )
    command = [PICLEDGER, "get", shown["markdown"][1], "-o", "-"]
    assert subprocess.check_output(command, env=home.env()) == png(4)


@pytest.mark.parametrize("folder", ["..", "a/../../b", "link", "link/a", "/tmp", "~"])
def test_a_folder_may_not_leave_the_working_one(tmp_path, folder):
    (work := tmp_path / "work").mkdir()
    (work / "link").symlink_to(tmp_path)
    with pytest.raises(PathNotAllowed):
        saving.folder_inside(work, folder)
    assert [*tmp_path.iterdir()] == [work]


def test_a_dead_link_is_not_written_through(tmp_path):
    (tmp_path / "a.png").symlink_to(tmp_path / "target")
    assert saving.write_new(tmp_path, "../a.png", "image/png", png()) == tmp_path / "a-2.png"
    assert not (tmp_path / "target").exists()


def test_a_gateways_own_problem_document_is_one_line(home):
    def refuse(handler):
        handler.answer(403, b'{"title": "No"}', Content_Type="application/problem+json")

    with origin(refuse) as url:
        env = home.env() | {"PICLEDGER_URL": url, "PICLEDGER_TOKEN": "t" * 40}
        result = subprocess.run([PICLEDGER, "open"], env=env, capture_output=True, text=True)
    assert result.stderr == f"picledger: {url} returned HTTP 403 Forbidden\n"


def test_a_server_of_another_release_is_named_with_the_remedy(server):
    home = server.home
    record = instance.running(home.path)
    instance.publish(home.path, instance.Record(record.pid, record.port, record.url))
    refusal = home.run("get", "0" * 64, status=1).stderr
    instance.publish(home.path, record)
    assert "run `picledger stop`" in refusal
