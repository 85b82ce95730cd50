"""`server.restart.json`, which says how to start a home's server again as it was.

The server writes it before it answers, and deletes it as soon as it is told to stop. So if the file
is there and no server runs, the server has crashed. Deleting works on a full disk too.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from picledger.config.settings import ENV_PREFIX, Settings, given_variables
from picledger.storage import durable
from picledger.storage.errors import disk_errors
from picledger.storage.files import digest

_SECRETS = ("token", "database_url", "outbound_proxy")


class RestartPlan(msgspec.Struct, frozen=True):
    pid: int
    host: str
    port: int
    roots: list[str]
    variables: dict[str, str]
    """The server's `PICLEDGER_*` variables, other than secrets."""
    secret_hashes: dict[str, str]
    """The hashes of the secret variables, whose values must come from the restarting process."""
    crashes: list[float] = []
    """When the server crashed lately, in seconds since the epoch."""

    def flags(self) -> list[str]:
        roots = [f"--root={root}" for root in self.roots if Path(root).is_dir()]
        return ["--host", self.host, "--port", str(self.port), *roots]

    def missing_secrets(self) -> list[str]:
        """Return the secret variables that this process does not have as the server had them."""
        return [name for name, known in self.secret_hashes.items() if _hash_of(name) != known]

    def environment(self) -> dict[str, str]:
        """Return this process's environment, with the server's settings in place of its own."""
        return self.variables | {
            name: value
            for name, value in os.environ.items()
            if name.upper() in self.secret_hashes or not name.upper().startswith(ENV_PREFIX)
        }


def describe(settings: Settings, port: int) -> RestartPlan:
    """Return the plan for the server that this process runs."""
    given, variables, hashes = given_variables(), {}, {}
    for name, value in settings.spelled().items():
        if not (variable := given.get(name, "").upper()):
            continue
        if name in _SECRETS and value:
            hashes[variable] = _hash_of(variable)
        else:
            text = ",".join(value) if isinstance(value, list) else value
            variables[variable] = "none" if text in (None, "") else str(text)
    crashes = earlier.crashes if (earlier := read(settings.home)) else []
    roots = [*map(str, settings.roots)]
    return RestartPlan(os.getpid(), settings.host, port, roots, variables, hashes, crashes)


def read(home: Path) -> RestartPlan | None:
    with suppress(OSError, ValueError):
        return msgspec.convert(json.loads(durable.read(_path(home))), RestartPlan)
    return None


def save(home: Path, plan: RestartPlan) -> None:
    # A folder's name may hold a lone surrogate, which `json` can write and `msgspec` cannot.
    with disk_errors(f"write to the home {home}"):
        durable.replace(_path(home), json.dumps(msgspec.to_builtins(plan)).encode())


def forget(home: Path) -> None:
    with suppress(OSError):
        _path(home).unlink()


def _hash_of(variable: str) -> str:
    values = (value for name, value in os.environ.items() if name.upper() == variable)
    return digest(os.fsencode(next(values, "").strip()))


def _path(home: Path) -> Path:
    return home / "server.restart.json"
