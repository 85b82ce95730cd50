"""The admin commands on a shared store: in its home, and from elsewhere with `url` set."""

import os
import pty
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import pytest

from tests.support import bulk
from tests.support.api import expect, question
from tests.support.desktop import fake_desktop
from tests.support.pictures import png
from tests.support.processes import wait_until
from tests.support.service import Home


@pytest.fixture
def afar(tmp_path):
    """Return a function that makes a home with nothing but a server's URL and a token."""
    return lambda server, token: Home(tmp_path / token, url=server.url, token=token)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def add_user(server, name):
    return server.api.post("/api/users", json={"name": name}).json()["token"]


def show_as(server, token, image, **fields):
    return server.try_show(image, headers=bearer(token), **fields).json()


def ids(home, *flags, **options):
    return [show["id"] for show in home.json("ls", *flags, **options)["shows"]]


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_the_life_of_a_user(home, afar, is_remote):
    server = home.serve()
    cli = afar(server, server.token) if is_remote else home

    def me(token):
        return server.web.get("/api/me", headers=bearer(token))

    added = cli.json("users", "add", "Design", "--quota", "1MB", "--expires", "7d")
    assert added == {"name": "design", "token": added["token"]}
    assert expect(me(added["token"]))["quota"] == 1_000_000
    assert "is taken" in cli.run("users", "add", "design", status=2).stderr
    changed = cli.json("users", "set", "design", "--quota", "0", "--expires", "none", "--admin")
    assert (changed["quota"], changed["expiresAt"], changed["admin"]) == (0, None, True)
    token = cli.run("users", "rotate", "design").stdout.strip()
    assert (me(added["token"]).status_code, me(token).status_code) == (401, 200)
    cli.run("users", "revoke", "design")
    assert me(token).status_code == 401
    listed = cli.run("users").stdout
    assert "revoked" in listed
    assert (server.url if is_remote else str(home.path)) in listed
    assert [entry["action"] for entry in cli.json("audit", "--limit", 3)] == [
        "users revoke",
        "users rotate",
        "users set",
    ]
    assert "design: not an admin, a quota of 1.0 MB" in cli.run("audit").stdout


@pytest.mark.parametrize(
    "command",
    [
        "users set design",
        "users set design --quota 5",
        "users add design --quota 9999999999TB",
        "users resume",
        "ls --since yesterday",
        "prune --list",
    ],
)
def test_bad_usage(server, command):
    server.home.run(*command.split(), status=2)


def test_a_restore_suspends_users_until_they_are_resumed(home, tmp_path):
    add_user(home.app(), "design")
    home.run("backup", "copy")
    with closing(Home(tmp_path / "new")) as new:
        assert "users resume" in new.run("restore", home.work / "copy").stdout
        assert "cannot know of revocations" in new.run("users", "resume", "--all").stdout
        assert {user["status"] for user in new.json("users")} == {"active"}


def test_ls_searches_and_reads_dates_in_local_time(home):
    server = home.app()
    old, new = server.show(png(1)), server.show(png(2))
    pick = server.ask(question({"A": None, "B": None}))
    made = datetime(2020, 5, 1, 20, tzinfo=UTC)
    home.change("shows", old["id"], created_at=int(made.timestamp() * 1000))
    assert ids(home, "--since", "7d") == [new["id"]]
    assert ids(home, "--until", "2020-05-02", env={"TZ": "UTC0"}) == [old["id"]]
    assert ids(home, "--until", "2020-05-02", env={"TZ": "EAST-8"}) == []
    found = home.json("ls", "WHICH")
    assert (found["shows"], [one["id"] for one in found["picks"]]) == ([], [pick["id"]])


def test_ls_pages_through_a_long_list(home, afar):
    server = home.serve()
    bulk.fill(home, 520)
    assert len(set(ids(home))) == 520
    assert len(set(ids(afar(server, server.token), "--limit", 510))) == 510


def test_a_person_alone_sees_whole_links_no_owners_and_the_servers_cap(home):
    show = home.serve(max_storage="5MB").show(png(1), sessionId="a long name " * 9)
    screen, terminal = pty.openpty()
    with home.start("ls", stdout=terminal, env=home.env() | {"COLUMNS": "80"}):
        os.close(terminal)
        listed = b""
        with suppress(OSError):  # how Linux reports the end
            for chunk in iter(partial(os.read, screen, 4096), b""):
                listed += chunk
    os.close(screen)
    stats = home.run("stats").stdout
    assert show["url"] in listed.decode()
    assert "of at most 5.0 MB" in stats
    assert "Owner" not in listed.decode() + stats


def test_an_admin_works_from_afar(home, afar):
    server = home.serve()
    cli, token = afar(server, server.token), add_user(server, "build")
    own, theirs = server.show(png(1)), show_as(server, token, png(2), sessionId="\x1b[31m")
    assert "Owner" in cli.run("ls").stdout
    assert ids(cli, "--owner", "build") == [theirs["id"]]
    stats = cli.json("stats")
    assert sum(kind["bytes"] for kind in stats["kinds"]) == stats["bytes"]
    assert {owner["name"] for owner in stats["owners"]} == {"admin", "build"}
    for where in (home, cli):
        listed = where.run("prune", "--owner", "build", "--dry-run", "--list").stdout
        assert (theirs["id"] in listed, own["id"] in listed) == (True, False)
        assert r"\x1b[31m" in listed

    keyboard, terminal = pty.openpty()
    with cli.start("prune", "--owner", "build", stdin=terminal) as process:
        assert any("This removes 1 show" in line for line in process.stdout)
        meanwhile = show_as(server, token, png(3))
        os.write(keyboard, b"y\n")
        process.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert [server.status_of(show) for show in (own, theirs, meanwhile)] == [200, 404, 200]

    cli.run("once", "set", "p", "--max-images", "4")
    assert cli.json("once")["providers"]["p"]["maxImages"] == 4
    assert "No rules" in cli.run("once", "reset", "p").stdout
    cli.run("upstreams", "add", "m", server.url, env={"HTTP_PROXY": server.url, "NO_PROXY": ""})
    cli.run("upstreams", "rm", "m")
    assert not cli.path.exists()


def test_a_user_reaches_only_their_own_from_afar(home, afar):
    server = home.serve()
    token = add_user(server, "design")
    cli, other, own = afar(server, token), server.show(png(1)), show_as(server, token, png(1))
    cli.run("pin", own["url"])
    assert ids(cli, "--pinned") == [own["id"]]
    cli.run("unpin", own["id"])
    assert "Held by design: 1 show" in cli.run("stats").stdout
    assert "no show or pick" in cli.run("rm", other["id"], status=1).stderr
    assert cli.json("rm", "--everywhere", own["images"][0]["id"])["shows"] == 1
    assert (server.status_of(own), server.status_of(other)) == (404, 200)
    assert cli.json("upstreams") == []
    assert cli.json("once")["kept"] == []
    for command in ("prune", "users", "audit"):
        assert "admin" in cli.run(command, status=1).stderr


def test_open_starts_the_server_and_hands_the_browser_a_link(home, tmp_path):
    desktop, opened = fake_desktop(tmp_path)
    link = home.run("open", env=desktop).stdout.strip()
    assert wait_until(opened) == link
    without_desktop = home.json("open")
    assert (without_desktop["opened"], without_desktop["url"] == link) == (False, False)
