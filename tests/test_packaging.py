"""The wheel works away from the checkout."""

import os
import sys
import sysconfig
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.support.pictures import png

PROJECT = Path(__file__).parents[1]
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
