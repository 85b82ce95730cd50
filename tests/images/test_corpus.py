"""Every public test image, judged by Chromium and ExifTool."""

import base64
import json
import subprocess
from functools import cache

import pytest
from PIL import Image

from tests.support.api import expect
from tests.support.outside import corpus, program, sample
from tests.support.pictures import distance, opened

UNDECODABLE = {"mozjpeg/testorig12.jpg": "12-bit", "image-rs/hpredict_cmyk.tiff": "TIFF"}
# Chromium cannot read these.
JUDGED_BY_PILLOW = (".heic", ".heif", ".tiff", "testimgari.jpg")

RENDER = """async (encoded) => {
  const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
  const image = new Image();
  image.src = URL.createObjectURL(new Blob([bytes]));
  await image.decode();
  const scale = Math.min(1, 640 / Math.max(image.naturalWidth, image.naturalHeight));
  const canvas = document.createElement("canvas");
  canvas.width = Math.round(image.naturalWidth * scale);
  canvas.height = Math.round(image.naturalHeight * scale);
  const context = canvas.getContext("2d", {willReadFrequently: true});
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return [image.naturalWidth, image.naturalHeight, canvas.toDataURL().split(",")[1]];
}"""
FRAMES = """async (url) => {
  const response = await fetch(url);
  const type = response.headers.get("content-type");
  const decoder = new ImageDecoder({data: await response.arrayBuffer(), type});
  await decoder.tracks.ready;
  return decoder.tracks.selectedTrack.frameCount;
}"""


@pytest.fixture(scope="module")
def shown(server):
    """Return `{name: (facts, stored bytes)}` for every file that must be accepted."""
    files = [p for p in sorted(corpus().glob("*/*")) if p.parent.name != "licences"]
    names = {path.relative_to(corpus()).as_posix() for path in files} - UNDECODABLE.keys()
    assert len(names) > 100
    facts = {name: server.show(sample(name))["images"][0] for name in sorted(names)}
    return {name: (image, server.web.get(image["url"]).content) for name, image in facts.items()}


@pytest.fixture(scope="module")
def page(browser, server):
    page = browser.new_page(bypass_csp=True)
    page.goto(f"{server.url}/schema")
    return page


@pytest.fixture(scope="module")
def render(page):
    """Give a cached function that returns an image's size, and how Chromium draws it."""

    @cache
    def render(data):
        width, height, drawn = page.evaluate(RENDER, base64.b64encode(data).decode())
        return (width, height), opened(base64.b64decode(drawn))

    return render


def on(colour, image):
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))


def differ(a, b):
    return max(distance(on(colour, a), on(colour, b)) for colour in ("white", "black"))


def test_each_looks_in_chromium_as_its_original_does(shown, render):
    wrong = {}
    for name, (facts, stored) in shown.items():
        size, picture = render(stored)
        if name.endswith(JUDGED_BY_PILLOW):
            original = opened(sample(name))
            expected_size = original.size
        else:
            expected_size, original = render(sample(name))
        assert size == expected_size == (facts["width"], facts["height"]), name
        # Pillow shows a wide gamut as if it were sRGB, so it is the rougher judge.
        if (gap := differ(picture, original)) > (8 if name.endswith(JUDGED_BY_PILLOW) else 3):
            wrong[name] = gap
    assert not wrong


def test_renditions_look_as_the_stored_image_does(shown, render, server):
    wrong = {}
    for name, (facts, stored) in shown.items():
        _, picture = render(stored)
        thumbnail = opened(server.web.get(facts["url"], params={"size": "thumb"}).content)
        for_model = opened(server.api.get(f"/api/images/{facts['id']}?for=model").content)
        assert max(thumbnail.size) <= 640
        assert (for_model.mode, getattr(for_model, "n_frames", 1)) == ("RGB", 1)
        assert for_model.format in ("PNG", "JPEG")
        backdrops = (distance(for_model, on(colour, picture)) for colour in ("white", "#303030"))
        if max(gaps := (differ(thumbnail, picture), min(backdrops))) > 6:
            wrong[name] = gaps
    assert not wrong


def test_animations_keep_every_frame(shown, page):
    animated = 0
    for name, (facts, _) in shown.items():
        original = opened(sample(name))
        is_animation = original.format in ("GIF", "PNG", "WEBP", "AVIF")
        frames = original.n_frames - original.info.get("default_image", 0) if is_animation else 1
        assert page.evaluate(FRAMES, facts["url"]) == facts["frames"] == frames, name
        animated += frames > 1
    assert animated >= 10


def test_no_served_byte_holds_metadata(shown, server, tmp_path):
    def private_tags(files):
        for index, data in enumerate(files):
            (tmp_path / f"{index}.image").write_bytes(data)
        command = [
            program("exiftool"),
            "-json",
            "-a",
            "-G1",
            *(f"{i}.image" for i in range(len(files))),
        ]
        reports = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
        groups = ("GPS", "XMP", "IPTC", "ExifIFD", "IFD", "Apple", "MPF", "Photoshop")
        tags = {tag for report in reports for tag in report}
        return {t for t in tags if t.startswith(groups) or t.endswith((":Comment", ":Author"))}

    assert {"GPS:GPSLatitude", "PNG:Author"} <= private_tags([sample(name) for name in shown])
    served = [stored for _, stored in shown.values()]
    for name, (facts, _) in shown.items():
        if "paris" in name or "arrow" in name:
            served.append(server.web.get(facts["url"], params={"size": "thumb"}).content)
            served.append(server.api.get(f"/api/images/{facts['id']}?for=model").content)
    assert private_tags(served) == {"IFD0:Orientation"}
    assert not any(mark in data for data in served for mark in (b"xmpmeta", b"Raw profile"))


def test_normalising_twice_changes_nothing(shown, home):
    fresh = home.app()  # one that cannot recognise the bytes and skip the work
    for name, (facts, stored) in shown.items():
        assert fresh.upload(stored)["id"] == facts["id"], name


@pytest.mark.parametrize(("name", "cause"), UNDECODABLE.items())
def test_what_cannot_be_decoded_is_refused(server, name, cause):
    response = server.try_show(sample(name))
    assert response.status_code in (415, 422)
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("name", "media_type"),
    [
        ("pillow-heif/arrow.heic", "image/jpeg"),
        ("pillow-heif/RGBA_8__128x128.heif", "image/png"),
        ("libavif/apple_gainmap_new.jpg", "image/jpeg"),
        ("libavif/colors-animated-8bpc.avif", "image/webp"),
        ("zune-jpeg/cymk.jpg", "image/jpeg"),
        ("mozjpeg/shira_bird8.bmp", "image/png"),
    ],
)
def test_a_conversion_is_labelled_as_what_it_now_is(shown, server, name, media_type):
    facts, stored = shown[name]
    assert facts["mediaType"] == Image.MIME[opened(stored).format] == media_type
    assert server.web.head(facts["url"]).headers["content-type"] == media_type
    assert opened(stored).mode != "CMYK"


@pytest.mark.parametrize(
    "name",
    [
        "pngsuite/basn6a16.png",
        "mozjpeg/testorig.jpg",
        "image-rs/anim.webp",
        "image-rs/sample_1.gif",
    ],
)
def test_a_clean_file_is_stored_byte_for_byte(shown, name):
    assert shown[name][1] == sample(name)


def test_a_model_is_told_that_it_got_a_still(shown, server):
    facts, _ = shown["image-rs/anim.webp"]
    response = server.api.get(f"/api/images/{facts['id']}?for=model")
    assert "animation of 6 frames" in response.headers["x-picledger-note"]
    assert opened(server.web.get(facts["url"] + "?size=thumb").content).n_frames == 6
    assert (
        expect(server.api.post("/api/images", content=sample("image-rs/anim.webp")), 201)["frames"]
        == 6
    )
