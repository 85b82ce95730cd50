"""These helpers launch a browser, act on pages and check them."""

import itertools
import time
from pathlib import Path

from playwright.sync_api import expect

from tests.support.outside import missing, program

AXE = Path(__file__).parents[1] / "js/node_modules/axe-core/axe.min.js"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
# This list replaces Playwright's own, so it repeats the entries that affect our pages.
_DISABLED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "PaintHolding",
    "ThirdPartyStoragePartitioning",
    # These would ask Google's servers for something at each start.
    "AimEnabled",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    # Each new window would load two hidden pages for its address bar, which doubles its cost.
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxPopup",
)


def launch_chromium(playwright):
    # No name resolves, so it cannot reach past loopback.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    executable = program("chromium", "chromium-browser", "google-chrome")
    features = f"--disable-features={','.join(_DISABLED_FEATURES)}"
    return playwright.chromium.launch(executable_path=executable, args=[rules, features])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def recorded(server, page, pick):
    """Wait until the page says that the pick is answered, and return the pick."""
    expect(page.get_by_role("heading", name="Answer recorded")).to_be_focused(timeout=30_000)
    return server.pick(pick)


def spot(locator, across=0.5, down=0.5):
    """Return the viewport's point at these shares of an element's width and height."""
    box = locator.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def touch(page, *steps):
    """Touch the screen quickly. Each step lists where the fingers are, and then they lift."""
    screen = page.context.new_cdp_session(page)
    kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
    moments = itertools.count(time.time(), 1 / 120)  # so that the speed is the same under load
    for kind, fingers in zip(kinds, [*steps, []], strict=True):
        points = [{"x": x, "y": y} for x, y in fingers]
        event = {"type": kind, "touchPoints": points, "timestamp": next(moments)}
        screen.send("Input.dispatchTouchEvent", event)
    screen.detach()


def full_image(page, name):
    """Return the viewer's full image, once it has replaced its thumbnail."""
    image = page.get_by_role("dialog").get_by_role("img", name=name)
    expect(image).to_have_class("pl-full", timeout=30_000)
    return image


def expect_loaded(image):
    expect(image).to_have_js_property("complete", True)
    expect(image).not_to_have_js_property("naturalWidth", 0)


def serious_findings(page):
    if not AXE.exists():
        missing("axe-core is not installed; `make test` installs it where there is npm")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    return [(v["id"], [node["html"] for node in v["nodes"]]) for v in serious]
