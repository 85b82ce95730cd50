"""What counts for a quota, and how a user gets room back."""

import pytest

from tests.support.api import User, expect, problem, question
from tests.support.pictures import png
from tests.support.processes import wait_until
from tests.support.sdks import Chat
from tests.support.talk import PICTURE
from tests.support.wire_replies import Reply

SIZE = len(png(1))


def remove(user, target, scope):
    return user.api.post("/api/remove", json={"targets": [target], "scope": scope})


@pytest.mark.both_back_ends
def test_each_distinct_image_counts_once_and_in_full(home):
    server = home.serve()
    user, other = User(server, quota=2 * SIZE), User(server)
    theirs = other.show(png(1))
    first, second = user.show(png(1), png(1)), user.show(png(1), png(2))
    assert (user.bytes, other.bytes, expect(server.api.get("/api/stats"))["images"]) == (
        2 * SIZE,
        SIZE,
        2,
    )
    assert "picledger rm" in problem(user.try_show(png(3)), 507, "quota_exceeded")
    problem(user.api.post("/api/images", content=png(3)), 507, "quota_exceeded")
    assert expect(server.api.get("/api/stats"))["images"] == 2

    user.api.delete(f"/api/shows/{first['id']}")
    assert user.bytes == 2 * SIZE
    expect(remove(user, second["images"][0]["id"], "everywhere"))
    assert (user.bytes, server.status_of(second), server.status_of(second, 1)) == (SIZE, 404, 200)
    assert server.status_of(theirs) == 200
    problem(remove(user, theirs["images"][0]["id"], "everywhere"), 404, "not_found")

    expect(remove(user, second["images"][1]["url"], "image"))
    pick = user.ask(question({"A": png(3), "B": png(4)}))
    assert user.bytes == 2 * SIZE
    expect(server.answer(pick, "B"))
    assert user.bytes == SIZE
    expect(server.api.post("/api/prune", json={"owner": user.name.upper()}))
    assert (user.bytes, other.bytes) == (0, SIZE)
    assert home.json("verify")["usageDrift"] == 0


def test_an_upload_counts_until_it_expires(home):
    server = home.app(upload_grace="1s", sweep_interval="1s")
    user = User(server)
    server.show(png(1))
    image = user.upload(png(1))
    assert user.bytes == SIZE
    wait_until(lambda: user.bytes == 0)
    problem(user.api.get(f"/api/images/{image['id']}"), 404, "not_found")


@pytest.mark.parametrize(("quota", "held"), [(SIZE + 10, 0), (2 * SIZE, SIZE)])
def test_the_proxy_stops_before_the_quota_is_full(home, model, quota, held):
    server = home.serve()
    server.upstream(model.url)
    user = User(server, quota=quota)
    Chat(expect(user.api.get("/api/upstreams"))[0]["baseUrl"], False).send([PICTURE])
    assert user.bytes == held
    user.show(png(2))
    for image in expect(user.api.get("/api/images"))["items"][1:]:
        assert (image["source"], "url" in image) == ("proxy", False)
        expect(remove(user, image["id"], "proxied"))
    assert user.bytes == SIZE
    stats = expect(server.api.get("/api/stats"))
    assert sum(kind["bytes"] for kind in stats["kinds"]) == stats["bytes"] == SIZE


def test_what_a_user_deletes_leaves_the_disk_at_once(home):
    user = User(home.app())
    user.api.delete(f"/api/shows/{user.show(png(1))['id']}")
    user.api.delete(f"/api/picks/{user.ask(question({'A': png(2)}))['id']}")
    assert (user.bytes, home.files()) == (0, [])


def test_one_users_removal_leaves_what_another_has_just_proxied(home, model):
    server = home.serve()
    server.upstream(model.url)
    user, other = User(server), User(server)
    model.queue[:] = [Reply(" ")]  # which gives no receipt, so nothing refers to the image
    Chat(expect(user.api.get("/api/upstreams"))[0]["baseUrl"], False).send([PICTURE])
    expect(remove(other, other.show(PICTURE.image)["id"], "whole"))
    assert user.bytes == SIZE
