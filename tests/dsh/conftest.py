from contextlib import closing

import pytest

from tests.support.dsh import Dsh
from tests.support.pictures import png


@pytest.fixture
def dsh(home, model):
    for seed, name in enumerate(("a.png", "b.png")):
        (home.work / name).write_bytes(png(seed, (300 + seed, 900)))
    with closing(Dsh(home, model)) as dsh:
        yield dsh
