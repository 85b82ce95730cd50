"""A browser, and checks that any page can be put to."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.outside import missing, program

AXE = Path(__file__).parents[1] / "js/node_modules/axe-core/axe.min.js"


def launch_chromium(playwright):
    # No name resolves, so it cannot reach past loopback.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    executable = program("chromium", "chromium-browser", "google-chrome")
    return playwright.chromium.launch(executable_path=executable, args=[rules])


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
