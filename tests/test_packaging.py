"""The wheel works away from the checkout, on a machine without libmagic."""

import os
import sys
import sysconfig
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.support.pictures import png

# As on such a machine, only a library named by its full path can be loaded.
WITHOUT_LIBMAGIC = """
import ctypes, os, runpy, sys
load = ctypes.CDLL.__init__
def load_unless_system(self, name, *args, **options):
    if "libmagic" in str(name) and not os.path.isabs(name):
        raise OSError(name)
    load(self, name, *args, **options)
ctypes.CDLL.__init__ = load_unless_system
import service.images.sniff
assert "pylibmagic" in sys.modules and service.__file__.startswith(os.environ["INSTALLED"])
sys.argv = sys.argv[1:]
runpy.run_module("service")
"""


def test_the_wheel_serves_by_itself(home, tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    # `-S` leaves out the editable install, and with it the checkout.
    paths = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])
    server = home.serve(
        wrapper=[sys.executable, "-S", "-c", WITHOUT_LIBMAGIC],
        env={"PYTHONPATH": paths, "INSTALLED": str(installed)},
    )
    assert server.status_of(server.show(png())) == 200
    assert (installed / "service/dsh/bridge/host/index.js").exists()
    assert server.web.get("/schema").status_code == 200
    assert server.web.get("/static/page.css").status_code == 200
