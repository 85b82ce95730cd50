"""This module installs and removes the plugin in a dsh profile, as `dsh plugin` would."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from picledger import __version__
from picledger.client import launch
from picledger.dsh.received import SAVE_RECEIVED_IMAGES
from picledger.errors import Failure, quoted
from picledger.schemas import tools
from picledger.storage import durable
from picledger.storage.errors import disk_errors
from picledger.web import limits as page_limits

PACKAGE = "dsh-plugin-picledger"

_OLD_PLUGINS = ("dsh-plugin-image-tools", "dsh-image-once")
_OPEN_PICKS = "picledger-open-picks"  # bridge/host/open-picks.js writes to this folder.
_OLDEST = (0, 2, 1)  # Release candidates of this version count too.
_SERVICE = Path(__file__).parents[1]


def dsh_home() -> Path:
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute()


def bridge_versions() -> dict[str, str]:
    """Return the release that installed the plugin, for each profile that has it."""
    versions = {}
    for manifest in sorted(dsh_home().glob(f"profiles/*/{PACKAGE}/package.json")):
        with suppress(OSError, ValueError, KeyError):
            versions[manifest.parents[1].name] = json.loads(manifest.read_bytes())["version"]
    return versions


@dataclass(frozen=True)
class Profile:
    dsh_home: Path
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise Failure(f"{quoted(self.name)} is not the name of a profile")

    @property
    def folder(self) -> Path:
        return self.dsh_home / "profiles" / self.name

    def exists(self) -> bool:
        return self._manifest_path.exists()

    def require_no_old_plugin(self) -> None:
        """Fail if a plugin that ours replaces is present, since dsh would not start with both."""
        manifest = self._read_manifest() if self.exists() else {}
        listed = [*manifest.get("dependencies", {}), *_bundles(manifest)]
        if old := [name for name in _OLD_PLUGINS if name in listed]:
            raise Failure(
                f"remove what picledger replaces first: `dsh plugin --profile {self.name} remove "
                f"{' '.join(old)}`; your image-once settings stay in force"
            )
        row = re.compile(rf"^[^#\n]*\bname:\s*['\"]?({'|'.join(_OLD_PLUGINS)})\b", re.MULTILINE)
        for patch in (folder / "cordis.patch.yml" for folder in (self.folder, self.dsh_home)):
            if patch.is_file() and (found := row.search(patch.read_text("utf-8", "replace"))):
                raise Failure(
                    f"{patch} still names {found[1]}, which picledger replaces; delete the entry "
                    "that inserts it, or only the `name` line of one that configures it"
                )

    def install(self, picledger_home: Path) -> None:
        manifest = self._read_manifest()
        source, installed = self._copies
        with disk_errors(f"write to {self.folder}"):
            self._remove_copies()
            _assemble(source, picledger_home)
            shutil.copytree(source, installed)
            # The source is local, so that `pnpm install` never looks the name up in a registry.
            manifest.setdefault("dependencies", {})[PACKAGE] = f"file:./{PACKAGE}"
            if PACKAGE not in _bundles(manifest):
                _bundles(manifest).append(PACKAGE)
            self._write_manifest(manifest)

    def uninstall(self) -> bool:
        """Remove the plugin, and return whether it was installed."""
        if not self.exists():
            return False
        manifest = self._read_manifest()
        was_listed = manifest.get("dependencies", {}).pop(PACKAGE, None) is not None
        with disk_errors(f"write to {self.folder}"):
            if was_listed or PACKAGE in _bundles(manifest):
                _bundles(manifest)[:] = [name for name in _bundles(manifest) if name != PACKAGE]
                self._write_manifest(manifest)
            self._remove_copies()
            shutil.rmtree(self.folder / _OPEN_PICKS, ignore_errors=True)
        return was_listed

    @property
    def _manifest_path(self) -> Path:
        return self.folder / "package.json"

    @property
    def _copies(self) -> tuple[Path, Path]:
        return self.folder / PACKAGE, self.folder / "node_modules" / PACKAGE

    def _remove_copies(self) -> None:
        for copy in self._copies:
            with suppress(OSError):  # pnpm may have made it a link, or on Windows a junction.
                copy.unlink()
            if copy.exists():
                shutil.rmtree(copy)

    def _read_manifest(self) -> dict[str, Any]:
        try:
            manifest: dict[str, Any] = json.loads(self._manifest_path.read_bytes())
            _bundles(manifest)
        except (OSError, ValueError, AttributeError) as error:
            raise Failure(f"cannot read the profile's {self._manifest_path}: {error}") from error
        return manifest

    def _write_manifest(self, manifest: dict[str, Any]) -> None:
        durable.replace(self._manifest_path.resolve(), _json(manifest))


def _bundles(manifest: dict[str, Any]) -> list[str]:
    bundles: list[str] = (
        manifest.setdefault("dsh", {}).setdefault("profile", {}).setdefault("bundles", [])
    )
    return bundles


def _assemble(package: Path, picledger_home: Path) -> None:
    """Write the plugin's package: its code, the pages' code, and this installation's details."""
    shutil.copytree(_SERVICE / "dsh/bridge", package / "dsh/bridge")
    shutil.copytree(_SERVICE / "web/static", package / "web/static")
    (package / "web/static" / page_limits.FILE_NAME).write_text(page_limits.SCRIPT)
    manifest = json.loads((package / "dsh/bridge/manifest.json").read_bytes())
    (package / "package.json").write_bytes(_json(manifest | {"version": __version__}))
    installation = {
        "command": launch.COMMAND,
        "home": str(picledger_home),
        "tools": {
            tool.name: {"description": tool.description, "parameters": tool.schema}
            for tool in (
                tools.SHOW_IMAGES,
                tools.ASK_USER_CHOICE,
                tools.READ_INBOX,
                SAVE_RECEIVED_IMAGES,
            )
        },
    }
    (package / "installation.json").write_bytes(_json(installation))


def _json(value: object) -> bytes:
    return f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode()


def require_recent(dsh: str, profile: Profile) -> None:
    answer = _run(dsh, profile, "--version")
    version = re.search(r"([0-9]+)\.([0-9]+)\.([0-9]+)", answer)
    if version is None or tuple(map(int, version.groups())) < _OLDEST:
        found = version[0] if version else "of no known version"
        raise Failure(f"{dsh} is {found}; upgrade dsh to {'.'.join(map(str, _OLDEST))} or later")


def create_profile(dsh: str, profile: Profile) -> None:
    """Have dsh create one of its standard profiles, which it does when one is first named."""
    _run(dsh, profile, "--profile", profile.name, "--dump-config")


def _run(dsh: str, profile: Profile, *arguments: str) -> str:
    try:
        result = subprocess.run(
            [dsh, *arguments],
            env=os.environ | {"DSH_HOME": str(profile.dsh_home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"cannot run {dsh}: {error}") from error
    if result.returncode:
        said = [line for line in result.stderr.splitlines() if "dsh:" in line] or [result.stderr]
        raise Failure(f"`dsh {' '.join(arguments)}` failed: {said[-1].strip()}")
    return result.stdout
