"""The bridge in dsh's own window. These tests share one dsh, and each has a chat of its own."""

import re
from contextlib import closing
from importlib.resources import files
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.dsh import Dsh, ask, call, tool_json, tool_result
from tests.support.link import Link
from tests.support.model import scripted_model
from tests.support.pages import expect_loaded
from tests.support.pictures import encoded, opened, png, quadrants
from tests.support.processes import wait_until
from tests.support.service import Home
from tests.support.wire_replies import Reply


@pytest.fixture(scope="module")
def shared(tmp_path_factory, browser):
    """dsh reaches the service through `link`. A pick that `pick_ttl` applies to expires at once."""
    with (
        closing(Home(tmp_path_factory.mktemp("dsh"), pick_ttl="1s")) as home,
        scripted_model() as model,
        Link((server := home.serve()).port) as link,
        closing(Dsh(home, model)) as dsh,
    ):
        home.settings["url"] = f"http://127.0.0.1:{link.port}"
        dsh.picledger("install")
        with dsh.window(browser) as page:
            yield SimpleNamespace(dsh=dsh, page=page, server=server, link=link)


@pytest.fixture
def dsh(shared):
    return shared.dsh


@pytest.fixture
def page(shared):
    shared.dsh.new_chat(shared.page)
    return shared.page


@pytest.fixture
def card(page):
    return page.locator(".pl-choice-card")


@pytest.fixture
def last_pick(shared):
    api = shared.server.api

    def last_pick():
        picks = api.get("/api/picks").json()["items"]
        return api.get(f"/api/picks/{picks[0]['id']}").json() if picks else {}

    return last_pick


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def expect_no_draft(page):
    page.wait_for_function("!Object.keys(localStorage).some((key) => key.includes(':draft:'))")
    expect(page.get_by_text("were not sent")).to_have_count(0)


def attach(card, **images):
    chosen = [{"name": f"{n}.png", "mimeType": "image/png", "buffer": b} for n, b in images.items()]
    card.locator("input[type=file]").set_input_files(chosen)


def test_the_card_keeps_its_draft_and_outlives_pick_ttl(shared, dsh, page, card, last_pick):
    finish = dsh.reply_to(page, ask())
    expect(card.locator(".pl-detail")).to_have_text("Look closely.")
    expect(card.locator(".pl-detail strong")).to_have_text("closely")
    styles = "".join(
        (files("picledger.dsh") / "bridge/page" / name).read_text()
        for name in ("dsh.css", "plugins.css")
    )
    defined = "(card, name) => getComputedStyle(card).getPropertyValue(name)"
    for token in set(re.findall(r"--ds[wh]-[\w-]+", styles)):
        assert card.evaluate(defined, token), token

    assert shared.server.touched_at(last_pick()) is None
    card.get_by_role("button", name="Enlarge Second").click()
    wait_until(lambda: shared.server.touched_at(last_pick()))
    press(page, "Choose this")
    card.get_by_role("textbox").fill("Warmer")
    press(card, "Collapse the question card")
    expect(card).to_have_text("Which one?", use_inner_text=True)
    dsh.new_chat(page)
    dsh.open_last_chat(page)
    press(card, "Expand the question card")
    expect(card.get_by_role("textbox")).to_have_value("Warmer")

    question = {"id": "later", "question": "?"}
    later = shared.server.api.post("/api/picks", json={"questions": [question]}).json()["id"]
    assert shared.server.api.get(f"/api/picks/{later}?wait=30").json()["status"] == "expired"
    dsh.home.change("picks", later, created_at=0)  # so that it is not the last pick
    page.reload()
    expect_loaded(card.locator("img").nth(1))
    press(card, "Submit")
    answers = [{"id": "q", "selected": ["Second (Recommended)"], "custom": "Warmer"}]
    assert tool_json(finish()) == {"answers": answers}
    wait_until(lambda: last_pick().get("answers") == answers)
    expect_no_draft(page)


def test_cancelling_and_a_question_without_images(dsh, page, card, last_pick):
    finish = dsh.reply_to(page, ask())
    press(card, "Cancel")
    assert "dismissed the question" in tool_result(finish())
    wait_until(lambda: last_pick()["status"] == "cancelled")

    finish = dsh.reply_to(page, ask({"label": "Yes"}, {"label": "No"}))
    page.get_by_role("radio", name="Yes").click()
    expect(card).to_have_count(0)
    press(page, "Submit")
    assert tool_json(finish()) == {"answers": [{"id": "q", "selected": ["Yes"]}]}


def test_marks_and_attachments_reach_the_ledger_and_the_model(dsh, page, card, last_pick):
    def save_the_logo(request):
        logo = re.search(r'Image "logo.png" \((sha256:\w+)\)', tool_result(request))[1]
        return call("save_received_images", images=[{"attachmentId": logo, "name": "标志"}])

    finish = dsh.reply_to(page, ask(), save_the_logo)
    attach(card, logo=png(7), broken=png(8)[:90])
    press(card, "Submit")
    expect(card.get_by_role("alert")).to_contain_text("broken.png")
    card.get_by_role("button", name="Remove broken.png").click()
    attach(card, long=encoded(quadrants((300, 9000))))  # more than dsh takes
    press(card, "Mark First")
    press(page, "Add box")
    page.get_by_label("Comment on mark 1").fill("Bigger")
    page.go_back()

    route = f"{dsh.url}/picledger-bridge/answer/{last_pick()['questions'][0]['pickId']}"
    assert httpx.post(route, json={"answers": []}).status_code == 401
    other_page = {"origin": "http://127.0.0.1:1"}
    assert page.request.post(route, data={"answers": []}, headers=other_page).status == 403

    with page.route(route, lambda lost: (lost.fetch(), lost.abort())):  # it arrives all the same
        press(card, "Submit")
        saved = tool_json(finish())["saved"]
    expect_no_draft(page)
    request = dsh.model.requests[-2]
    result, pick = tool_json(request), last_pick()
    assert result["answers"] == pick["answers"] == [{"id": "q", "selected": []}]
    assert [one["id"] for one in result["attachments"]] == [a["id"] for a in pick["attachments"]]
    assert httpx.get(result["attachments"][0]["url"]).content == png(7)
    ((given,), (recorded,)) = result["feedback"], pick["feedback"]
    assert (given["label"], given["marks"][0]["comment"]) == ("First", "Bigger")
    assert (given["marks"], given["marked"]["id"]) == (recorded["marks"], recorded["marked"]["id"])
    logo, long, marked = (opened(data) for _, data in request.pictures)
    assert marked.size == (300, 400)
    assert logo.tobytes() == opened(png(7)).tobytes()
    assert long.height > 20 * long.width
    assert saved[0]["path"] == str(dsh.home.work / "received/标志.png")
    assert (dsh.home.work / "received/标志.png").read_bytes() == png(7)


def test_a_click_on_a_tall_page_reaches_the_model_with_a_close_up(dsh, page, card):
    (dsh.home.work / "tall.png").write_bytes(encoded(quadrants((300, 4100))))
    finish = dsh.reply_to(page, ask({"label": "Page", "image": {"path": "tall.png"}}))
    card.locator(".pl-loaded").click(position={"x": 9, "y": 30}, force=True)
    page.get_by_label("Comment on mark 1").fill("Here")
    press(page, "Done")
    press(card, "Submit")
    request = finish()
    assert tool_json(request)["answers"] == [{"id": "q", "selected": []}]
    assert 'Close-up of mark 1 of option "Page"' in tool_result(request)
    assert opened(request.pictures[-1][1]).width == 300


def test_marks_reach_the_model_while_picledger_is_down(shared, dsh, page, card, last_pick):
    finish = dsh.reply_to(page, ask())
    press(card, "Mark First")
    press(page, "Add point")
    page.go_back()
    attach(card, logo=png(7))
    shared.server.stop()
    try:
        press(card, "Submit")
        expect(card.get_by_role("alert")).to_contain_text("picledger cannot be reached")
        press(card, "Remove logo.png")
        press(card, "Submit")
        (feedback,) = tool_json(finish())["feedback"]
        expect(page.locator(".pl-fault")).to_contain_text("picledger doctor")
    finally:
        shared.server.start()
    assert wait_until(lambda: last_pick().get("feedback"))[0]["marks"] == feedback["marks"]
    expect(page.locator(".pl-fault")).to_have_count(0)


def test_an_answer_from_elsewhere_wins_and_the_draft_stays_to_copy(
    shared, dsh, page, card, last_pick
):
    finish = dsh.reply_to(page, ask())
    card.get_by_role("textbox").fill("My own words")
    card.get_by_role("button", name="Enlarge First").click()
    body = {"answers": [{"id": "q", "selected": ["Neither"]}]}
    shared.server.web.post(f"/ask/{last_pick()['id']}/answer", json=body).raise_for_status()
    assert tool_json(finish()) == body
    expect(page.get_by_role("dialog")).to_have_count(0)
    notice = page.get_by_role("alert").filter(has_text="were not sent")
    expect(notice).to_contain_text("My own words")
    press(notice, "Dismiss")
    expect(notice).to_have_count(0)


def test_stop_ends_a_question_at_once_while_picledger_hangs(shared, dsh, page, last_pick):
    before = last_pick()
    with shared.link.frozen():
        dsh.say(page, ask())
        expect(page.get_by_text("ask_user_choice").first).to_be_visible()
        count = len(dsh.model.requests)
        press(page, "Stop generating")
        expect(page.get_by_role("button", name="Send message")).to_be_visible()
    wait_until(lambda: (pick := last_pick()) != before and pick["status"] == "cancelled")
    assert len(dsh.model.requests) == count  # so it was not the tool that gave up


def test_images_leave_dsh_its_connections_while_picledger_hangs(shared, dsh, page):
    show = shared.server.show(*(png(seed) for seed in range(14)))
    links = [f"{dsh.url}/dsh-plugin-image-tools/show/{show['id']}/{at}" for at in range(14)]
    with shared.link.frozen() as held:
        dsh.say(page, Reply("\n".join(f"![Shot]({link})" for link in links)))
        expect(page.locator("[data-pl-failed]").first).to_be_attached()
        dsh.reply_to(page)()
        expect(page.locator("[data-pl-failed*='is not answering']").first).to_be_attached()
        assert httpx.get(links[0]).status_code == 503
        # No other request waited for picledger, before the fault was known or after.
        assert sum(b" /show/" in request for request in held) == 3
    expect(page.locator("[data-pl-failed]")).to_have_count(0)
    expect_loaded(page.get_by_role("img", name="Shot").last)


def test_dshs_own_card_stands_in_and_an_answer_outlives_the_service(shared, dsh, page, last_pick):
    with page.route("**/picledger-bridge/**", lambda route: route.abort()):
        page.reload()
        finish = dsh.reply_to(page, ask())
        expect_loaded(page.get_by_role("img", name="3"))
    with shared.link.frozen():
        page.get_by_role("radio", name="First").click()
        press(page, "Submit")
        assert tool_json(finish()) == {"answers": [{"id": "q", "selected": ["First"]}]}
    wait_until(lambda: last_pick()["status"] == "answered")
    page.reload()


def test_the_settings_card_follows_the_file_and_applies_at_once(dsh, page):
    patch = dsh.folder / "profiles/web/cordis.patch.yml"
    dsh.reply_to(page, call("read_image", file_path="a.png"))()
    assert dsh.reply_to(page)().images == 0

    dsh.open_settings_card(page)
    provider = page.get_by_role("group", name="mock")
    provider.get_by_label("Restrict models").check()
    provider.get_by_label("plain").uncheck()
    wait_until(lambda: "vis" in patch.read_text() and "plain" not in patch.read_text())
    patch.write_text(re.sub(r"( +)models:", r"\1keep: turn\n\g<0>", patch.read_text()))
    provider.get_by_label("vis").uncheck()
    expect(provider.get_by_role("switch")).not_to_be_checked()
    expect(provider).to_contain_text("keep: turn")
    wait_until(lambda: "enabled: false" in patch.read_text())
    assert "keep: turn" in patch.read_text()
    dsh.open_last_chat(page)
    assert dsh.reply_to(page)().images == 1

    dsh.open_settings_card(page)
    provider.get_by_role("switch").check()
    expect(provider.get_by_label("vis")).to_be_checked()
    wait_until(lambda: "enabled: true" in patch.read_text())
