"""The time until Chromium has drawn a page's images, with an empty cache."""

import statistics
import time
from contextlib import closing

from playwright.sync_api import sync_playwright

from tests.benchmarks.inputs import photo, screenshot
from tests.benchmarks.measure import Figure
from tests.support.api import User, expect, question
from tests.support.pages import button, launch_chromium
from tests.support.pictures import encoded, opened
from tests.support.service import Home

RUNS = 3
# The page's own clock, once all the images in view are loaded and there are at least so many.
DRAWN = """least => {
  const seen = [...document.images].filter((i) => i.getBoundingClientRect().top < innerHeight);
  return seen.length >= least && seen.every((i) => i.naturalWidth) && performance.now();
}"""
OUTLINED = "() => document.querySelector('.pl-current') && performance.now()"


def drawn_ms(context, url, least):
    with closing(context.new_page()) as page:
        page.goto(url, wait_until="commit")
        return page.wait_for_function(DRAWN, arg=least).json_value()


def difference_ms(browser, server, size, seed):
    """Return the time from the key to the first outlined change, of two like screenshots."""
    before = opened(screenshot(seed, size))
    after = before.copy()
    after.paste("red", (600, size[1] // 2, 640, size[1] // 2 + 20))
    with closing(browser.new_page()) as page:
        page.goto(server.show(encoded(before), encoded(after))["url"])
        button(page, "Enlarge Image 1").click()
        page.wait_for_load_state("networkidle")
        began = page.evaluate("performance.now()")
        page.keyboard.press("d")
        return page.wait_for_function(OUTLINED).json_value() - began


def run(folder):
    with (
        closing(Home(folder)) as home,
        sync_playwright() as playwright,
        closing(launch_chromium(playwright)) as browser,
    ):
        server = home.serve()

        def median(what, make_page, least, pause):
            times = []
            for run in range(RUNS):
                with closing(browser.new_context(viewport={"width": 1440, "height": 1200})) as tabs:
                    url = make_page(f"{what} {run}", tabs)
                    time.sleep(pause)
                    times.append(drawn_ms(tabs, url, least))
            return Figure(what, statistics.median(times), "ms")

        def gallery(seed, _):
            return server.show(*(photo(f"{seed} {n}", (4000, 3000)) for n in range(9)))["url"]

        def picker(seed, _):
            options = {label: screenshot(seed + label, (2880, 1800)) for label in "ABCD"}
            return server.ask(question(options))["url"]

        def library(seed, tabs):
            user = User(server)
            with closing(tabs.new_page()) as page:
                page.goto(expect(user.api.post("/api/signin-links"), 201)["url"])
                page.get_by_role("banner").wait_for()
            for n in range(60):
                user.show(screenshot(f"{seed} {n}", (1280, 800)))
            return server.url

        yield median("a gallery of nine 12 MP photos, opened at once", gallery, 9, pause=0)
        yield median("the same, opened 2 s after the show", gallery, 9, pause=2)
        yield median("a picker of four 2880x1800 screenshots, opened at once", picker, 4, pause=0)
        yield median("the library's first page, of 60 screenshots", library, 12, pause=2)
        for size in ((1280, 800), (2880, 9000)):
            times = [difference_ms(browser, server, size, seed) for seed in range(RUNS)]
            what = f"Difference, of two {size[0]}x{size[1]} screenshots"
            yield Figure(what, statistics.median(times), "ms")
