"""The wheel works away from the checkout, and its dependencies have wheels everywhere."""

import os
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from uv import find_uv_bin

from tests.support.outside import missing
from tests.support.pictures import png

PROJECT = Path(__file__).parents[1]
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
SYSTEMS = (
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
)
RUN_INSTALLED = """
import os, runpy, sys
import service.images.sniff
assert service.__file__.startswith(os.environ["INSTALLED"])
with open("/proc/self/maps") as maps:
    assert {"pylibmagic" in line for line in maps if "libmagic" in line} == {True}
assert "pylibmagic" not in repr(os.environ)
sys.argv = sys.argv[1:]
runpy.run_module("service")
"""


def test_the_wheel_serves_by_itself(home, tmp_path):
    (wheel,) = WheelBuilder(str(PROJECT)).build(directory=str(tmp_path), versions=["standard"])
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    # `-S` leaves out the editable install, and with it the checkout.
    paths = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])
    server = home.serve(
        wrapper=[sys.executable, "-S", "-c", RUN_INSTALLED],
        env={"PYTHONPATH": paths, "INSTALLED": str(installed)},
    )
    assert server.status_of(server.show(png())) == 200
    assert (installed / "service/dsh/bridge/host/index.js").exists()
    assert server.web.get("/schema").status_code == 200
    assert server.web.get("/static/page.css").status_code == 200


def lacking_wheels(system, python):
    """Of the versions that an installer would choose there, with both extras."""
    command = [
        *(find_uv_bin(), "pip", "compile", PROJECT / "pyproject.toml", "--system-certs"),
        *("--extra", "postgres", "--extra", "s3", "--format", "pylock.toml"),
        *("--python", sys.executable, "--python-version", python, "--python-platform", system),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and "Failed to fetch" in done.stderr:
        missing("the package index cannot be reached")
    assert done.returncode == 0, done.stderr
    packages = tomllib.loads(done.stdout)["packages"]
    return [package["name"] for package in packages if not package.get("wheels")]


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_python_installs_from_wheels_alone(system):
    with ThreadPoolExecutor() as pool:
        lacking = dict(
            zip(PYTHONS, pool.map(partial(lacking_wheels, system), PYTHONS), strict=True)
        )
    assert lacking == {python: [] for python in PYTHONS}
