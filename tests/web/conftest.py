import re

import pytest


@pytest.fixture
def visit(browser):
    """Open a URL. The test fails if the page throws, breaks its CSP or loads from elsewhere."""
    contexts, faults = [], []

    def visit(url, beside=None, **options):
        """Open the URL in a new browser profile, or in another tab `beside` a page."""
        contexts.append(beside.context if beside else browser.new_context(**options))
        page = contexts[-1].new_page()
        own = (re.split(r"/(?:ask/|show/|schema$|[#?]|$)", url)[0] + "/", "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        page.goto(url)
        return page

    yield visit
    for context in set(contexts):
        context.close()
    assert not faults
