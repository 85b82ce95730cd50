"""The setting `prune_older_than`."""

import os
import pty

import pytest

from picledger.admin import sweep
from picledger.config import config_file
from picledger.storage import clock
from picledger.storage.lifecycle import leases
from tests.support.api import expect, question
from tests.support.pictures import data_uri, png
from tests.support.processes import wait_until

DAY = 86_400_000


def ago(days):
    return clock.now() - days * DAY


def old_show(server, seed=0):
    show = server.show(png(seed))
    server.home.change("shows", show["id"], created_at=ago(40))
    return show


def sweeper_of(app, **values):
    """Return a function that runs one sweep with other settings than the application's own."""
    runtime = app.runtime
    sweeper = sweep.Sweeper(app.home.parsed(**values), runtime.store, runtime.jobs, runtime.flush)
    return lambda: app.portal.call(sweeper.sweep)


def stored_shows(app):
    return {show["id"] for show in app.home.json("ls")["shows"]}


@pytest.mark.both_back_ends
def test_a_sweep_takes_only_what_nobody_has_used_or_waits_for(home):
    app = home.app()
    stale, pinned, viewed = (old_show(app, seed) for seed in range(3))
    home.change("shows", pinned["id"], pinned=True)
    items = {}
    for seed, read_at in enumerate([None, ago(1), ago(35)], start=10):
        body = {"images": [{"image": {"data": data_uri(png(seed))}}]}
        items[seed] = expect(app.api.post("/api/inbox", json=body), 201)["id"]
        home.change("shows", items[seed], created_at=ago(40), read_at=read_at)
    waiting, just_answered, cancelled = (app.ask(question({"a": None, "b": None})) for _ in "123")
    app.answer(just_answered, "a").raise_for_status()
    home.change("picks", cancelled["id"], status="cancelled")
    home.change("picks", None, created_at=ago(40))

    sweeper_of(app)()
    assert stale["id"] in stored_shows(app), "it is off by default"
    app.status_of(viewed)
    run_sweep = sweeper_of(app, prune_older_than="30d")
    run_sweep()
    run_sweep()
    listed = home.json("ls")
    assert {show["id"] for show in listed["shows"]} == {
        pinned["id"],
        viewed["id"],
        items[10],
        items[11],
    }
    assert {pick["id"] for pick in listed["picks"]} == {waiting["id"], just_answered["id"]}
    assert len(home.files()) == 4
    (entry,) = expect(app.api.get("/api/audit", params={"lang": "en"}))["items"]
    assert (entry["user"], entry["action"]) == ("(sweep)", "prune")
    assert entry["description"].startswith("Pruned 2 shows, 1 pick, 2 images")
    assert entry["description"].endswith("unused for 30 days")


def test_a_sweep_during_a_backup_is_audited_with_its_size(home):
    app = home.app()
    old_show(app)
    with leases.held(app.runtime.store.ledger):
        sweeper_of(app, prune_older_than="30d")()
    (entry,) = expect(app.api.get("/api/audit", params={"lang": "en"}))["items"]
    assert entry["description"].startswith("Pruned 1 show, 1 image")
    assert "(0 B)" not in entry["description"]


def test_a_server_applies_the_saved_setting_to_what_is_already_stored(home):
    server = home.serve()
    show = old_show(server)
    refused = home.run("config", "set", "prune_older_than", "30d", status=2)
    assert show["id"] in refused.stdout
    assert "--yes" in refused.stderr
    assert not config_file.read(home.path)
    assert "removes 1 show" in home.run("config", "set", "prune_older_than", "30d", "-y").stdout
    assert home.files(), "saving it removes nothing"
    server.restart()
    wait_until(lambda: not home.files())


@pytest.mark.parametrize(("answer", "saved"), [("n", {}), ("y", {"prune_older_than": "90min"})])
def test_a_person_is_asked_also_while_mending_a_bad_value(home, answer, saved):
    old_show(home.app())
    config_file.update(home.path, {"prune_older_than": 30})
    keyboard, terminal = pty.openpty()
    with home.start("config", "set", "prune_older_than", "1.5h", stdin=terminal) as process:
        os.write(keyboard, f"{answer}\n".encode())
        assert "cannot be undone" in process.communicate()[1]
    os.close(keyboard)
    os.close(terminal)
    assert config_file.read(home.path) == (saved or {"prune_older_than": 30})


def test_a_running_server_stops_once_the_saved_value_changes(home):
    app = home.app()
    config_file.update(home.path, {"prune_older_than": "30d"})
    run_sweep, show = sweeper_of(app, prune_older_than="30d"), old_show(app)
    config_file.update(home.path, {"prune_older_than": "300d"})
    run_sweep()
    assert stored_shows(app) == {show["id"]}


@pytest.mark.parametrize(
    ("days", "is_kept"),
    [
        ([3650, 3650, 3651], True),  # a clock that is wrong from the start
        ([3650, 0, 3650, 0], True),  # one that is put right after each start
        ([3650, 3681], False),  # the show is by now really that old
        ([3650, 0, *range(2, 33, 2)], False),
        ([29, 31], True),  # the server was off, so nobody could view the show
        ([100, 200], False),  # a server that seldom runs still prunes
    ],
)
def test_a_long_gap_between_sweeps_does_not_count_at_once(home, monkeypatch, days, is_kept):
    app = home.app()
    show, real = app.show(png()), clock.now
    for ahead in [0, *days]:
        with monkeypatch.context() as wrong_clock:
            wrong_clock.setattr(clock, "now", lambda ahead=ahead: real() + ahead * DAY)
            sweeper_of(app, prune_older_than="30d")()
    assert (app.status_of(show) == 200) == is_kept


def test_the_time_while_the_setting_was_off_is_no_gap(home):
    app = home.app()
    show = old_show(app)
    home.change("standing_jobs", None, retention_at=ago(100))
    sweeper_of(app)()
    sweeper_of(app, prune_older_than="30d")()
    assert app.status_of(show) == 404


@pytest.mark.parametrize("back_end", ["postgres+s3"])
def test_one_replica_at_a_time_applies_it(home):
    app = home.app()
    show, run_sweep = old_show(app), sweeper_of(app, prune_older_than="30d")
    with leases.held(app.runtime.store.ledger, "pruning"):
        run_sweep()
    assert stored_shows(app) == {show["id"]}
    run_sweep()
    assert not home.files()


def test_setting_it_says_that_it_does_not_reach_a_server_elsewhere(home):
    config_file.update(home.path, {"url": "http://127.0.0.1:1"})
    said = home.run("config", "set", "prune_older_than", "30d", "--yes")
    assert "no store yet" in said.stdout
    assert "If http://127.0.0.1:1 is another" in said.stderr
