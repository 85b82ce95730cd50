import pytest


@pytest.fixture
def visit(browser):
    """Open a URL. The test fails if the page throws, breaks its CSP or loads from elsewhere."""
    contexts, faults = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        own = (url.split("/ask/")[0].split("/show/")[0].removesuffix("/schema") + "/", "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
