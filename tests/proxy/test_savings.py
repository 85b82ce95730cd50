"""What `picledger once` counts as not sent, measured against what the upstream received."""

import gzip
import json

import pytest
import zstandard

from tests.support.api import User
from tests.support.pictures import data_uri, png_of
from tests.support.provider import Provider
from tests.support.wire_replies import Reply

CODINGS = {"identity": bytes, "gzip": gzip.compress, "zstd": zstandard.compress}


def look(image):
    return {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": data_uri(image)}}],
    }


class Client:
    """A conversation that has shown one image, and got a reply."""

    def __init__(self, user, base_url, model):
        self.user, self.url, self.model = user, f"{base_url}/chat/completions", model
        self.messages = [look(png_of(1, 20_000))]
        self.messages.append(self.post().json()["choices"][0]["message"])

    def post(self, *more, coding="identity"):
        body = json.dumps({"model": "m", "messages": [*self.messages, *more]}, separators=",:")
        headers = {"Content-Encoding": coding}
        return self.user.web.post(self.url, content=CODINGS[coding](body.encode()), headers=headers)

    def unsent(self, *more, **options):
        """Send the next turn. Return its size, less that of all that the upstream got for it."""
        before = len(self.model.requests)
        size = len(self.post(*more, **options).request.content)
        return size - sum(request.wire_bytes for request in self.model.requests[before:])

    @property
    def saved(self):
        return self.user.once_report()["saved"]


def new_client(server, model):
    name, user = server.upstream(model.url, "present").split("/")[-2], User(server)
    listed = user.api.get("/api/upstreams").json()
    return Client(user, next(one["baseUrl"] for one in listed if one["name"] == name), model)


@pytest.fixture
def client(server, model):
    return new_client(server, model)


@pytest.mark.parametrize("coding", CODINGS)
def test_the_saving_is_the_difference_on_the_wire(client, coding):
    unsent = client.unsent({"role": "user", "content": "And? " * 999}, coding=coding)
    assert client.saved == {"images": 1, "bytes": unsent}
    assert unsent > 15_000


def test_a_failed_request_saves_nothing(client, model):
    model.queue.append(Reply(fault="status"))
    assert client.post({"role": "user", "content": "And?"}).status_code == 500
    assert client.saved == {"images": 0, "bytes": 0}


@pytest.mark.parametrize("new_bytes", [2000, 30_000])
def test_every_try_counts_against_the_saving(client, model, new_bytes):
    model.provider = Provider(max_images=1)
    unsent = client.unsent(look(png_of(2, new_bytes)), look(png_of(3, new_bytes)))
    assert [request.status for request in model.requests[1:]] == [400, 200]
    assert (unsent > 0) == (new_bytes == 2000)
    assert client.saved == {"images": 1, "bytes": max(unsent, 0)}


def test_another_user_with_the_same_history_and_key_has_no_receipt(server, model, client):
    listed = User(server).api.get("/api/upstreams").json()
    base_url = next(one["baseUrl"] for one in listed if one["name"] == client.url.split("/")[-4])
    client.url = f"{base_url}/chat/completions"
    client.post({"role": "user", "content": "And?"})
    assert model.requests[-1].images == 1


def test_a_user_is_shown_their_own_and_an_admin_anyones(server, model, client):
    other = new_client(server, model)
    model.provider = Provider(max_images=1)
    client.post(look(png_of(2, 2000)), look(png_of(3, 2000)))
    remote = {"url": server.url, "token": client.user.token}
    own = server.home.json("once", **remote)
    assert own["saved"] == client.saved != other.saved == {"images": 0, "bytes": 0}
    assert {one["provider"] for one in own["kept"]} == {client.url.split("/")[-4]}
    assert (len(own["learned"]), other.user.once_report()["learned"]) == (1, [])
    assert server.home.json("once", "--owner", client.user.name)["kept"] == own["kept"]
    asked = other.user.api.get("/api/once/report", params={"owner": client.user.name})
    assert asked.status_code == 403
