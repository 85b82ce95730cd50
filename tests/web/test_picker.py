from contextlib import nullcontext

import pytest
from playwright.sync_api import expect

from tests.support.api import question
from tests.support.nginx import documented_proxy
from tests.support.pages import expect_loaded, serious_findings
from tests.support.pictures import png

MIXED = {"Dawn": png(1, (30, 20)), "Neither": None, "Dusk (Recommended)": png(2, (50, 20))}
MARKUP = '</script><img src=x onerror="throw 1"><b>&amp;</b>'


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def answers_of(server, page, pick):
    expect(page.get_by_role("heading", name="Answer recorded")).to_be_focused()
    return server.pick(pick)["answers"]


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "behind nginx"])
def test_choosing_an_image(server, visit, tmp_path, proxied):
    pick = server.ask(question(MIXED))
    with documented_proxy(tmp_path, server) if proxied else nullcontext(server.url) as base:
        page = visit(f"{base}/ask/{pick['id']}")
        cards = page.locator(".pl-card")
        expect(cards).to_have_count(2)
        expect(cards.nth(1).locator("img")).to_have_js_property("naturalWidth", 50)
        expect(cards.nth(1).locator(".pl-badge")).to_have_text("Recommended")
        assert cards.nth(0).bounding_box()["y"] == cards.nth(1).bounding_box()["y"]
        page.get_by_text("Neither").click()
        button(page, "Enlarge Dawn").click()
        page.keyboard.press("ArrowRight")
        expect_loaded(page.get_by_role("dialog").get_by_role("img", name="Dusk"))
        button(page, "Choose this").click()
        page.keyboard.press("Enter")
        assert answers_of(server, page, pick) == [{"id": "q", "selected": ["Dusk (Recommended)"]}]
        page.reload()
        expect(page.get_by_role("img", name="Dusk")).to_have_js_property("naturalWidth", 50)


def test_several_questions_with_paging_typing_and_skipping(server, visit):
    pick = server.ask(
        question(MIXED, multi_select=True), question(MIXED, id="skip"), question({}, id="type")
    )
    page = visit(pick["url"])
    button(page, "Next").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose an option")
    page.locator(".pl-card img").first.click()
    page.get_by_label("Neither").check()
    button(page, "Next").click()
    expect(page.get_by_text("Question 2 of 3")).to_be_visible()
    page.get_by_role("radio", name="Dawn").check()
    button(page, "Back").click()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    button(page, "Next").click()
    button(page, "Skip").click()
    page.get_by_role("textbox").fill("one")
    page.get_by_role("textbox").dispatch_event(
        "keydown", {"key": "Enter", "isComposing": True, "bubbles": True}
    )
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two\n")
    assert answers_of(server, page, pick) == [
        {"id": "q", "selected": ["Dawn", "Neither"]},
        {"id": "skip", "selected": []},
        {"id": "type", "selected": [], "custom": "one\ntwo"},
    ]
    expect(page.get_by_text("Skipped")).to_be_visible()


def test_the_keyboard_alone_is_enough(server, visit):
    pick = server.ask(question(MIXED))
    page = visit(pick["url"])
    expect(button(page, "Submit")).to_be_visible()
    for key in ("Tab", "Space", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert answers_of(server, page, pick)[0]["selected"] == ["Neither"]


def test_a_typed_answer_can_replace_a_choice(server, visit):
    pick = server.ask(question(MIXED))
    page = visit(pick["url"])
    page.get_by_role("radio", name="Dawn").check()
    page.get_by_role("textbox").fill("noon")
    button(page, "Send only what I typed").click()
    page.keyboard.press("Enter")
    assert answers_of(server, page, pick) == [{"id": "q", "selected": [], "custom": "noon"}]


def test_cancelling(server, visit):
    pick = server.ask(question(MIXED))
    page = visit(pick["url"])
    button(page, "Cancel").click()
    expect(page.get_by_role("heading", name="Question cancelled")).to_be_visible()
    assert server.pick(pick)["status"] == "cancelled"


def test_a_pick_that_closed_meanwhile_says_how(server, visit):
    expired, answered = server.ask(question(MIXED)), server.ask(question(MIXED))
    left_open, late = visit(expired["url"]), visit(answered["url"])
    late.get_by_role("radio", name="Dawn").check()
    server.home.change("picks", expired["id"], expires_at=1)
    server.answer(answered, "Neither")
    late.keyboard.press("Enter")
    expect(late.locator(".pl-record")).to_have_text("Which?Neither")
    expect(left_open.get_by_role("heading", name="has expired")).to_be_visible(timeout=20_000)


def test_the_selection_outlasts_a_failed_submit(home, visit):
    server = home.serve()
    pick = server.ask(question(MIXED))
    page = visit(pick["url"])
    page.get_by_role("radio", name="Dawn").check()
    page.get_by_role("textbox").fill("but darker")
    server.kill()
    button(page, "Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("did not go through")
    server.start()
    button(page, "Submit").click()
    assert answers_of(server, page, pick) == [
        {"id": "q", "selected": ["Dawn"], "custom": "but darker"}
    ]


def test_markup_stays_text(server, visit):
    asked = question({MARKUP: png()}, question=MARKUP, header=MARKUP, detail=MARKUP)
    asked["options"][0]["description"] = MARKUP
    page = visit(server.ask(asked)["url"])
    expect(page.get_by_text(MARKUP, exact=True)).to_have_count(5)
    button(page, f"Enlarge {MARKUP}").click()
    expect(page.get_by_role("dialog").get_by_text(MARKUP, exact=True)).to_have_count(2)
    button(page, "Choose this").click()
    page.get_by_role("textbox").fill(MARKUP)
    button(page, "Submit").click()
    expect(page.locator(".pl-record").get_by_text(MARKUP, exact=True)).to_have_count(3)
    expect(page.locator("b")).to_have_count(0)


def test_chinese(server, visit):
    pick = server.ask(question({"清晨（推荐）": png()}))
    page = visit(pick["url"], locale="zh-CN")
    expect(page.locator("html")).to_have_attribute("lang", "zh")
    expect(page.locator(".pl-badge")).to_have_text("推荐")
    page.get_by_role("radio").check()
    button(page, "提交").click()
    expect(page.get_by_role("heading", name="回答已记录")).to_be_visible()
    assert server.pick(pick)["answers"][0]["selected"] == ["清晨（推荐）"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [340, 1280])
def test_every_page_is_accessible_and_fits(server, visit, scheme, width):
    def check(page):
        expect(page.get_by_role("heading", level=1)).to_be_attached()
        assert serious_findings(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    look = {"color_scheme": scheme, "viewport": {"width": width, "height": 720}}
    page = visit(
        server.ask(question(MIXED | {"x" * 90: png()}, header="Cover", detail="More"))["url"],
        **look,
    )
    button(page, "Submit").click()
    check(page)
    button(page, "Enlarge Dawn").click()
    assert serious_findings(page) == []
    button(page, "Choose this").click()
    button(page, "Submit").click()
    expect(page.locator(".pl-record")).to_be_visible()
    check(page)
    for url in (
        server.show(png(), png(1))["url"],
        f"{server.url}/ask/absent",
        f"{server.url}/schema",
    ):
        check(visit(url, **look))
