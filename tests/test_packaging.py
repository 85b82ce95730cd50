"""The wheel works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import psutil

from tests.support.pictures import png

PROJECT = Path(__file__).parents[1]
RUN_INSTALLED = """
import os, runpy, sys
import picledger
assert picledger.__file__.startswith(os.environ["INSTALLED"])
sys.argv = sys.argv[1:]
runpy.run_module("picledger")
"""


def test_the_wheel_serves_by_itself(home, tmp_path):
    source = tmp_path / "source"  # setuptools leaves files where it builds
    shutil.copytree(PROJECT, source, ignore=shutil.ignore_patterns(".*", "tests", "docs", "build"))
    left_over = source / "build/lib/picledger/of_an_earlier_release.py"
    left_over.parent.mkdir(parents=True)
    left_over.touch()
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    assert {path.name.partition("-")[0] for path in installed.iterdir()} == {"picledger"}
    assert not (installed / "picledger" / left_over.name).exists()
    # `-S` leaves out the editable install, and with it the checkout.
    paths = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])
    server = home.serve(
        wrapper=[sys.executable, "-S", "-c", RUN_INSTALLED],
        env={"PYTHONPATH": paths, "INSTALLED": str(installed)},
    )
    assert server.status_of(server.show(png())) == 200
    process = psutil.Process(server.process.pid)
    assert "libmagic" not in repr(process.memory_maps())
    (worker,) = process.children()
    loaded = [file.path for file in worker.memory_maps() if "libmagic" in file.path]
    assert {"pylibmagic" in path for path in loaded} == {True}
    assert {"OFL.txt", "Arimo.ttf"} < {file.name for file in installed.glob("*/*/font_files/*")}
    assert (installed / "picledger/dsh/bridge/host/index.js").exists()
    assert (installed / "picledger/py.typed").exists()
    assert server.web.get("/schema").status_code == 200
    assert server.web.get("/static/common/page.css").status_code == 200
