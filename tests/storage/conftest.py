import pytest


@pytest.fixture
def store(home):
    home.path.mkdir()
    with home.store() as store:
        store.prepare()
        yield store
