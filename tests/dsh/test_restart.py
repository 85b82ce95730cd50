"""A chat in dsh's window, across a crash of dsh and a picledger that is broken for a while."""

import json
import sys

import httpx
from playwright.sync_api import expect

from picledger.dsh.profile import PACKAGE
from tests.support.dsh import ask, call, paste_snippets, tool_result
from tests.support.pictures import encoded, quadrants
from tests.support.processes import wait_until

CAPTIONS = ("Gone for $1", "Plan A: $5, plan B: $10, if a[0] < *b* > `c` &amp; 图")


def drawn(locator, part):
    """Return the text that a style sheet puts before or after an element."""
    return locator.evaluate("(node, part) => getComputedStyle(node, part).content", part)


def test_shown_images_outlive_both_restarts_and_faults_are_explained(dsh, home, browser):
    dsh.picledger("install")
    with dsh.window(browser) as page:
        link = show_and_inspect(dsh, page)
        dsh.say(page, ask())
        page.locator(".pl-choice-card").get_by_role("textbox").fill("My own words")
        dsh.process.kill()
        dsh.process.wait()
        home.run("rm", "--everywhere", link[:-1] + "0")
        home.run("stop")

        old = dsh.url
        python = move_python(dsh)
        page.goto(dsh.start_web())
        assert dsh.url != old
        repair(dsh, page, python)

        dsh.open_last_chat(page)
        image = page.get_by_role("img", name=CAPTIONS[1])
        expect(image).to_have_attribute("src", link.replace(old, dsh.url))
        expect(image).to_have_js_property("naturalWidth", 301)
        expect(page.locator("[data-pl-failed*='picledger no longer has']")).to_have_count(1)
        wait_until(lambda: not list(dsh.folder.glob("profiles/web/picledger-open-picks/*")))
        assert [pick["status"] for pick in home.json("ls")["picks"]] == ["cancelled"]

        # A browser keeps a draft for one address, so only a dsh on the same port can find it.
        dsh.process.kill()
        dsh.process.wait()
        page.goto(dsh.start_web(httpx.URL(old).port))
        dsh.open_last_chat(page)
        unsent = page.get_by_role("alert").filter(has_text="were not sent")
        expect(unsent).to_contain_text("My own words")


def show_and_inspect(dsh, page):
    (dsh.home.work / "a.png").write_bytes(encoded(quadrants((300, 3000))))
    items = [
        {"image": {"path": name}, "caption": caption}
        for name, caption in zip(("a.png", "b.png"), CAPTIONS, strict=True)
    ]
    dsh.say(page, call("show_images", images=items), paste_snippets)
    long_page = page.get_by_role("img", name=CAPTIONS[0])
    expect(long_page).to_have_js_property("clientHeight", 360)
    expect(long_page).to_have_js_property("clientWidth", 300)
    image = page.get_by_role("img", name=CAPTIONS[1])
    expect(image).to_have_js_property("naturalWidth", 301)
    assert drawn(image.locator(".."), "::after") == f'"{CAPTIONS[1]}"'
    image.click()
    expect(page.get_by_role("dialog")).to_contain_text("2 / 2")
    expect(page.get_by_role("dialog")).to_contain_text(CAPTIONS[1])
    page.keyboard.press("d")
    expect(page.get_by_role("dialog")).to_contain_text("Change 1 of")
    page.keyboard.press("Escape")

    link = image.get_attribute("src")
    assert f"({link})" in tool_result(dsh.model.requests[-1])
    assert link.startswith(f"{dsh.url}/dsh-plugin-image-tools/show/")
    assert httpx.get(link, headers={"Range": "bytes=0-3"}).content == b"\x89PNG"
    assert httpx.post(link).status_code == 405
    assert httpx.get(f"{dsh.url}/picledger-bridge/status").status_code == 401
    for path in (
        link.removesuffix("/1"),
        f"{dsh.url}/dsh-plugin-image-tools/healthz",
        f"{dsh.url}/picledger-bridge/installation.json",
    ):
        assert httpx.get(path).status_code == 404
    return link


def move_python(dsh):
    """Make the bridge look for Python at a path where nothing is, and return that."""
    python = dsh.home.work / "我的 programs" / "python"
    file = dsh.folder / "profiles/web/node_modules" / PACKAGE / "installation.json"
    installation = json.loads(file.read_bytes())
    installation["command"][0] = str(python)
    file.write_text(json.dumps(installation))
    return python


def repair(dsh, page, python):
    """Follow what the page says, from one fault to the next."""
    notice = page.locator(".pl-fault:visible")

    def check_again(is_done):
        """The bridge runs picledger only every few seconds."""
        wait_until(lambda: page.evaluate("dispatchEvent(new Event('focus'))") and is_done())

    dsh.open_last_chat(page)
    expect(notice).to_contain_text(f"{python} does not exist")
    expect(page.locator("[data-pl-failed*='picledger dsh install']")).to_have_count(2)
    page.get_by_role("button", name="Plugins").click()
    listed = page.locator(f"[data-plugin-package={PACKAGE}]")
    assert "dsh cannot run picledger" in drawn(listed, "::after")
    page.get_by_text("picledger", exact=True).first.click()
    assert drawn(page.get_by_text("Running", exact=True).first, "::after") == '"Problem"'

    (config := dsh.home.path / "config.toml").write_text("pick_ttl = 'soon'")
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    check_again(lambda: "picledger cannot start" in notice.inner_text())
    expect(notice).to_contain_text("pick_ttl")
    config.unlink()
    check_again(lambda: notice.count() == 0)
