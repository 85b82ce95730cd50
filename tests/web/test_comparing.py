"""Two images in the viewer: their differences, scrolling them, and marking one of them."""

import pytest
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

from tests.support.api import question
from tests.support.pages import PHONE, button, full_image, recorded, serious_findings, spot
from tests.support.pictures import encoded, png, quadrants
from tests.support.processes import wait_until

PRICE = (500, 4300)


def price_list(price="$18", height=6000, band="#fff"):
    page = Image.new("RGB", (640, height), "#fff")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(14)
    draw.rectangle((0, 96, 640, 150), band)
    for top in range(200, 6000, 200):
        draw.text((40, top), "Stories for the long way home", "#222", font)
        draw.rectangle((301, top + 3, 420, top + 40), "#e2572b")
        draw.text((320, top + 12), "Add to basket", "#fff", font)
    draw.text(PRICE, price, "#222", font)
    return page


def is_inside(point, box):
    return 0 <= point[0] - box["x"] <= box["width"] and 0 <= point[1] - box["y"] <= box["height"]


def test_difference_finds_one_digit_with_one_key(server, visit):
    before, after = price_list(), price_list("$19")
    show = server.show(
        encoded(before),
        encoded(after),
        encoded(after, "JPEG", quality=60),
        encoded(before, "JPEG", quality=60),
        encoded(before, compress_level=1),
        encoded(price_list("$19", 6400, "#f9f9f9")),
        encoded(before.point(lambda level: 12 + level * 243 // 255)),
    )
    page = visit(show["url"])
    status, current = page.locator(".pl-stepper [role=status]"), page.locator(".pl-current").last

    def expect_price_in_view(name):
        digit = spot(full_image(page, name), (PRICE[0] + 20) / 640, 0)[0]
        top, scale = full_image(page, name).bounding_box()["y"], 2
        point = (digit, top + scale * (PRICE[1] + 9))
        assert is_inside(point, current.bounding_box())
        assert is_inside(point, page.locator(".pl-stage").last.bounding_box())
        assert current.bounding_box()["width"] <= scale * 24

    button(page, "Enlarge Image 1").click()
    page.keyboard.press("d")
    expect(status).to_have_text("Change 1 of 1", timeout=30_000)
    expect_price_in_view("Image 2")
    highlighted = page.locator(".pl-overlay canvas").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter(Boolean).length"
    )
    assert 10 < highlighted / 3 < 100
    assert serious_findings(page) == []

    for name, verdict in [
        ("Image 3", "Change 1 of 1"),
        ("Image 4", "No clear change"),
        ("Image 5", "The images are identical"),
        ("Image 6", "Change 1 of 3"),  # the pale band, the price and the added length
    ]:
        page.keyboard.press("ArrowRight")
        full_image(page, name)
        expect(status).to_contain_text(verdict, timeout=30_000)
    button(page, "Next change").click()
    expect_price_in_view("Image 6")
    for key, number in [("d", 3), ("d", 1), ("Shift+D", 3)]:
        page.keyboard.press(key)
        expect(status).to_have_text(f"Change {number} of 3")
        expect(current).to_be_in_viewport()
    page.keyboard.press("f")
    expect(current).to_be_hidden()
    page.keyboard.press("d")
    expect(current).to_be_in_viewport()
    expect(status).to_have_text("Change 3 of 3")

    page.keyboard.press("ArrowRight")
    full_image(page, "Image 7")
    expect(status).to_contain_text("Change 1 of", timeout=30_000)  # paler all over is not noise


def test_a_smaller_copy_is_no_change_and_a_double_click_chooses_no_side(server, visit):
    image = Image.new("RGB", (1000, 667), "teal")
    page = visit(server.show(encoded(image), encoded(image.resize((500, 333))))["url"])
    button(page, "Compare").dblclick()
    button(page, "Difference").dblclick()
    expect(page.locator(".pl-stepper")).to_contain_text("No clear change")
    assert page.evaluate("`${getSelection()}`") == ""
    button(page.get_by_role("dialog"), "Compare").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 / 2")


def test_pages_scroll_to_their_ends_and_the_zoom_stays_with_like_sizes(server, visit):
    sizes = [(400, 1600), (300, 3000), (40, 40)]
    page = visit(server.show(*(encoded(quadrants(size)) for size in sizes))["url"])
    button(page, "Compare").click()
    longer, stage = full_image(page, "Image 2"), page.locator(".pl-stage").last

    def expect_at_end():
        wait_until(lambda: spot(longer, 0, 1)[1] == pytest.approx(spot(stage, 0, 1)[1], abs=2))
        page.keyboard.press("Home")
        assert longer.bounding_box()["y"] == stage.bounding_box()["y"]

    def scroll_by_key_and_wheel():
        page.keyboard.press("End")
        expect_at_end()
        page.mouse.wheel(0, 9000)
        expect_at_end()

    page.mouse.move(300, 300)  # over the shorter one
    scroll_by_key_and_wheel()
    button(page, "Wipe").click()
    page.mouse.click(*spot(page.locator(".pl-pair")))
    line = page.get_by_role("slider")
    expect(line).to_be_focused()
    scroll_by_key_and_wheel()
    page.keyboard.press("ArrowDown")
    assert longer.bounding_box()["y"] < stage.bounding_box()["y"]
    page.keyboard.press("ArrowRight")
    expect(line).to_have_value("51")

    for key in ["c", "+", "+", "ArrowLeft"]:
        page.keyboard.press(key)
    assert full_image(page, "Image 3").bounding_box()["width"] == 480


def test_mark_opens_the_image_that_is_showing(server, visit):
    pick = server.ask(question({"A": png(1, (300, 200)), "B": png(2, (300, 200))}))
    page = visit(pick["url"])
    dialog = page.get_by_role("dialog")
    button(page, "Enlarge A").click()
    for keys, name in [("cf", "A"), ("cf", "B"), ("c", "B")]:
        for key in f"{keys}m":
            page.keyboard.press(key)
        expect(dialog.get_by_role("img")).to_have_attribute("alt", name)
    page.keyboard.press("c")
    button(dialog, "Side by side").click()
    dialog.get_by_label("Second image").focus()
    button(dialog, "Mark").click()
    full_image(page, "A")
    for key in "cffm":
        page.keyboard.press(key)
    page.mouse.click(*spot(full_image(page, "B")))
    button(dialog, "Choose this").click()
    button(page, "Submit").click()
    answered = recorded(server, page, pick)
    assert answered["answers"][0]["selected"] == ["B"]
    assert [marked["label"] for marked in answered["feedback"]] == ["B"]


def test_a_phones_keyboard_leaves_the_mark_and_its_comment_in_view(server, visit):
    pick = server.ask(question({"A": encoded(quadrants((400, 3000))), "B": png()}))
    page = visit(pick["url"], **PHONE)
    button(page, "Mark A").tap()
    full_image(page, "A")
    stage, comment = page.locator(".pl-stage"), page.get_by_label("Comment on mark 1")
    page.touchscreen.tap(*spot(stage, 0.5, 0.9))
    expect(comment).to_be_focused()

    def expect_in_view_above(keyboard):
        wait_until(lambda: spot(comment, 0, 1)[1] <= keyboard)
        assert stage.bounding_box()["height"] >= keyboard / 2
        assert is_inside(spot(stage.locator(".pl-number")), stage.bounding_box())

    # Some browsers let the keyboard cover the page, which no desktop browser can do for real.
    page.evaluate("""() => {
        Object.defineProperty(visualViewport, "height", { value: 340, configurable: true });
        visualViewport.dispatchEvent(new Event("resize"));
        delete visualViewport.height;
    }""")
    expect_in_view_above(340)
    page.set_viewport_size({"width": 360, "height": 300})
    expect_in_view_above(300)
