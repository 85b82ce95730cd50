"""Redraws the screenshots in `docs/images`: `python -m tests.screenshots`."""

import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support.covers import cover_question
from tests.support.dsh import Dsh
from tests.support.model import scripted_model
from tests.support.pages import expect_loaded, launch_chromium
from tests.support.service import Home
from tests.support.wire_replies import Reply

IMAGES = Path(__file__).parents[1] / "docs/images"


def capture(page, name):
    page.locator(".pl-card").first.click()
    for image in page.locator(".pl-card img").all():
        expect_loaded(image)
    page.screenshot(path=IMAGES / name, animations="disabled")
    Image.open(IMAGES / name).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        IMAGES / name, optimize=True
    )


def main(folder):
    with (
        closing(Home(folder)) as home,
        scripted_model() as model,
        closing(Dsh(home, model)) as dsh,
        sync_playwright() as playwright,
    ):
        browser = launch_chromium(playwright)
        page = browser.new_page(viewport={"width": 1120, "height": 690}, locale="en-US")
        page.goto(home.serve().ask(cover_question())["url"])
        capture(page, "picker.png")

        page.set_viewport_size({"width": 1120, "height": 780})
        page.emulate_media(color_scheme="dark")
        dsh.picledger("install")
        page.goto(dsh.start_web())
        dsh.open_workspace(page)
        dsh.say(page, Reply(calls=[("ask_user_choice", {"questions": [cover_question()]})]))
        capture(page, "dsh.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
