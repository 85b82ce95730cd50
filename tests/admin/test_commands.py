"""`ls`, `stats`, `rm` and `/metrics`."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import expect, problem
from tests.support.pictures import png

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


@pytest.mark.both_back_ends
def test_rm_takes_ids_and_pasted_links(home):
    server = home.app()
    shows = [server.show(png(seed), png(9)) for seed in range(5)]
    kept = shows.pop()
    arguments = [
        shows[0]["id"],
        shows[1]["markdown"][1],
        f"<{shows[2]['url']}/>",
        f"https://a.example/dsh-plugin-image-tools/show/{shows[3]['id']}/0?size=thumb",
    ]
    assert "nothing was removed" in home.run("rm", *arguments, "a" * 22, status=1).stderr
    home.run("rm", "nonsense", status=2)
    report = home.json("rm", *arguments)
    assert (report["shows"], report["images"]) == (4, 4)
    assert [server.status_of(show, 1) for show in (*shows, kept)] == [404] * 4 + [200]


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
