"""Sending images, marks and a note to the inbox, from the library and from a gallery."""

import base64

import pytest
from playwright.sync_api import expect

from picledger.storage.files import digest
from tests.support.api import User
from tests.support.pages import PHONE, button, drag, full_image, serious_findings, spot, touch
from tests.support.pictures import data_uri, png

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="200" height="100"><circle r="99"/></svg>'


def show(user, caption, session):
    image = {"image": {"data": data_uri(png(len(caption), (800, 600)))}, "caption": caption}
    return user.api.post("/api/shows", json={"images": [image], "sessionId": session}).json()


def enter(visit, user, **options):
    page = visit(user.api.post("/api/signin-links").json()["url"], **options)
    expect(page.get_by_role("banner")).to_be_visible()
    return page


def items(user):
    return user.api.get("/api/inbox").json()["items"]


def hand_over(page, event, name, data, media_type="image/png"):
    """Paste or drop a file on the page."""
    script = """([event, name, base64, type]) => {
      const transfer = new DataTransfer();
      const bytes = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
      transfer.items.add(new File([bytes], name, { type }));
      const init = { bubbles: true, cancelable: true };
      document.body.dispatchEvent(event === "paste"
        ? new ClipboardEvent(event, { ...init, clipboardData: transfer })
        : new DragEvent(event, { ...init, dataTransfer: transfer }));
    }"""
    page.evaluate(script, [event, name, base64.b64encode(data).decode(), media_type])


def composer(page):
    return page.locator(".pl-composer")


def mark(page, name, comment):
    """Draw a box over the middle half of the image in the editor."""
    image = full_image(page, name)
    drag(page, spot(image, 0.25, 0.25), spot(image, 0.75, 0.75))
    page.keyboard.type(comment)
    button(page, "Done").click()


def regions(image):
    return [mark[side] for mark in image["marks"] for side in ("x", "y", "width", "height")]


def test_marks_and_a_pasted_image_survive_everything_and_arrive_once(server, visit):
    user = User(server)
    show(user, "Other", "earlier")
    show(user, "Checkout", "shop")
    page = enter(visit, user)
    tile = page.locator(".tile", has_text="Checkout")
    tile.hover()
    button(tile, "Mark").click()
    mark(page, "Checkout", "<b>too wide</b>")
    expect(page.get_by_role("textbox", name="Note")).to_be_focused()
    page.keyboard.type("Like this")
    expect(composer(page).get_by_role("combobox")).to_have_value("shop")

    pasted = png(7, (400, 200))
    for _ in range(2):
        hand_over(page, "paste", "wanted.png", pasted)
    hand_over(page, "drop", "notes.txt", b"words", "text/plain")
    expect(composer(page).get_by_role("alert")).to_have_text("notes.txt is not an image.")
    page.reload()
    button(page, "Mark wanted.png").click()
    mark(page, "wanted.png", "this green")
    assert serious_findings(page) == []

    other = visit(server.url, beside=page)
    expect(other.get_by_role("textbox", name="Note")).to_have_value("Like this")

    def lose_reply(route):
        route.fetch()
        route.abort()

    for failure, message, stored in (
        (lambda route: route.abort(), "Everything is kept", 0),
        (lambda route: route.fulfill(status=413, body="<html>"), "too large for the server", 0),
        (lose_reply, "Everything is kept", 1),
    ):
        other.route("**/api/inbox", failure, times=1)
        other.get_by_role("textbox", name="Note").press("Enter")
        expect(composer(other).get_by_role("alert")).to_contain_text(message)
        assert len(items(user)) == stored
    other.reload()
    button(other, "Send to agent").dblclick()
    expect(button(composer(other), "Copy")).to_be_focused()
    other.close()

    (item,) = items(user)
    shown, own = item["images"]
    assert (item["note"], item["sessionId"]) == ("Like this", "shop")
    assert (shown["caption"], shown["marks"][0]["comment"]) == ("Checkout", "<b>too wide</b>")
    assert (own["id"], own["name"]) == (digest(pasted), "wanted.png")
    assert regions(shown) == pytest.approx([200, 150, 400, 300], abs=2)
    assert regions(own) == pytest.approx([100, 50, 200, 100], abs=2)

    expect(composer(page)).to_contain_text(f"read_inbox with id {item['id']}.")
    expect(button(page, "Send to agent")).to_be_hidden()
    row = page.locator(".inbox-items li")
    expect(row).to_contain_text("Unread")
    user.api.post("/api/inbox/read", json={"ids": [item["id"]]})
    expect(composer(page)).to_contain_text("Your agent has read it")
    expect(row).not_to_contain_text("Unread")
    row.get_by_text("Like this").click()
    expect(page.get_by_role("dialog")).to_contain_text("<b>too wide</b>")
    assert serious_findings(page) == []
    page.keyboard.press("Escape")
    button(row, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(row).to_have_count(0)
    assert items(user) == []


def test_on_a_phone_in_chinese_with_files_that_the_server_must_judge(server, visit):
    user = User(server)
    show(user, "Home", "landing")
    page = enter(visit, user, locale="zh-CN", **PHONE)
    with page.expect_file_chooser() as opened:
        button(page, "拍照").tap()
    assert opened.value.element.get_attribute("capture") == "environment"
    opened.value.set_files({"name": "broken.png", "mimeType": "image/png", "buffer": b"no image"})
    hand_over(page, "drop", "logo.svg", SVG, "image/svg+xml")
    button(page, "标注 logo.svg").tap()
    image = full_image(page, "logo.svg")
    touch(page, [spot(image, 0.25, 0.25)], [spot(image, 0.5, 0.5)], [spot(image, 0.75, 0.75)])
    button(page, "完成").tap()
    composer(page).get_by_role("combobox").select_option("landing")
    button(page, "发给智能体").tap()
    expect(composer(page).get_by_role("alert")).to_contain_text("请移除 broken.png")
    assert serious_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    button(page, "移除 broken.png").tap()
    button(page, "发给智能体").tap()
    expect(composer(page)).to_contain_text("已发送")
    (item,) = items(user)
    (logo,) = item["images"]
    width, height = logo["width"], logo["height"]
    assert item["sessionId"] == "landing"
    assert regions(logo) == pytest.approx([width / 4, height / 4, width / 2, height / 2], rel=0.03)


def test_only_the_owner_marks_in_a_gallery(server, visit):
    user = User(server)
    shown = show(user, "Pricing", "site")
    page = enter(visit, server)  # an admin, who may read the show

    def expect_no_marking():
        page.goto(shown["url"], wait_until="networkidle")
        button(page, "Enlarge Pricing").click()
        full_image(page, "Pricing")
        expect(page.get_by_role("button", name="Mark")).to_have_count(0)

    expect_no_marking()
    page.goto(user.api.post("/api/signin-links").json()["url"])
    expect(page.get_by_role("banner")).to_contain_text(user.name)
    page.goto(shown["url"])
    button(page, "Mark Pricing").press("Enter")
    full_image(page, "Pricing")
    button(page, "Add point").press("Enter")
    page.keyboard.type("here")
    page.keyboard.press("Escape")
    expect(page.get_by_role("textbox", name="Note")).to_be_focused()
    expect(composer(page).get_by_role("combobox")).to_have_value("site")
    assert serious_findings(page) == []
    composer(page).get_by_role("combobox").select_option(label="Whichever agent reads first")
    button(page, "Send to agent").press("Enter")
    expect(composer(page)).to_contain_text("Paste this")
    (item,) = items(user)
    assert (item["sessionId"], item["images"][0]["marks"][0]["comment"]) == (None, "here")

    page.evaluate("localStorage['picledger:secret:/'] += '0'")  # the cookie is left
    expect_no_marking()


def test_a_draft_outlasts_a_restart_of_the_server(home, visit):
    server = home.serve()
    page = enter(visit, server)
    hand_over(page, "paste", "bug.png", png(3))
    expect(button(page, "Mark bug.png")).to_be_visible()
    server.stop()
    button(page, "Send to agent").click()
    expect(composer(page).get_by_role("alert")).to_contain_text("Everything is kept")
    server.restart()
    button(page, "Send to agent").press("Enter")
    expect(composer(page)).to_contain_text("Paste this")
    assert [item["images"][0]["id"] for item in items(server)] == [digest(png(3))]


def test_items_are_paged_and_follow_the_search(server, visit):
    user = User(server)
    for note in ("The menu is cut off", "Two", "Three", "Four"):
        body = {"images": [{"image": {"data": data_uri(png(1))}, "name": "q3.png"}], "note": note}
        user.api.post("/api/inbox", json=body)
    page = enter(visit, user)
    rows = page.locator(".inbox-items li")
    button(page, "Older messages").dblclick()
    expect(rows).to_have_count(4)
    button(page, "Fewer messages").click()
    expect(rows).to_have_count(3)
    for query, marked in (("men", ["men"]), ("menu", ["menu"]), ("q3 CUT", ["cut", "q3"])):
        page.get_by_role("searchbox").fill(query)
        expect(rows.locator("mark")).to_have_text(marked)
        expect(rows).to_have_count(1)
    assert serious_findings(page) == []
    button(page, "Pinned").click()
    expect(rows).to_have_count(0)


def test_discarding_and_signing_out_leave_no_draft_in_the_browser(server, visit):
    page = enter(visit, User(server))
    hand_over(page, "paste", "report.pdf", b"%PDF-1.7", "application/pdf")
    expect(composer(page).get_by_text("Only the first page")).to_be_visible()
    button(page, "Discard").dblclick()
    button(page, "Keep editing").press("Enter")
    for _ in range(2):
        button(page, "Discard").press("Enter")
    expect(composer(page)).to_be_hidden()

    hand_over(page, "paste", "private.png", png(1))
    page.get_by_role("textbox", name="Note").fill("private")
    expect(composer(page).get_by_text("Only the first page")).to_be_hidden()
    other = visit(server.url, beside=page)
    button(other, "Sign out").dblclick()
    button(other.get_by_role("dialog"), "Sign out").press("Enter")
    expect(button(other, "Sign in")).to_be_visible()
    for tab in (other, page):
        expect(composer(tab)).to_be_hidden()
        assert "private" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])")
    stored_files = """() => new Promise((resolve) => {
      indexedDB.open("picledger-drafts").onsuccess = ({ target }) => {
        const store = target.result.transaction("attachments").objectStore("attachments");
        store.count().onsuccess = ({ target }) => resolve(target.result);
      };
    })"""
    assert other.evaluate(stored_files) == 0
