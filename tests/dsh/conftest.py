from contextlib import closing

import pytest

from tests.support.dsh import Dsh


@pytest.fixture
def dsh(home, model):
    with closing(Dsh(home, model)) as dsh:
        yield dsh
