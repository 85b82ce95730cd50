"""The page at `/`: signing in, the library and the admin page."""

import re
import subprocess
import zipfile
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from picledger.storage import schema
from tests.support.api import question
from tests.support.nginx import documented_proxy
from tests.support.origin import origin
from tests.support.outside import program
from tests.support.pages import button, expect_loaded, serious_findings
from tests.support.pictures import data_uri, png
from tests.support.service import PICLEDGER

_numbers = count(1)


class User(httpx.Client):
    """A new user, whose library no other test touches."""

    def __init__(self, server, **fields):
        self.name = f"design-{next(_numbers)}"
        added = server.api.post("/api/users", json={"name": self.name, **fields})
        self.token = added.json()["token"]
        headers = {"authorization": f"Bearer {self.token}"}
        super().__init__(base_url=server.url, headers=headers, trust_env=False, timeout=90)

    def show(self, *captions, **fields):
        images = [
            {"image": {"data": data_uri(png(next(_numbers)))}, "caption": c} for c in captions
        ]
        return self.post("/api/shows", json={"images": images, **fields}).raise_for_status().json()

    def shows(self):
        return self.get("/api/shows").json()["items"]


@pytest.fixture
def user(server):
    with User(server) as user:
        yield user


@pytest.fixture
def enter(server, visit):
    def enter(token, url=server.url, **options):
        page = visit(url, **options)
        page.locator("[type=password]").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("banner")).to_be_visible()
        return page

    return enter


def tile(page, caption):
    return page.locator(".tile", has_text=caption)


def captions(page):
    return page.locator(".tile figcaption")


def test_a_link_signs_in_once_and_leaves_the_history(server, user, visit):
    link = user.post("/api/signin-links").json()["url"]
    page = visit(link)
    expect(page.get_by_text("No images yet")).to_be_visible()
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)
    assert page.url == f"{server.url}/"
    page.goto(link)
    expect(page).to_have_url(f"{server.url}/")
    expect(page.get_by_text("No images yet")).to_be_visible()

    other = visit(link)
    expect(other.get_by_role("alert")).to_contain_text("has been used")
    other.goto(user.post("/api/signin-links").json()["url"])
    expect(other.get_by_role("banner")).to_contain_text(user.name)


def test_a_pasted_token_signs_in_until_signing_out(server, user, visit):
    page = visit(server.url)
    page.get_by_label("paste your token").fill("错误 " * 400)
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.get_by_label("paste your token").fill(f' "Bearer {user.token}" ')
    button(page, "Sign in").dblclick()
    expect(page.get_by_text("No images yet")).to_be_visible()
    page.reload()
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    page.reload()
    expect(button(page, "Sign in")).to_be_visible()


def test_another_server_on_the_host_gets_nothing_from_the_cookie(server, user, enter, visit):
    user.show("mine")
    page, seen = enter(user.token), []

    def neighbour(handler):
        seen.append(handler.headers["Cookie"])
        name = seen[0].partition("=")[0]
        handler.answer(body=b"", Content_Type="text/html", Set_Cookie=f"{name}=x; Path=/api")

    with origin(neighbour) as url:
        assert visit(url, beside=page).evaluate("localStorage.length") == 0
    replayed = {"Cookie": seen[0], "Origin": server.url}
    assert server.web.get("/api/shows", headers=replayed).status_code == 401
    expect_loaded(tile(visit(server.url, beside=page), "mine").locator("img"))


def test_sign_ins_at_two_addresses_of_one_host_leave_each_other_alone(
    server, user, enter, visit, tmp_path
):
    direct = enter(user.token)
    with documented_proxy(tmp_path, server) as base, User(server) as other:
        other.show("theirs")
        proxied = enter(other.token, f"{base}/", beside=direct)
        expect_loaded(tile(proxied, "theirs").locator("img"))
        button(proxied, "Sign out").click()
        expect(button(proxied, "Sign in")).to_be_visible()
    direct.reload()
    expect(direct.get_by_role("banner")).to_contain_text(user.name)


def test_a_revoked_user_is_signed_out(server, user, enter):
    page = enter(user.token)
    server.api.post(f"/api/users/{user.name}/revoke")
    expect(page.get_by_role("alert")).to_have_text("You have been signed out.")


def test_images_and_questions_arrive_and_disturb_nothing(server, user, enter):
    user.show("<b>first</b>", sessionId="one")
    user.show("second", sessionId="two")
    page = enter(user.token)
    opener = button(page, "Enlarge <b>first</b>")
    opener.focus()
    user.show("third", sessionId="one")
    expect(captions(page)).to_have_text(["third", "<b>first</b>", "second"])
    expect(opener).to_be_focused()

    opener.dblclick()
    pick = user.post("/api/picks", json={"questions": [question({"A": png()})]}).json()
    expect(page).to_have_title("(1) Library · picledger")
    expect(page.get_by_role("dialog")).to_contain_text("2 / 3<b>first</b>")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Which?")).to_have_js_property("href", pick["url"])
    server.answer(pick, "A")
    expect(page.get_by_text("Waiting for your answer")).to_be_hidden()


def test_older_pages_load_and_back_returns_to_them(user, enter):
    for batch in range(45):
        user.show(f"{batch} a", f"{batch} b", sessionId=f"chat {batch}")
    page = enter(user.token)
    expect(captions(page)).to_have_count(80)
    captions(page).last.scroll_into_view_if_needed()
    expect(captions(page)).to_have_count(90)
    user.show("new")
    expect(captions(page)).to_have_count(91)
    assert page.evaluate("scrollY") > 0

    oldest = page.get_by_role("link", name="chat 0")
    oldest.scroll_into_view_if_needed()
    before = oldest.bounding_box()
    oldest.click()
    expect(captions(page)).to_have_count(2)
    page.go_back()
    expect(captions(page)).to_have_count(91)
    expect(oldest).to_be_in_viewport()
    assert oldest.bounding_box() == pytest.approx(before, abs=1)
    button(page, "Enlarge 0 a").click()
    button(page, "Next image").click()
    page.reload()
    expect(oldest).to_be_in_viewport()
    user.show("newest")
    button(page.get_by_role("banner"), "↑ New images").click()
    expect(tile(page, "newest")).to_be_in_viewport()


def test_search_and_filters_survive_a_reload(user, enter):
    user.show("海边的日落", sessionId="a&b #1")
    user.show("Harbour")
    page = enter(user.token)
    page.keyboard.press("/")
    page.keyboard.insert_text(" 的日落 ")
    expect(captions(page)).to_have_text(["海边的日落"])
    page.reload()
    expect(captions(page)).to_have_text(["海边的日落"])
    page.get_by_role("searchbox").fill('"%_\\*')
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_role("searchbox").fill("")
    expect(captions(page)).to_have_count(2)
    page.get_by_role("link", name="a&b #1").click()
    expect(captions(page)).to_have_text(["海边的日落"])
    button(page, "Enlarge 海边的日落").click()
    button(page, "Close").click()
    page.wait_for_function("() => !history.state")
    page.go_back()
    expect(captions(page)).to_have_count(2)


def test_a_search_says_why_and_days_are_the_persons_own(server, user, enter):
    image = {"data": data_uri(png(1))}
    items = [{"image": image, "caption": "Chart", "name": "q3_revenue.v2.png"}, {"image": image}]
    named = {"X-Picledger-Client": "dsh"}
    user.post("/api/shows", json={"images": items, "sessionId": "deck"}, headers=named)
    late = datetime(2026, 3, 1, 15, 30, tzinfo=UTC)  # 23:30 in Shanghai
    server.home.change("shows", user.show("old")["id"], created_at=int(late.timestamp() * 1000))
    page = enter(user.token, timezone_id="Asia/Shanghai")
    page.get_by_role("searchbox").fill("revenue CHART q3")
    expect(captions(page)).to_have_text(["Chart"])
    expect(tile(page, "File: q3_revenue").locator("mark")).to_have_text(["q3", "revenue", "Chart"])
    expect(page.get_by_role("link", name="dsh · deck")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_be_empty()

    page.get_by_label("Period").select_option(label="Choose dates…")
    page.get_by_label("To", exact=True).fill("2026-03-01")
    page.get_by_label("From").fill("2026-03-01")
    expect(page).to_have_url(f"{server.url}/#since=2026-03-01&until=2026-03-01")
    page.reload()
    expect(captions(page)).to_have_text(["old"])
    page.goto(f"{server.url}/#since=2026-03-02&until=nonsense")
    expect(captions(page)).to_have_text(["Chart", "Untitled"])


def test_many_are_pinned_downloaded_and_deleted(server, user, enter):
    first, second = user.show("封面", "封面", "stays"), user.show("../a", "gone")
    page = enter(user.token)
    bar = page.get_by_role("group", name="Selection")
    page.get_by_label("Select ../a").check()
    button(page, "Enlarge 封面").last.click(modifiers=["Shift"])
    expect(bar).to_contain_text("4 selected")
    with page.expect_download() as download:
        button(bar, "Download").dblclick()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["a.png", "gone.png", "封面.png", "封面 (2).png"]
        assert archive.read("封面 (2).png") == server.web.get(first["images"][1]["url"]).content
    button(bar, "Pin").click()
    expect(button(bar, "Unpin")).to_be_visible()
    assert [show["pinned"] for show in user.shows()] == [True, True]

    button(bar, "Delete").click()
    dialog = page.get_by_role("dialog", name="Delete these 4 images")
    expect(dialog.get_by_role("img")).to_have_count(4)
    expect(dialog).to_contain_text("4 of them are pinned")
    assert serious_findings(page) == []
    user.post("/api/remove", json={"targets": [second["images"][1]["url"]]})
    user.show("new")
    button(dialog, "Delete").click()
    expect(captions(page)).to_have_text(["new", "stays"])
    expect(bar).to_be_hidden()


def test_two_tabs_raise_one_notification_once_that_is_turned_on(server, user, enter, visit):
    page = enter(user.token)
    page.context.grant_permissions(["notifications"])
    page.context.add_init_script(
        """window.raised = [];
        Notification = class extends Notification {
          constructor(title, options) { super(title, options); raised.push(options.body); }
        };"""
    )
    page.reload()
    tabs = [page, visit(server.url, beside=page)]

    def raised_after_asking(text, count):
        user.post("/api/picks", json={"questions": [question({"A": None}, question=text)]})
        for tab in tabs:
            expect(tab).to_have_title(re.compile(rf"^\({count}\)"))
        return sorted(body for tab in tabs for body in tab.evaluate("raised"))

    assert raised_after_asking("Unasked?", 1) == []
    button(page, "Notifications").click()
    expect(button(tabs[1], "Notifications")).to_have_attribute("aria-pressed", "true")
    user.show("Harbour")
    user.post("/api/picks", json={"questions": [question({"A": None}, question="Ship?")]})
    for tab in tabs:
        tab.wait_for_function("navigator.locks.query().then(({held}) => held.length === 2)")
    button(page, "Notifications").click()
    assert raised_after_asking("Too late?", 3) == ["Harbour", "Ship?"]


def test_pin_and_delete_behind_nginx(server, user, enter, tmp_path):
    show = user.show("keep", "drop", ttlSeconds=3600)
    user.show("loose")
    with documented_proxy(tmp_path, server) as base:
        page = enter(user.token, f"{base}/")
        expect_loaded(tile(page, "keep").locator("img"))
        expect(page.get_by_text("Expires")).to_have_count(2)
        button(tile(page, "keep"), "Pin").dblclick()
        expect(page.get_by_text("Expires")).to_have_count(0)
        expect(button(tile(page, "drop"), "Pin")).to_have_attribute("aria-pressed", "true")
        button(page, "Pinned").click()
        expect(captions(page)).to_have_count(2)
        button(tile(page, "drop"), "Delete").dblclick()
        button(page.get_by_role("dialog"), "Delete").dblclick()
        expect(captions(page)).to_have_text(["keep"])
        expect(button(page, "Enlarge keep")).to_be_focused()
    assert [server.status_of(show, index) for index in (0, 1)] == [200, 404]


def test_proxy_images_are_folded_away_and_can_be_deleted(server, user, enter, model):
    server.upstream(model.url, read_image="present")
    base = user.get("/api/upstreams").json()[0]["baseUrl"]
    content = [{"type": "image_url", "image_url": {"url": data_uri(png(next(_numbers)))}}]
    body = {"model": "m", "messages": [{"role": "user", "content": content}]}
    server.web.post(f"{base}/v1/chat/completions", json=body).raise_for_status()
    user.post("/api/images", content=png(next(_numbers))).raise_for_status()
    page = enter(user.token)
    expect(page.get_by_text("Nothing is being shown")).to_be_visible()
    page.get_by_role("link", name="Proxy and uploads").first.click()
    sent = tile(page, "Sent to a model")
    expect_loaded(sent.locator("img"))
    expect(button(sent, "Copy link").or_(button(sent, "Pin"))).to_have_count(0)
    button(page, "Select").click()
    button(page, "Select all").click()
    button(page.get_by_role("group", name="Selection"), "Delete").click()
    button(page.get_by_role("dialog", name="2 images"), "Delete").click()
    expect(page.get_by_text("Nothing here")).to_be_visible()
    assert user.get("/api/me").json()["bytes"] == 0


def test_an_outage_is_reported_and_passes(user, enter):
    page = enter(user.token)
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_have_text("The server does not answer.")
    user.show("meanwhile")
    page.context.set_offline(False)
    expect(captions(page)).to_have_text(["meanwhile"])
    expect(page.get_by_role("alert")).to_be_empty()


def test_browsing_copying_and_downloading_are_not_views(user, enter):
    show = user.show("quiet")
    page = enter(user.token, permissions=["clipboard-read", "clipboard-write"])
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    button(page, "Copy link").click()
    expect(page.get_by_text("Link copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == show["images"][0]["url"]
    page.evaluate("delete Navigator.prototype.clipboard")
    button(page, "Copy link").click()
    expect(page.get_by_role("textbox", name="Link")).to_have_value(show["images"][0]["url"])
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().stat().st_size == show["images"][0]["bytes"]
    button(page, "Enlarge quiet").click()
    expect_loaded(page.get_by_role("dialog").get_by_role("img"))
    assert [url for url in requests if "/show/" in url] == []
    assert user.shows()[0]["viewedAt"] is None


def test_a_prune_removes_only_what_its_preview_showed(server, user, enter):
    old, pinned = user.show("a", "b", sessionId="drafts"), user.show("p", sessionId="drafts")
    server.show({"id": pinned["images"][0]["id"]})
    page = enter(server.token, f"{server.url}/#admin")
    prune = page.get_by_role("region", name="Prune")
    prune.get_by_label("Session").fill("drafts")
    button(prune, "Preview").click()
    expect(prune.get_by_role("img")).to_have_count(3)
    frees_nothing = prune.get_by_role("listitem").last
    expect(frees_nothing).to_contain_text(re.compile(rf"^p{user.name} · .*20\d\d"))
    prune.get_by_label("User").select_option(user.name)
    expect(button(prune, "Prune these")).to_have_count(0)
    button(prune, "Preview").click()
    expect_loaded(prune.get_by_role("img").first)
    new = user.show("c", sessionId="drafts")
    user.post("/api/pins", json={"targets": [pinned["id"]]})
    button(prune, "Prune these").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(prune.get_by_role("status")).to_contain_text("Pruned: 2 images")
    expect(prune).to_contain_text(re.compile("Left out: .* 1 show"))
    expect(page.get_by_role("region", name="Audit trail")).to_contain_text(
        f"the session “drafts”, owned by {user.name}"
    )
    assert (server.status_of(old), server.status_of(new)) == (404, 200)


def test_an_admin_adds_edits_and_revokes_a_user(server, enter):
    page = enter(server.token, f"{server.url}/#admin")
    dialog = page.get_by_role("dialog")
    button(page, "Add a user").click()
    dialog.get_by_label("Name").fill("admin")
    button(dialog, "Add").click()
    expect(dialog.get_by_role("alert")).to_have_text("That name is taken.")
    dialog.get_by_label("Name").fill(" build ")
    dialog.get_by_label("Quota").fill("1.5")
    button(dialog, "Add").dblclick()
    token = page.get_by_role("textbox", name="Token for build").input_value()
    auth = {"authorization": f"Bearer {token}"}
    assert server.web.get("/api/me", headers=auth).json()["quota"] == 1_500_000_000
    button(dialog, "Close").click()
    button(page, "Edit: build").click()
    dialog.get_by_label("Quota").fill("")
    button(dialog, "Save").click()
    expect(page.get_by_role("row", name="build Active")).not_to_contain_text("GB")
    button(page, "Revoke: build").click()
    button(dialog, "Revoke").click()
    expect(page.get_by_role("row", name="build Revoked")).to_be_visible()
    assert server.web.get("/api/me", headers=auth).status_code == 401


def test_an_admin_resumes_a_user_and_pages_through_the_audit_trail(server, user, enter):
    for quota in range(21):
        server.api.patch(f"/api/users/{user.name}", json={"quota": quota}).raise_for_status()
    with server.home.store() as store, store.ledger.writing() as tx:
        users = schema.metadata.tables["users"]
        tx.execute(users.update().where(users.c.name == user.name).values(state="suspended"))
    page = enter(server.token, f"{server.url}/#admin")
    button(page, f"Resume: {user.name}").click()
    button(page.get_by_role("dialog"), "Resume").click()
    expect(page.get_by_role("row", name=f"{user.name} Active")).to_be_visible()
    assert user.get("/api/me").status_code == 200
    changes = page.get_by_role("cell", name=f"Changed the user {user.name}: a quota of")
    expect(changes).to_have_count(19)
    button(page.get_by_role("region", name="Audit trail"), "Show more").click()
    expect(changes).to_have_count(21)


def test_the_admin_page_follows_changes_and_suggests_sessions(home, visit):
    (not_a_folder := home.work / "backups").touch()
    server = home.serve(backup_dir=not_a_folder)
    page = visit(server.api.post("/api/signin-links").json()["url"], locale="zh-CN")
    page.get_by_role("link", name="管理").click()
    expect(page.locator(".backup-failure")).to_contain_text(f"cannot back up to {not_a_folder}")
    prune = page.get_by_role("region", name="清理")
    prune.get_by_label("缩减至").fill("0")
    with User(server) as user:
        user.show("theirs", sessionId=" a: b ")
    expect(page.get_by_role("region", name="审计记录")).to_contain_text(f"添加了用户 {user.name}")
    expect(prune.locator("datalist option")).to_have_count(1)
    prune.get_by_label("会话").fill(prune.locator("datalist option").get_attribute("value"))
    prune.get_by_label("用户").select_option(user.name)
    button(prune, "预览").click()
    expect(prune.get_by_role("alert")).to_contain_text("不能与用户同时使用")
    prune.get_by_label("缩减至").fill("")
    button(prune, "预览").click()
    expect(prune.get_by_role("listitem")).to_contain_text("theirs")


def test_rotating_ones_own_token_still_shows_the_new_one(server, enter):
    with User(server, admin=True) as user:
        page = enter(user.token, f"{server.url}/#admin")
    button(page, f"New token: {user.name}").click()
    button(page.get_by_role("dialog"), "New token").click()
    expect(page.locator(".welcome")).to_be_attached()
    expect(page.get_by_role("textbox", name="Token for")).to_be_visible()


def test_the_first_example_works_as_pasted(server, visit):
    example = visit(f"{server.url}/schema").locator("pre").inner_text()
    folders = [Path(PICLEDGER).parent, Path(program("curl")).parent]
    env = server.home.env() | {"PATH": ":".join(map(str, folders)), "no_proxy": "*"}
    assert f"curl {server.url}/api/shows" in example
    ran = subprocess.run(["/bin/sh", "-c", example], env=env, capture_output=True, check=True)
    assert b"![Hello]" in ran.stdout


@pytest.mark.parametrize(
    ("scheme", "width", "locale"), [("light", 1280, "en-US"), ("dark", 340, "zh-CN")]
)
def test_every_view_is_accessible_and_fits(server, visit, enter, scheme, width, locale):
    def check(page, ready):
        expect(page.locator(ready).first).to_be_visible()
        assert serious_findings(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    look = {"color_scheme": scheme, "viewport": {"width": width, "height": 720}, "locale": locale}
    check(visit(server.url, **look), ".welcome")
    with User(server, admin=True, quota=10**9) as user:
        page = enter(user.token, **look)
        check(page, ".empty")
        user.show("x" * 300, None, sessionId="y" * 300)
        user.post("/api/picks", json={"questions": [question({"A": png()}, question="z" * 300)]})
    check(page, ".waiting:visible ~ * .tile")
    page.locator(".pl-remove").first.click()
    check(page, "dialog")
    page.goto(f"{server.url}/#q=xx+yy&since=2020-01-01&sessionId={'y' * 300}")
    expect(captions(page)).to_have_count(1)
    page.locator(".toolbar button").click()
    check(page, ".selection")
    page.goto(f"{server.url}/#kind=questions&q=z")
    check(page, ".question-list mark")
    page.goto(f"{server.url}/#admin")
    check(page, "table")
    page.locator(".corner").click()
    check(page, "dialog")
