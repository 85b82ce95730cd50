import json
import os
import shutil
import tomllib
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from picledger.cli.app import picledger
from picledger.connect.formats import jsonc
from picledger.errors import Failure
from picledger.storage.errors import StoreError


class User:
    """Someone with an empty home folder and a clean environment. Commands run in this process."""

    def __init__(self, folder):
        self.folder = folder / "user"
        self.folder.mkdir()
        self.env = {
            "HOME": str(self.folder),
            "USERPROFILE": str(self.folder),
            "PATH": "",
            "PICLEDGER_HOME": str(folder / "home"),
        }

    def run(self, *args, status=0, **env):
        """Run a command, and return what it printed or the message of its failure."""
        with patch.dict(os.environ, self.env | {k: str(v) for k, v in env.items()}, clear=True):
            result = CliRunner().invoke(picledger, [*map(str, args)])
        if not isinstance(result.exception, SystemExit | Failure | StoreError | None):
            raise result.exception
        output = result.output + str(
            result.exception if result.exit_code and not result.output else ""
        )
        assert result.exit_code == status, output
        return output

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options))

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        file.chmod(0o644)
        return file

    def write_all(self, files):
        for name, content in files.items():
            self.write(name, content)

    def text(self, name):
        return (self.folder / name).read_bytes().decode()

    def values(self, name):
        text = self.text(name).removeprefix("\ufeff")
        return tomllib.loads(text) if str(name).endswith(".toml") else jsonc.parse(text)

    def everything(self):
        """Return each file and folder of the user, with its mode and content."""
        return {
            path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in self.folder.rglob("*")
        }


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def served(user, server):
    """Provide a user whose home's server is running."""
    user.env["PICLEDGER_HOME"] = str(server.home.path)
    yield user
    shutil.rmtree(server.home.path / "connections", ignore_errors=True)
    for upstream in server.api.get("/api/upstreams").json():
        server.api.delete(f"/api/upstreams/{upstream['name']}")
