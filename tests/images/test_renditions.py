import base64

import pytest
from PIL import Image, ImageDraw

from tests.support.api import problem
from tests.support.pictures import distance, encoded, opened, png, quadrants


def for_model(server, data, **query):
    return server.api.get(
        f"/api/images/{server.upload(data)['id']}", params={"for": "model", **query}
    )


def test_a_long_page_fits_and_a_region_of_it_is_sharp(server):
    page = Image.new("RGB", (1280, 12_000), "white")
    ImageDraw.Draw(page).text((40, 9000), "the small print", fill="black")
    whole = for_model(server, encoded(page))
    assert opened(whole.content).size == (213, 2000)
    assert "1280x12000" in whole.headers["x-picledger-note"]
    assert whole.headers["x-picledger-height"] == "12000"
    part = opened(for_model(server, encoded(page), region="0,8900,1280,400").content)
    assert part.tobytes() == page.crop((0, 8900, 1280, 9300)).tobytes()


def test_noise_fits_in_a_tool_result(server):
    rendition = for_model(server, png(1, (1500, 1500)))
    assert len(base64.b64encode(rendition.content)) < 970_000
    width, height = opened(rendition.content).size
    assert width == height > 1000
    assert f"scaled down to {width}x{height}" in rendition.headers["x-picledger-note"]


def test_a_region_is_of_the_upright_image_and_is_clipped(server):
    exif = Image.Exif()
    exif[0x0112] = 6
    part = opened(
        for_model(server, encoded(quadrants(), "JPEG", exif=exif), region="16,0,99,32").content
    )
    assert part.size == (32, 64)  # 16x32, enlarged
    assert distance(part, Image.new("RGB", (1, 1), "red")) < 16


@pytest.mark.parametrize("region", ["", "1,2,3", "a,b,c,d", "-1,0,5,5", "0,0,0,5", "24,0,5,5"])
def test_a_bad_region_is_named(server, region):
    assert problem(for_model(server, png(), region=region), 400, "invalid_request").startswith(
        "region"
    )


@pytest.mark.parametrize("ink", ["white", "black"])
def test_a_drawing_on_nothing_stays_visible_to_a_model(server, ink):
    logo = Image.new("RGBA", (20, 20))
    logo.paste(ink, (5, 5, 15, 15))
    logo.putpixel((0, 0), (128, 128, 128, 255))
    darkest, lightest = opened(for_model(server, encoded(logo)).content).convert("L").getextrema()
    assert lightest - darkest > 180


def test_a_lost_thumbnail_is_made_again(home):
    server = home.serve()
    url = server.show(png(1, (1300, 650)))["images"][0]["url"] + "?size=thumb"
    first = server.web.get(url)
    assert opened(first.content).size == (640, 320)
    (file,) = (home.path / "images/thumbnails").rglob("*.webp")
    file.unlink()
    server.restart()
    again = server.web.get(url)
    assert (again.content, again.headers["etag"]) == (first.content, first.headers["etag"])
    assert file.read_bytes() == first.content
