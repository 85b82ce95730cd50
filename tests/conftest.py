from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("tests.support")

from tests.support.model import scripted_model  # noqa: E402
from tests.support.outside import program  # noqa: E402
from tests.support.service import Home  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def home(tmp_path):
    with closing(Home(tmp_path)) as home:
        yield home


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One server with default settings, for the tests of a file that leave it as it was."""
    with closing(Home(tmp_path_factory.mktemp("shared"))) as home:
        yield home.serve()


@pytest.fixture
def model():
    with scripted_model() as model:
        yield model


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        # No name but our own resolves, so the browser cannot reach past loopback.
        rules = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        launched = playwright.chromium.launch(
            executable_path=executable, args=[f"--host-resolver-rules={rules}"]
        )
        yield launched
        launched.close()
