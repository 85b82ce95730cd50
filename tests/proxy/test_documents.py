"""A PDF or an SVG in an image's place goes to the provider: a rendering would lose its text."""

import base64

import pytest

from tests.support.drawings import DATA
from tests.support.pictures import png
from tests.support.sdks import SDKS, User
from tests.support.talk import NEXT, Talk


@pytest.mark.parametrize("name", ["matplotlib.pdf", "graphviz.svg"])
def test_it_is_sent_as_it_is_on_every_turn(server, model, name):
    document, picture = (DATA / name).read_bytes(), png(name)
    server.upload(document)  # that the store knows these bytes makes no difference
    talk, history = Talk(server, model, next(iter(SDKS))), []
    for message in (User("Read.", document), User("Look.", picture), NEXT):
        history.append(message)
        history.append(talk.say(history))
        assert base64.b64encode(document) in talk.sent.raw
    assert base64.b64encode(picture) not in talk.sent.raw
