"""`ls`, `stats`, `rm` and `/metrics`."""

import itertools
import re
import shutil
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from picledger.storage.admin import purge, reports
from picledger.storage.errors import StoreUnavailable
from picledger.storage.tables import derivations, references
from tests.support.api import User, expect, problem, question
from tests.support.pictures import data_uri, png

HOSTILE = "[red]x[/red] \x1b]0;title\x07 :smile:"


@pytest.mark.both_back_ends
def test_stats_and_ls_report_what_is_stored(home):
    server = home.app(upload_grace=0)
    server.show(png(1), png(1), png(2), sessionId="big")
    newest = server.show(png(1), sessionId=HOSTILE)
    server.upload(png(3))
    one, two, three = (len(png(seed)) for seed in (1, 2, 3))
    stats = home.json("stats")
    assert (stats["shows"], stats["images"], stats["bytes"]) == (2, 3, one + two + three)
    assert (stats["savedBytes"], stats["prunable"]["bytes"]) == (2 * one, three)
    assert stats["sessions"][0] == {"name": "big", "images": 2, "bytes": one + two}
    assert [share["images"] for share in stats["ages"]] == [3, 0, 0, 0, 0, 0]
    assert [show["images"] for show in home.json("ls")["shows"]] == [1, 3]
    assert [show["id"] for show in home.json("ls", "--session", HOSTILE)["shows"]] == [newest["id"]]
    for command in ("ls", "stats"):
        report = home.run(command).stdout
        assert str(home.path) in report
        assert r"[red]x[/red] \x1b]0;title\x07 :smile:" in report


def marked(server, image, x=1, by=None):
    """Ask about an image and answer with a mark. Returns the answered pick."""
    option = {"label": "A", "image": image}
    pick = (by or server).ask({"id": "q", "question": "Well?", "options": [option]})
    marks = [{"x": x, "y": 1, "width": 4, "height": 4}]
    body = {"answers": [], "feedback": [{"question": "q", "label": "A", "marks": marks}]}
    expect(server.web.post(f"/ask/{pick['id']}/answer", json=body))
    return server.pick(pick)


def copy_in(pick):
    return pick["feedback"][0]["marked"]


@pytest.mark.both_back_ends
def test_rm_removes_what_each_link_names(home):
    server = home.app()
    shows = [server.show(png(seed), png(9)) for seed in range(6)]
    pick = server.ask(question({"A": png(7), "B": png(8)}))
    options = [image["url"] for image in pick["questions"][0]["images"]]
    home.run("pin", shows[1]["id"])
    arguments = [
        shows[0]["id"],
        shows[0]["images"][1]["url"],
        shows[1]["markdown"][1],
        shows[1]["images"][1]["url"],
        f"<{shows[2]['url']}/>",
        f"https://a.example/dsh-plugin-image-tools/show/{shows[3]['id']}/0?size=thumb",
        *shows[4]["markdown"],
        options[0],
    ]
    for unknown in ("a" * 22, f"{shows[5]['url']}/2"):
        assert "nothing was removed" in home.run("rm", *arguments, unknown, status=1).stderr
    home.run("rm", "nonsense", status=2)
    report = home.json("rm", *arguments)
    assert (report["shows"], report["links"], report["images"], report["picks"]) == (3, 5, 5, 0)
    assert [[server.status_of(show, at) == 200 for at in (0, 1)] for show in shows] == [
        [False, False],
        [True, False],
        [False, False],
        [False, True],
        [False, False],
        [True, True],
    ]
    assert [server.web.get(url).status_code for url in options] == [404, 200]
    whole = {"targets": [shows[5]["images"][0]["url"]], "scope": "whole"}
    assert expect(server.api.post("/api/remove", json=whole))["shows"] == 1
    home.run("verify")


@pytest.mark.both_back_ends
def test_rm_everywhere_takes_copies_of_copies_even_past_a_deleted_one(home):
    server = home.app(upload_grace=0)
    (image,) = server.show(png(1))["images"]
    first = copy_in(marked(server, {"id": image["id"]}))
    second = copy_in(marked(server, {"id": first["id"]}, x=6))
    third = copy_in(marked(server, {"id": second["id"]}, x=11))
    unrelated = copy_in(marked(server, {"data": data_uri(png(2))}))
    holding_first = [
        one["url"]
        for one in expect(server.api.get("/api/images"))["items"]
        if one["id"] == first["id"]
    ]
    assert home.json("rm", *holding_first)["images"] == 1
    home.run("prune")
    assert home.json("rm", "--everywhere", image["url"])["images"] == 3
    statuses = [server.web.get(one["url"]).status_code for one in (second, third, unrelated)]
    assert statuses == [404, 404, 200]
    for _ in range(3):
        home.run("prune")
    with home.store() as store:
        assert store.ledger.read_sync(derivations.copies_of, image["id"]) == []


def test_rm_everywhere_is_finished_by_the_same_request_wherever_it_was_cut_off(home, monkeypatch):
    server = home.app()
    ledger = server.runtime.store.ledger
    write_batch = ledger.write_batch

    def write_or_fail(*args):
        if next(batches) == cut_at:
            raise StoreUnavailable("cut off")
        return write_batch(*args)

    for cut_at in itertools.count():
        (image,) = server.show(png(1))["images"]
        marked(server, {"id": image["id"]})
        server.ask(question({"A": png(1), "B": None}))
        request, batches = {"targets": [image["url"]], "scope": "everywhere"}, itertools.count()
        with monkeypatch.context() as failing:
            failing.setattr(ledger, "write_batch", write_or_fail)
            if server.api.post("/api/remove", json=request).is_success:
                break
        server.api.post("/api/remove", json=request)
        assert home.files() == [], cut_at
    assert (cut_at > 3, home.files()) == (True, [])


def test_rm_everywhere_also_takes_a_show_that_is_made_meanwhile(home):
    server = home.app()
    (image,) = server.show(png())["images"]
    late = []

    def show_again(batches, description):
        late.extend([] if late else [server.show(png())])
        return batches

    store = server.runtime.store
    purge.remove_image(store, image["id"], None, references.ALL, show_again, with_copies=True)
    assert (server.status_of(*late), home.files()) == (404, [])


def test_a_user_removes_only_their_own_copies(home):
    server = home.app()
    user, source = User(server), {"data": data_uri(png(1))}
    own, others = marked(server, source, by=user), marked(server, source, x=6)
    request = {"targets": [own["feedback"][0]["id"]], "scope": "everywhere"}
    assert expect(user.api.post("/api/remove", json=request))["images"] == 2
    assert [server.web.get(copy_in(one)["url"]).status_code for one in (own, others)] == [404, 200]
    problem(user.api.post("/api/remove", json=request), 404, "not_found")


def test_rm_of_a_pick_lists_the_shows_that_live_on(home):
    server = home.app()
    pick = marked(server, {"data": data_uri(png(1))})
    gallery = copy_in(pick)["url"].removesuffix("/0")
    assert re.search(f"{gallery} .* Marks on A", home.run("rm", pick["url"]).stdout)
    assert server.web.get(gallery).status_code == 200


def test_the_marked_copies_of_a_released_store_are_known(home):
    shutil.copytree(Path(__file__).parents[1] / "released/0007/home", home.path)
    server = home.app()
    picks = expect(server.api.get("/api/picks"))["items"]
    feedback = next(pick["feedback"][0] for pick in picks if pick.get("feedback"))
    assert server.web.get(feedback["marked"]["url"]).status_code == 200
    home.run("rm", "--everywhere", feedback["id"])
    assert server.web.get(feedback["marked"]["url"]).status_code == 404


@pytest.mark.parametrize(
    ("path", "body"),
    [("/api/prune", {"sessionId": "a"}), ("/api/remove", {"scope": "everywhere"})],
)
def test_shows_with_long_texts_are_removed_one_in_a_transaction(home, monkeypatch, path, body):
    server = home.app()
    images = [{"image": {"data": data_uri(png())}, "caption": "图" * 4000}] * 8
    for _ in range(3):
        show = expect(server.api.post("/api/shows", json={"images": images, "sessionId": "a"}), 201)
    ledger, remaining = server.runtime.store.ledger, []
    write_batch = ledger.write_batch

    def write_and_count(*args):
        result = write_batch(*args)
        remaining.append(ledger.read_sync(reports.totals).shows)
        return result

    monkeypatch.setattr(ledger, "write_batch", write_and_count)
    targets = {"targets": [show["images"][0]["id"]]} if "scope" in body else {}
    expect(server.api.post(path, json=body | targets))
    assert remaining[:3] == [2, 1, 0]


@pytest.mark.parametrize("command", ["backup", "restore", "stats --home", f"get {'a' * 64} -o"])
def test_a_url_is_not_taken_for_a_folder(app, command):
    for url in ("s3://bucket/x", "me@host:backups"):
        refusal = app.home.execute([*command.split(), url], app.home.env())
        assert refusal[0]
        assert f'"{url}" is a URL' in refusal[2]
    assert not list(app.home.work.iterdir())


@pytest.mark.both_back_ends
def test_rm_everywhere_takes_one_image_out_of_all(home):
    server = home.app()
    alone, among = server.show(png(1)), server.show(png(1), png(2))
    server.upload(png(1))
    server.web.get(alone["images"][0]["url"] + "?size=thumb").raise_for_status()
    home.run("pin", alone["id"])
    assert "several images" in home.run("rm", "--everywhere", among["url"], status=2).stderr
    assert "backups" in home.run("rm", "--everywhere", among["images"][0]["url"]).stdout
    assert [server.status_of(*link) for link in [(alone, 0), (among, 0), (among, 1)]] == [
        404,
        404,
        200,
    ]
    assert expect(server.api.get(f"/api/shows/{among['id']}"))["images"] == among["images"][1:]
    assert len(home.files()) == 1
    home.run("rm", "--everywhere", among["images"][1]["id"])
    assert (home.files(), home.json("ls")["shows"]) == ([], [])


@pytest.mark.both_back_ends
def test_metrics(home):
    server = home.app()
    server.status_of(server.show(png()))
    problem(server.web.get("/metrics"), 401, "unauthorized")
    families = text_string_to_metric_families(server.api.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["picledger_stored_bytes",] == len(png())
    assert values["picledger_stored_shows",] == values["picledger_store_up",] == 1
    assert values["picledger_request_seconds_count", "show", "200"] == 1
