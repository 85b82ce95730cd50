from contextlib import closing

import pytest

from tests.support.wine import WindowsHome, Wine


@pytest.fixture(scope="package")
def wine(tmp_path_factory):
    with closing(Wine(tmp_path_factory.mktemp("wine"))) as wine:
        yield wine


@pytest.fixture(scope="package")
def home(wine):
    """Provide a home whose roots are the folder that holds it, and one on the network."""
    home = WindowsHome(wine, "my project")
    home.path = home.settings["home"] = home.work / "picledger home"
    home.path.mkdir()
    home.path.chmod(0o777)
    home.work.chmod(0o700)  # Wine adds a parent's access list to any that is set
    roots = rf"roots = ['{wine.spell(home.work)}', '\\nas\pictures']"
    (home.path / "config.toml").write_text(f"{roots}\r\n", "utf-8-sig")  # as Notepad saves it
    (wine.shares / "nas/pictures").mkdir(parents=True)
    return home


@pytest.fixture
def server(home):
    """A start takes seconds under Wine, so tests share a server for as long as it runs."""
    with closing(home.serve()) as server:
        yield server
        assert "Traceback" not in server.log, server.log
