"""A request whose images cannot fit a quota is refused before the rest of them is taken in."""

import socket

import pytest
from PIL import Image

from tests.support.api import User, expect, problem
from tests.support.origin import origin
from tests.support.pictures import encoded, png

PAST_UNCHECKED = 9 * 2**20


def padded(data):
    """Return a file made large with padding, which normalising drops."""
    return data.ljust(PAST_UNCHECKED, b"\0")


def show_form(user, *files):
    return user.api.post("/api/shows", files=[("image", ("a.png", data)) for data in files])


def test_a_form_is_refused_before_its_end_has_been_sent(server):
    user = User(server, quota=1)
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a.png"\r\n\r\n'
    head = (
        f"POST /api/shows HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {user.token}\r\n"
        f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {10**9}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(head.encode() + part + padded(png(1)) + b"\r\n" + part + png(2))
        assert connection.recv(12) == b"HTTP/1.1 507"


def test_no_more_urls_are_fetched_once_the_refusal_is_certain(home):
    user, fetched = User(home.app(fetch_allow="127.0.0.1"), quota=2 * len(png())), []

    def respond(handler):
        fetched.append(handler.path)
        handler.answer(body=png(int(handler.path[1:])))

    with origin(respond) as url:
        refused = user.try_show(*({"url": f"{url}/{seed}"} for seed in range(50)))
    problem(refused, 507, "quota_exceeded")
    assert 3 <= len(fetched) <= 6
    assert not home.files()


@pytest.mark.parametrize("kind", ["data", "path"])
def test_the_quota_is_met_before_a_later_image_is_looked_at(home, kind):
    user = User(home.app(roots=home.work), quota=1, admin=True)
    (path := home.work / "a.png").write_bytes(png(1))
    first = png(1) if kind == "data" else {"path": str(path)}
    problem(user.try_show(first, *map(png, range(2, 9)), b"not an image"), 507, "quota_exceeded")
    assert not list((home.path / "images/tmp").glob("*"))


def test_a_form_of_images_that_are_held_or_that_shrink_is_not_refused(app):
    blank = encoded(Image.new("RGB", (1800, 1800)), "BMP")
    user = User(app, quota=len(png(1)) + 20_000)
    user.show(png(1))
    shown = expect(show_form(user, padded(png(1)), blank, blank), 201)
    expect(app.api.patch(f"/api/users/{user.name}", json={"quota": user.bytes + 100}))
    again = expect(show_form(user, blank, png(1)), 201)
    assert [one["id"] for one in again["images"]] == [one["id"] for one in shown["images"][1::-1]]


def test_a_form_fits_in_the_room_of_what_has_expired(app):
    user = User(app, quota=2 * len(png()) + 100)
    app.home.change("shows", user.show(png(11), png(12))["id"], expires_at=1)
    expect(show_form(user, padded(png(13)), png(14)), 201)


def test_a_bad_file_in_a_large_form_is_still_named(app):
    refused = show_form(User(app, quota=1), padded(b"not an image"))
    assert problem(refused, 415, "unsupported_image").startswith("images[0]")


def test_a_url_is_fetched_once_though_room_must_be_made_for_it(home):
    app, fetched = home.app(fetch_allow="127.0.0.1"), []
    user = User(app, quota=2 * len(png()) + 100)
    home.change("shows", user.show(png(11), png(12))["id"], expires_at=1)

    def respond(handler):
        fetched.append(handler.path)
        handler.answer(body=png(int(handler.path[1:])) + b"a trailer" * len(fetched[1:]))

    with origin(respond) as url:
        shown = user.show({"url": f"{url}/13"}, {"url": f"{url}/14"})
    assert sorted(fetched) == ["/13", "/14"]
    assert [app.api.get(one["url"]).content for one in shown["images"]] == [png(13), png(14)]


def test_a_file_that_was_normalised_while_its_form_arrived_is_stored_as_it_would_be(app):
    user = User(app, quota=10 * len(png()))
    small, large = expect(show_form(user, png(21) + b"a trailer", padded(png(22))), 201)["images"]
    assert [app.api.get(one["url"]).content for one in (small, large)] == [png(21), png(22)]
