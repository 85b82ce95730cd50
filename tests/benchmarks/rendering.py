"""Thumbnails and models' renditions beside libvips; drawings, marks, and shows of many images."""

import io
import itertools
import statistics
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pypdfium2
import pyvips

from picledger.images.formats import MODEL_SIDE, THUMBNAIL_SIDE
from tests.benchmarks.inputs import photo, screenshot
from tests.benchmarks.measure import Figure, median_ms, milliseconds
from tests.support.api import expect, question
from tests.support.drawings import DATA
from tests.support.pictures import chunk, data_uri, opened
from tests.support.service import Home

RUNS = 5
_MOMENT_SECONDS = 0.4
_SMALL = (1280, 800)
# picledger's qualities, and a quick PNG.
_SAVE_AS = {"WEBP": ".webp[Q=85]", "JPEG": ".jpg[Q=90]", "PNG": ".png[compression=3]"}
_HUGE_SIDE = 10_000
_PEAK_MB = """
import pathlib, re, sys
from picledger.images.codecs import normalise, renditions
stored = normalise.normalise(sys.stdin.buffer.read(), sys.argv[1])
renditions.thumbnail(stored.data, sys.argv[1])
print(int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 977)
"""
_seeds = itertools.count()


def fresh(make, count=RUNS):
    return [make(next(_seeds)) for _ in range(count)]


def timed_get(server, path):
    """Return a GET's time and body. httpx itself would take longer than a cached answer."""
    with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
        connection.connect()
        began = time.perf_counter()
        connection.request("GET", path, headers=server.auth)
        response = connection.getresponse()
        body = response.read()
        elapsed = (time.perf_counter() - began) * 1000
    assert response.status == 200, body
    return elapsed, body


def libvips_ms(data, side, ours):
    """Return libvips's time to make a file of the same format and size as `ours`."""
    like = opened(ours)
    began = time.perf_counter()
    image = pyvips.Image.thumbnail_buffer(data, side, size="down")
    image.write_to_buffer(_SAVE_AS[like.format])
    elapsed = (time.perf_counter() - began) * 1000
    assert (image.width, image.height) == like.size
    return elapsed


def compared(what, second, rounds):
    cold, warm, peer = map(statistics.median, zip(*rounds, strict=True))
    yield Figure(f"{what}: libvips", peer, "ms")
    for when, ours, target in (("cold", cold, 1.2), (second, warm, 0.1)):
        yield Figure(f"  {when}", ours, "ms")
        yield Figure(f"  {when}, against libvips", ours / peer, "x", at_most=target)


def thumbnail_round(server, make):
    """Nothing is made ahead for a bare upload, so its thumbnail is cold."""
    uploaded, shown = fresh(make, 2)
    cold, ours = timed_get(server, f"/api/images/{server.upload(uploaded)['id']}?size=thumb")
    peer = libvips_ms(uploaded, THUMBNAIL_SIDE, ours)
    link = urlsplit(server.show(shown)["images"][0]["url"]).path
    time.sleep(_MOMENT_SECONDS)
    return cold, timed_get(server, f"{link}?size=thumb")[0], peer


def rendition_round(server, data):
    path = f"/api/images/{server.upload(data)['id']}?for=model"
    cold, ours = timed_get(server, path)
    return cold, timed_get(server, path)[0], libvips_ms(data, MODEL_SIDE, ours)


def huge_image_mb(format_name):
    """Return the peak memory of a process that checks a 100 MP file and makes its thumbnail."""
    page = pyvips.Image.new_from_buffer(screenshot(0), "").embed(0, 0, _HUGE_SIDE, _HUGE_SIDE)
    command = [sys.executable, "-c", _PEAK_MB, format_name]
    data = page.write_to_buffer(_SAVE_AS[format_name])
    return float(subprocess.check_output(command, input=data))


def drawing(name, seed):
    """Return a test drawing, with a comment at its end that makes it a new file."""
    comment = f"\n%{seed}\n" if name.endswith(".pdf") else f"<!-- {seed} -->"
    return (DATA / name).read_bytes() + comment.encode()


def long_pdf(seed, pages):
    page, document = pypdfium2.PdfDocument(DATA / "matplotlib.pdf"), pypdfium2.PdfDocument.new()
    for number in range(pages):
        document.import_pages(page)
        document[number].set_mediabox(0, 0, 595 + number, 842 + seed % 100)
    document.save(file := io.BytesIO())
    return file.getvalue()


def hdr_screenshot(seed):
    """Return a 16-bit PNG whose `cicp` chunk, after the header, says that it is PQ."""
    deep = pyvips.Image.new_from_buffer(screenshot(seed), "").colourspace("rgb16") * 0.58
    data = deep.cast("ushort").pngsave_buffer(bitdepth=16, compression=1)
    return data[:33] + chunk(b"cICP", bytes([9, 16, 0, 1])) + data[33:]


def marked_answer_ms(server, data):
    pick = server.ask(question({"A": data, "B": None}))
    marks = [{"x": 300 * n, "y": 200 * n, "width": 200, "height": 80} for n in (1, 2, 3)]
    body = {
        "answers": [{"id": "q", "selected": ["A"]}],
        "feedback": [{"question": "q", "label": "A", "marks": marks}],
    }
    time.sleep(_MOMENT_SECONDS)
    return milliseconds(lambda: expect(server.web.post(f"/ask/{pick['id']}/answer", json=body)))


def show_ms(server, folder, files):
    """Time a show of files by path, as an agent on the same machine makes it."""
    paths = [folder / f"{next(_seeds)}.image" for _ in files]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    return milliseconds(server.show, *({"path": str(path)} for path in paths))


def run(folder):
    pyvips.cache_set_max(0)
    for name, most in (("PNG", 300), ("JPEG", 300), ("WEBP", 800)):
        yield Figure(f"memory for a 100 MP {name}", huge_image_mb(name), "MB", at_most=most)
    small = partial(screenshot, size=_SMALL)
    with closing(Home(folder)) as home:
        server = home.serve(roots=home.work)
        for what in ("with no worker running", "with one running"):
            yield Figure(
                f"storing a small screenshot {what}",
                median_ms(server.upload, fresh(small, 1)),
                "ms",
            )

        large = ("a 12 MP JPEG", photo), ("a 2880x1800 screenshot", screenshot)
        for what, make in large:
            rounds = [thumbnail_round(server, make) for _ in range(RUNS)]
            yield from compared(f"thumbnail of {what}", "a moment after the show", rounds)
        for what, make in (*large, ("a 1280x800 screenshot", small)):
            rounds = [rendition_round(server, data) for data in fresh(make)]
            yield from compared(f"model's rendition of {what}", "again", rounds)

        for what, name in (("an SVG diagram", "mermaid-11.svg"), ("a PDF page", "matplotlib.pdf")):
            files = fresh(partial(drawing, name))
            yield Figure(f"storing {what}", median_ms(server.upload, files), "ms")
        times = [
            milliseconds(server.show, {"data": data_uri(data, "application/pdf"), "page": "all"})
            for data in fresh(partial(long_pdf, pages=20), 3)
        ]
        yield Figure("a show of all 20 pages of a PDF", statistics.median(times), "ms")
        paths = [f"/api/images/{server.upload(one)['id']}" for one in fresh(hdr_screenshot, 3)]
        times = [timed_get(server, f"{path}?size=thumb")[0] for path in paths]
        yield Figure("thumbnail of a 2880x1800 screenshot in HDR", statistics.median(times), "ms")
        times = [marked_answer_ms(server, data) for data in fresh(screenshot, 3)]
        yield Figure(
            "an answer with 3 marks on a 2880x1800 screenshot", statistics.median(times), "ms"
        )
        for what, make, count in (("12 MP JPEGs", photo, 9), ("1280x800 screenshots", small, 50)):
            times = [show_ms(server, home.work, fresh(make, count)) for _ in range(3)]
            yield Figure(f"a show of {count} {what}", statistics.median(times), "ms")
