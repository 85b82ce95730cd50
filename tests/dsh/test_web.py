"""The bridge in dsh's own window."""

import json
import re
from importlib.resources import files

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.dsh import tool_result
from tests.support.link import Link
from tests.support.pages import expect_loaded
from tests.support.processes import wait_until
from tests.support.wire_replies import Reply

OPTIONS = [
    {"label": "First", "image": {"path": "a.png"}},
    {"label": "Neither"},
    {"label": "Second (Recommended)", "image": {"path": "b.png"}},
]


def ask(options):
    question = {"id": "q", "question": "Which one?", "detail": "Look closely.", "options": options}
    return Reply(calls=[("ask_user_choice", {"questions": [question]})])


def echo(request):
    return Reply(f"Got `{tool_result(request)}`")


@pytest.fixture
def page(dsh, browser):
    dsh.picledger("install")
    with browser.new_context(locale="en-US", viewport={"width": 1280, "height": 860}) as context:
        page = context.new_page()
        expect.set_options(timeout=30_000)
        page.goto(dsh.start_web())
        dsh.open_workspace(page)
        yield page


@pytest.fixture
def link(home):
    """dsh reaches the service through this. List it before `page`."""
    with Link(home.serve().port) as link:
        home.settings["url"] = f"http://127.0.0.1:{link.port}"
        yield link


def statuses(home):
    return [pick["status"] for pick in home.json("ls")["picks"]]


def test_the_choice_card(dsh, page, home):
    card = page.locator(".pl-composer")
    dsh.say(page, ask(OPTIONS), echo)
    expect(card.locator(".pl-detail")).to_have_text("Look closely.")
    page.reload()
    expect(card.locator("img").nth(1)).to_have_js_property("naturalWidth", 214)
    styles = (files("service.dsh") / "bridge/page/dsh.css").read_text()
    for token in set(re.findall(r"--ds[wh]-[\w-]+", styles)):
        assert card.evaluate(
            "(card, name) => getComputedStyle(card).getPropertyValue(name)", token
        ), token
    card.get_by_role("button", name="Enlarge Second").click()
    page.get_by_role("button", name="Choose this").click()
    page.keyboard.press("Enter")
    expect(
        page.get_by_text('{"answers":[{"id":"q","selected":["Second (Recommended)"]}]}')
    ).to_be_visible()

    dsh.say(page, ask(OPTIONS), echo)
    card.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("dismissed the question").last).to_be_visible()

    dsh.say(page, ask([{"label": "Yes"}, {"label": "No"}]), echo)
    expect(page.get_by_role("radio", name="Yes")).to_be_visible()
    expect(card).to_have_count(0)
    assert statuses(home) == ["pending", "cancelled", "answered"]
    dsh.close()  # aborts the turn
    assert statuses(home)[0] == "cancelled"


def test_dshs_own_card_stands_in_and_an_answer_outlives_the_service(link, dsh, page):
    page.route("**/picledger-bridge/**", lambda route: route.abort())
    page.reload()
    dsh.say(page, ask(OPTIONS), echo)
    expect_loaded(page.get_by_role("img", name="3"))
    with link.frozen():
        page.get_by_role("radio", name="First").click()
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_text('"selected":["First"]')).to_be_visible()


def test_a_shown_image_renders_zooms_and_outlives_both_restarts(dsh, page, home):
    def paste(request):
        return Reply("\n\n".join(json.loads(tool_result(request))["markdown"]))

    items = [{"image": {"path": name}, "caption": f"About {name}"} for name in ("a.png", "b.png")]
    dsh.say(page, Reply(calls=[("show_images", {"images": items})]), paste)
    image = page.get_by_role("img", name="About b.png")
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("naturalWidth", 301)
    assert image.bounding_box()["height"] <= 420
    image.hover()
    assert (
        image.evaluate("i => getComputedStyle(i.parentElement, '::after').content")
        == '"About b.png"'
    )
    image.click()
    expect(page.get_by_role("dialog")).to_contain_text("2 / 2")
    page.keyboard.press("Escape")

    link, old = image.get_attribute("src"), dsh.url
    assert f"({link})" in tool_result(dsh.model.requests[-1])
    assert link.startswith(f"{old}/dsh-plugin-image-tools/show/")
    assert httpx.get(link, headers={"Range": "bytes=0-3"}).content == b"\x89PNG"
    assert httpx.post(link).status_code == 405
    for path in (
        link.removesuffix("/1"),
        f"{old}/dsh-plugin-image-tools/healthz",
        f"{old}/picledger-bridge/installation.json",
    ):
        assert httpx.get(path).status_code == 404

    dsh.close()
    home.run("rm", "--everywhere", link[:-1] + "0")
    home.run("stop")
    page.goto(dsh.start_web())
    assert dsh.url != old
    page.get_by_text("A title").first.click()
    expect(image).to_have_attribute("src", link.replace(old, dsh.url))
    expect(image).to_have_js_property("naturalWidth", 301)
    expect(page.locator("[data-pl-failed]")).to_have_attribute("data-pl-caption", "About a.png")


def test_the_settings_card_switches_a_provider_off_at_once(dsh, page):
    def images_in_next_request():
        count = len(dsh.model.requests)
        dsh.say(page, Reply(f"Turn {count}."))
        expect(page.get_by_text(f"Turn {count}.")).to_be_visible()
        return dsh.model.requests[count].images

    def saved():
        return (dsh.folder / "profiles/web/cordis.patch.yml").read_text()

    dsh.say(page, Reply(calls=[("read_image", {"file_path": "a.png"})]), Reply("Seen."))
    expect(page.get_by_text("Seen.")).to_be_visible()
    assert images_in_next_request() == 0

    dsh.open_settings_card(page)
    provider = page.get_by_role("group", name="mock")
    provider.get_by_label("Restrict models").check()
    provider.get_by_label("plain").uncheck()
    wait_until(lambda: "vis" in saved() and "plain" not in saved())
    provider.get_by_role("switch").uncheck()
    wait_until(lambda: "enabled: false" in saved())
    page.get_by_text("A title").first.click()
    assert images_in_next_request() == 1
