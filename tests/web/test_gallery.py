"""The gallery, and the viewer in it."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.nginx import documented_proxy
from tests.support.pictures import data_uri, encoded, quadrants
from tests.support.processes import wait_until

CAPTIONS = ["<i>first</i>", "second", None]


@pytest.fixture
def show(server):
    sizes = [(1600, 1600), (900, 900), (40, 40)]
    items = [
        {"image": {"data": data_uri(encoded(quadrants(size)))}, "caption": caption}
        for size, caption in zip(sizes, CAPTIONS, strict=True)
    ]
    return server.api.post("/api/shows", json={"images": items}).json()


def enlarge(page, name=CAPTIONS[0]):
    opener = page.get_by_role("button", name=f"Enlarge {name}")
    opener.click()
    return opener, page.get_by_role("dialog")


def test_thumbnails_come_first_behind_nginx(server, show, visit, tmp_path):
    with documented_proxy(tmp_path, server) as base:
        page = visit(f"{base}/show/{show['id']}/")
        expect(page.get_by_role("img", name=CAPTIONS[0])).to_have_js_property("naturalWidth", 640)
        expect(page.locator("figcaption")).to_have_text(CAPTIONS[:2])
        _, dialog = enlarge(page)
        expect(dialog.get_by_role("img")).to_have_js_property("naturalWidth", 1600)


def test_the_page_is_private_and_relative_and_counts_as_a_view(server, show):
    response = server.web.get(show["url"])
    assert (response.headers["cache-control"], response.headers["referrer-policy"]) == (
        "no-store",
        "no-referrer",
    )
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert not re.search(r'http:|="/', response.text)
    wait_until(lambda: server.home.json("ls", "--limit", 1)["shows"][0]["viewedAt"])


def test_previous_and_next_wrap_around(show, visit):
    page = visit(show["url"])
    _, dialog = enlarge(page, "second")
    dialog.get_by_role("button", name="Next image").click()
    expect(dialog.get_by_role("img", name="Image 3")).to_have_js_property("naturalWidth", 40)
    page.keyboard.press("ArrowRight")
    expect(dialog).to_contain_text(f"1 / 3{CAPTIONS[0]}")
    dialog.get_by_role("button", name="Previous image").click()
    expect(dialog).to_contain_text("3 / 3")


@pytest.mark.parametrize("way", ["escape", "backdrop", "button"])
def test_closing_returns_the_focus(show, visit, way):
    page = visit(show["url"])
    opener, dialog = enlarge(page)
    {
        "escape": lambda: page.keyboard.press("Escape"),
        "backdrop": lambda: page.mouse.click(120, 150),
        "button": dialog.get_by_role("button", name="Close").click,
    }[way]()
    expect(dialog).to_have_count(0)
    expect(opener).to_be_focused()


def test_zoom_and_pan(show, visit):
    page = visit(show["url"])
    _, dialog = enlarge(page)
    image = dialog.get_by_role("img")
    expect(image).to_have_js_property("naturalWidth", 1600)
    fitted = image.bounding_box()
    page.mouse.move(640, 360)
    for zoom_in in (
        lambda: page.keyboard.press("+"),
        dialog.get_by_role("button", name="Zoom in").click,
        image.hover,
        image.click,
    ):
        page.keyboard.press("0")
        assert image.bounding_box() == fitted
        zoom_in()
        if zoom_in == image.hover:
            page.mouse.wheel(0, -300)
        wait_until(lambda: image.bounding_box()["width"] > fitted["width"])
    zoomed = image.bounding_box()
    assert zoomed["width"] == pytest.approx(1600, abs=2)
    page.mouse.down()
    page.mouse.move(560, 300, steps=3)
    page.mouse.up()
    dragged = image.bounding_box()
    assert (dragged["width"], dragged["x"]) == pytest.approx(
        (zoomed["width"], zoomed["x"] - 80), abs=1
    )
    page.keyboard.press("ArrowUp")
    assert image.bounding_box()["y"] > dragged["y"]


def test_the_wheel_scrolls_a_long_page_once_it_is_zoomed(server, visit):
    page = visit(server.show(encoded(quadrants((800, 4000))))["url"])
    image = enlarge(page, "Image 1")[1].get_by_role("img")
    expect(image).to_have_js_property("naturalHeight", 4000)
    image.click()
    zoomed = image.bounding_box()
    page.mouse.wheel(0, 300)
    wait_until(lambda: image.bounding_box()["y"] < zoomed["y"])
    assert image.bounding_box()["width"] == zoomed["width"]


def test_a_pinch_zooms(show, visit):
    page = visit(show["url"], has_touch=True)
    image = enlarge(page)[1].get_by_role("img")
    expect(image).to_have_js_property("naturalWidth", 1600)
    fitted = image.bounding_box()["width"]
    screen = page.context.new_cdp_session(page)
    for kind, spread in [("touchStart", 50), ("touchMove", 75), ("touchMove", 100)]:
        fingers = [{"x": 640 + side * spread, "y": 360} for side in (-1, 1)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    wait_until(lambda: image.bounding_box()["width"] == pytest.approx(2 * fitted, rel=0.05))


def test_an_image_that_fails_says_so(server, visit):
    show = server.show(encoded(quadrants((33, 44))))
    server.home.file_of(show["images"][0]).unlink()
    page = visit(show["url"])
    expect(page.get_by_text("could not be loaded")).to_be_visible()
    expect(enlarge(page, "Image 1")[1].get_by_text("could not be loaded")).to_be_visible()
