"""Checks that any page can be put to."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.outside import missing

AXE = Path(__file__).parents[1] / "js/node_modules/axe-core/axe.min.js"


def expect_loaded(image):
    expect(image).to_have_js_property("complete", True)
    expect(image).not_to_have_js_property("naturalWidth", 0)


def serious_findings(page):
    if not AXE.exists():
        missing("axe-core is not installed; `make test` installs it where there is npm")
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run()")["violations"]
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    return [(v["id"], [node["html"] for node in v["nodes"]]) for v in serious]
