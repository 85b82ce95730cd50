"""`import picledger`, against a real server."""

import asyncio
import io
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import openai
import pytest
from PIL import ExifTags, Image

import picledger
from picledger import limits
from tests.support.pictures import encoded, noise, opened, png
from tests.support.processes import free_port, wait_until


@pytest.fixture(autouse=True)
def in_the_servers_home(server, monkeypatch):
    monkeypatch.chdir(server.home.work)
    with patch.dict(os.environ, server.home.env(), clear=True):
        yield


class Figure:
    """A stand-in for a figure of matplotlib, which is too large to install for a test."""

    def savefig(self, file, **options):
        noise(5).save(file, **options)


def stored(server, image):
    return opened(server.web.get(image.url).content)


def failure(function, *args, **options):
    with pytest.raises(picledger.Error) as raised:
        function(*args, **options)
    error = pickle.loads(pickle.dumps(raised.value))
    return f"{error.code}: {error}"


def pending(server):
    def find():
        return [p for p in server.api.get("/api/picks").json()["items"] if p["status"] == "pending"]

    return wait_until(find)[0]


def test_each_kind_of_image_is_shown_as_it_is(server):
    (path := server.home.work / "a.png").write_bytes(png(5))
    written = io.BytesIO()
    written.write(png(5))
    with path.open("rb") as binary, path.open() as text:
        kinds = ["a.png", path, png(5), bytearray(png(5)), written, binary, text]
        shown = picledger.show(kinds, opened(png(5)), Figure(), captions="<b>$1 \ud83d")
    pixels = [stored(server, image).tobytes() for image in shown.images]
    assert pixels == [opened(png(5)).tobytes()] * 8 + [noise(5).tobytes()]
    assert [image.name for image in shown.images[4:7]] == [None, "a.png", "a.png"]
    assert (written.tell(), len(shown.markdown.splitlines())) == (len(png(5)), 9)
    html = shown._repr_html_()
    assert (html.count("<img"), "<b>" in html, shown.url in html) == (9, False, True)
    assert (
        picledger.show(shown.images[0].id, shown.images[1].url).images[1].id == shown.images[0].id
    )


def test_show_takes_a_range_of_pages_and_says_when_it_cuts_a_pdf(server, capsys):
    pdf = encoded(noise(1, (200, 2)), "PDF", save_all=True, append_images=[noise(2, (200, 4))])
    whole, cut = picledger.show(pdf, pages="all"), picledger.show(pdf)
    assert ([image.height for image in whole.images], whole.note) == ([10, 20], None)
    assert "2 pages" in cut.note
    assert cut.note in capsys.readouterr().err


def test_a_pillow_image_keeps_its_orientation_in_any_mode(server):
    modes = ["1", "L", "P", "PA", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "I", "I;16", "F"]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo = Image.open(io.BytesIO(encoded(noise(1, (30, 20)), "JPEG", exif=exif)))
    shown = picledger.show(photo, [Image.new(mode, (20, 30)) for mode in modes])
    assert {(image.width, image.height) for image in shown.images} == {(20, 30)}


def test_a_pillow_image_too_large_for_png_goes_as_jpeg(monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_BYTES", 100_000)
    assert picledger.show(noise(1, (200, 200))).images[0].media_type == "image/jpeg"


def test_pages_and_a_lifetime_inside_a_running_event_loop():
    pdf = encoded(noise(1), "PDF", save_all=True, append_images=[noise(2, (16, 24))])

    async def as_in_a_notebook():
        return picledger.show(io.BytesIO(pdf), pages=[2, 1], ttl="30m")

    shown = asyncio.run(as_in_a_notebook())
    assert [image.pages for image in shown.images] == [2, 2]
    assert shown.images[0].id != shown.images[1].id
    assert timedelta(0) < shown.expires_at - datetime.now(UTC) <= timedelta(minutes=30)


def test_every_failure_is_one_class_with_a_code(server, monkeypatch):
    show = picledger.show
    assert failure(show, png(), b"text").startswith("unsupported_image: image 2: ")
    assert failure(show, "absent.png").startswith("source_unavailable: ")
    assert failure(show, 42).startswith("invalid_request: image 1: this int is not an image")
    assert failure(show, bytes(limits.IMAGE_BYTES + 1)).startswith("too_large: ")
    with io.BytesIO() as closed:
        pass
    assert failure(show, closed).startswith("source_unavailable: ")
    for options in [{"captions": ["a", "b"]}, {"ttl": "soon"}, {"ttl": -1}, {"pages": 1.5}]:
        assert failure(show, png(), **options).startswith("invalid_request: ")
    assert failure(show).startswith("invalid_request: ")
    assert "put text: before it" in failure(picledger.ask, "Which?", "absent.png")
    assert failure(picledger.base_url, "api.openai.com").startswith("invalid_request: ")
    os.environ.update(PICLEDGER_URL=server.url, PICLEDGER_TOKEN="t" * 40)
    assert failure(show, png()).startswith("unauthorized: ")
    os.environ.update(PICLEDGER_URL=f"http://127.0.0.1:{free_port()}")
    assert failure(show, png()).startswith("unreachable: ")
    os.environ.update(PICLEDGER_PORT="eighty")
    assert failure(show, png()).startswith("failed: bad setting port")


def test_ask_returns_the_choice_the_words_and_the_marks(server):
    (server.home.work / "dawn.png").write_bytes(png(1))
    options = ["dawn.png", noise(2), png(3), "Neither"]
    with ThreadPoolExecutor() as threads:
        asking = threads.submit(picledger.ask, "Which?", *options, labels=[None, None, "Night"])
        pick = pending(server)
        labels = [option["label"] for option in server.pick(pick)["questions"][0]["options"]]
        marks = [{"x": 1, "y": 1, "comment": "<i>here"}]
        body = {
            "answers": [{"id": "choice", "selected": ["Image 2"], "custom": "brighter"}],
            "feedback": [{"question": "choice", "label": "Night", "marks": marks}],
        }
        server.web.post(f"/ask/{pick['id']}/answer", json=body).raise_for_status()
    answer = asking.result()
    assert labels == ["dawn.png", "Image 2", "Night", "Neither"]
    assert (answer.status, answer.selected, answer.custom) == ("answered", ["Image 2"], "brighter")
    assert stored(server, answer.chosen[0]).tobytes() == noise(2).tobytes()
    assert answer.feedback[0].marks[0].comment == "<i>here"
    assert "1. &lt;i&gt;here" in answer._repr_html_()


def test_a_question_that_nobody_answers_expires():
    answer = picledger.ask("Which?", "A", "B", ttl=0.1)
    assert (answer.status, answer.selected, answer.custom) == ("expired", [], None)


def test_an_interrupt_withdraws_the_question(server):
    program = (
        "import picledger, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "picledger.ask('Which?', 'A')"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as process:
        pick = pending(server)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].endswith(b"KeyboardInterrupt\n")
    assert server.pick(pick)["status"] == "cancelled"


def test_base_url_adds_an_upstream_once(server, model):
    url = picledger.base_url(f"{model.url}/v1")
    assert picledger.base_url(f" {model.url}/v1/") == picledger.base_url(url) == url
    assert [one["url"] for one in server.api.get("/api/upstreams").json()] == [f"{model.url}/v1"]
    assert url.startswith(f"{server.url}/llm/")
    with openai.OpenAI(base_url=url, api_key="dummy") as client:
        reply = client.chat.completions.create(model="m", messages=[])
    assert reply.choices[0].message.content == "Reply 1."


def test_importing_loads_nothing_and_showing_no_image_library():
    program = """
import sys
before = {*sys.modules}
import picledger
assert {*sys.modules} - before == {"picledger"}
from picledger import *
assert "asyncio" not in sys.modules
show(sys.stdin.buffer)
assert not {"PIL", "matplotlib", "aiohttp", "sqlalchemy", "click"} & {*sys.modules}
"""
    subprocess.run([sys.executable, "-c", program], input=png(), check=True)
