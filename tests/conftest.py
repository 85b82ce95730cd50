import asyncio
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.scheduling"]

from tests.support.cluster import Cluster  # noqa: E402
from tests.support.fail_open import failures  # noqa: E402
from tests.support.model import scripted_model  # noqa: E402
from tests.support.pages import launch_chromium  # noqa: E402
from tests.support.service import Home, Server  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)  # a busy machine is no failure
Server.may_fork = True


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_back_ends"):
        metafunc.parametrize("back_end", ["sqlite+folder", "postgres+s3"])


@pytest.fixture(autouse=True)
def no_unexpected_fail_open(request):
    """The proxy hides its own failures from clients, so its log must be checked for them."""
    yield
    allowed = [text for mark in request.node.iter_markers("may_fail_open") for text in mark.args]
    unexpected = [entry for entry in failures.take() if not any(text in entry for text in allowed)]
    assert not unexpected, "\n".join(unexpected)


@pytest.fixture
def back_end():
    return "sqlite+folder"


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def new_store(back_end, request):
    """Provide a function that gives the settings for an empty store."""
    return dict if back_end == "sqlite+folder" else request.getfixturevalue("cluster").new_store


@pytest.fixture
def home(tmp_path, new_store):
    with closing(Home(tmp_path, **new_store())) as home:
        yield home


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Run one server with default settings, for the tests of a file that leave it as it was."""
    with closing(Home(tmp_path_factory.mktemp("shared"))) as home:
        yield home.serve()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Run a shared application as `server` does, but in this process."""
    with closing(Home(tmp_path_factory.mktemp("shared"))) as home:
        yield home.app()


@pytest.fixture
def model():
    with scripted_model() as model:
        yield model


@pytest.fixture(scope="session")
def chromium():
    """Provide the browser that files share, and Playwright's event loop."""
    with sync_playwright() as playwright, closing(launch_chromium(playwright)) as browser:
        loop = asyncio.get_running_loop()
        yield browser, loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def browser(chromium):
    """Playwright leaves its loop marked as running, which would stop other files' `asyncio.run`."""
    browser, loop = chromium
    asyncio._set_running_loop(loop)
    yield browser
    for context in browser.contexts:
        context.close()
    asyncio._set_running_loop(None)
