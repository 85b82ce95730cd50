"""Several servers on one PostgreSQL and one bucket."""

import asyncio
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

from picledger.storage.tables import upstreams
from tests.support.api import expect, problem, question
from tests.support.link import Link
from tests.support.load import pruning, repeating
from tests.support.nginx import documented_proxy
from tests.support.pictures import data_uri, png
from tests.support.processes import run, wait_until
from tests.support.sdks import Chat, User
from tests.support.service import Home

REPLY = {"id": "r", "role": "assistant", "content": "Seen."}


@pytest.fixture
def back_end():
    return "postgres+s3"


@pytest.fixture
def replicas(tmp_path, new_store):
    """Two, started at the same moment on an empty store."""
    place = new_store()
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        homes = [
            stack.enter_context(closing(Home(tmp_path / name, token="t", upload_grace=0, **place)))
            for name in "ab"
        ]
        yield list(pool.map(Home.serve, homes))


def projection(session, *later):
    image = {"type": "image", "attachment": {"attachmentId": "a"}}
    messages = [{"id": "u", "role": "user", "content": [image]}, *later]
    return {"sessionId": session, "provider": "p", "model": "m", "messages": messages}


def hides(server, session):
    return bool(
        expect(server.api.post("/api/once/project", json=projection(session, REPLY)))["offloaded"]
    )


def test_each_replica_honours_what_the_other_did(replicas, model):
    one, other = replicas
    large = png(1, (1300, 1300))
    show = one.show(large, sessionId="a\0b")
    assert other.web.get(f"/show/{show['id']}/0").content == large
    assert (
        other.web.get(f"/show/{show['id']}/0", headers={"Range": "bytes=-9"}).content == large[-9:]
    )
    one.api.delete("/api/sessions/a%00b").raise_for_status()
    assert other.status_of(show) == 404

    pick = one.ask(question(dict.fromkeys("ABCDEFGH", png())))
    with ThreadPoolExecutor(9) as pool:
        waiting = pool.submit(one.pick, pick, wait=60)
        time.sleep(0.3)
        statuses = pool.map(lambda label: other.answer(pick, label).status_code, "ABCDEFGH")
        assert sorted(statuses) == [200] + [409] * 7
        assert waiting.result(30)["status"] == "answered"

    ticket = expect(one.api.post("/api/once/project", json=projection("s")))["ticket"]
    assert other.api.post("/api/once/commit", json={"ticket": ticket}).status_code == 204
    assert hides(one, "s")
    other.api.put("/api/once/config", json={"providers": {"p": {"enabled": False}}})
    assert not hides(one, "s")

    sdk, history = Chat(one.upstream(model.url), streamed=True), [User("Look.", png())]
    history += [sdk.send(history), User("And?")]
    sdk.but(base_url=sdk.base_url.replace(one.url, other.url)).send(history)
    assert [request.images for request in model.requests] == [1, 0]


def test_no_get_that_starts_after_a_deletion_is_served(replicas):
    one, other = replicas
    shows = [one.show(png()) for _ in range(20)]
    target, deleted, served = shows[0], set(), []

    def get():
        show = target
        was_deleted = show["id"] in deleted
        status = other.status_of(show)
        assert status in ((404,) if was_deleted else (200, 404))
        served.append(status)

    with repeating(*[get] * 6):
        for target in shows:
            assert other.status_of(target) == 200
            one.api.delete(f"/api/shows/{target['id']}").raise_for_status()
            deleted.add(target["id"])
            assert other.status_of(target) == 404
    assert {200, 404} == set(served)


def test_a_lookup_does_not_share_a_query_that_began_before_it(store, monkeypatch):
    store.ledger.write_sync(upstreams.put, "a", "http://x", "auto")
    has_read, may_return, fetch = threading.Event(), threading.Event(), store.ledger._fetch_many

    def stall_the_first(*args):
        rows = fetch(*args)
        if not has_read.is_set():
            has_read.set()
            may_return.wait(30)
        return rows

    async def scene():
        early = asyncio.create_task(upstreams.find(store.ledger, "a"))
        await asyncio.to_thread(has_read.wait, 30)
        await store.ledger.write(upstreams.remove, "a")
        assert await upstreams.find(store.ledger, "a") is None
        assert not early.done()  # so one stalled query does not hold up later lookups
        may_return.set()
        assert await early

    monkeypatch.setattr(store.ledger, "_fetch_many", stall_the_first)
    run(scene())


def test_nothing_acknowledged_is_lost_when_a_replica_is_killed(replicas, tmp_path):
    victim, survivor = replicas
    numbers, shown, answered, committed = itertools.count(), [], [], []

    def post(path, body):
        """A request that is cut off is not acknowledged; any other failure fails the test."""
        response = client.post(path, json=body)
        if response.status_code == 502:
            raise httpx.RemoteProtocolError("cut off before the reply began")
        return response.raise_for_status().content and response.json()

    def show():
        with suppress(httpx.RemoteProtocolError):
            data = png(next(numbers) % 40)
            shown.append(
                (post("/api/shows", {"images": [{"image": {"data": data_uri(data)}}]}), data)
            )

    def answer():
        with suppress(httpx.RemoteProtocolError):
            data = png(next(numbers))
            pick = post("/api/picks", {"questions": [question({"A": data, "B": png(-1)})]})
            answered.append(
                (
                    post(
                        f"/ask/{pick['id']}/answer", {"answers": [{"id": "q", "selected": ["A"]}]}
                    ),
                    data,
                )
            )

    def commit():
        with suppress(httpx.RemoteProtocolError):
            session = str(next(numbers))
            post(
                "/api/once/commit",
                {"ticket": post("/api/once/project", projection(session))["ticket"]},
            )
            committed.append(session)

    def progress():
        goal = [len(done) + 15 for done in (shown, answered, committed)]
        wait_until(
            lambda: all(
                len(d) >= n for d, n in zip((shown, answered, committed), goal, strict=True)
            ),
            90,
        )

    with (
        documented_proxy(tmp_path, *replicas) as base,
        httpx.Client(base_url=base, headers=victim.auth, timeout=60) as client,
        pruning(survivor.home, processes=1),
        repeating(show, show, answer, answer, commit),
    ):
        progress()
        victim.kill()
        progress()
        survivor.home.run("verify")
    assert "POST /api/shows 201" in victim.log
    for made, data in shown:
        assert survivor.web.get(f"/show/{made['id']}/0").content == data
    for pick, data in answered:
        assert survivor.web.get(survivor.pick(pick)["chosen"][0]["url"]).content == data
    assert all(hides(survivor, session) for session in committed)


@pytest.mark.parametrize(("part", "word"), [("database", "ledger"), ("bucket", "bucket")])
def test_an_outage_is_a_503_that_passes_by_itself(home, cluster, part, word):
    server = home.serve(upload_grace=0, sweep_interval="0.2s")
    show = server.show(png(1))
    getattr(cluster, part).stop()
    try:
        assert word in problem(server.api.get("/healthz"), 503, "store_unavailable")
        problem(server.try_show(png(2)), 503, "store_unavailable")
        assert server.status_of(show) == 503
        assert word in home.run("prune", "--untracked", "--yes", status=1).stderr
        wait_until(lambda: "sweep will be tried again" in server.log)
    finally:
        getattr(cluster, part).start()
    wait_until(lambda: server.web.get("/healthz").status_code == 200)
    assert server.status_of(show) == server.status_of(server.show(png(2))) == 200
    assert home.json("verify")["images"] == 2
    assert "hush" not in server.log


def test_a_frozen_database_is_a_503_too(home, cluster):
    with Link(cluster.database.port) as link:
        url = home.settings["database_url"].replace(f":{cluster.database.port}/", f":{link.port}/")
        server = home.serve(database_url=url)
        show = server.show(png())
        with link.frozen(), ThreadPoolExecutor() as pool:
            health = pool.submit(server.api.get, "/healthz")
            assert server.status_of(show) == 503
            assert "the ledger" in problem(health.result(), 503, "store_unavailable")
        wait_until(lambda: server.status_of(show) == 200)


def test_a_store_moves_up_with_every_link(home, tmp_path):
    with closing(Home(tmp_path / "small")) as small:
        before = small.serve()
        show, pick = before.show(png(1), png(2)), before.ask(question({"A": png(3)}))
        ticket = expect(before.api.post("/api/once/project", json=projection("s")))["ticket"]
        small.run("backup", tmp_path / "copy")
    home.run("restore", tmp_path / "copy")
    after = home.serve()
    assert [after.web.get(f"/show/{show['id']}/{at}").content for at in (0, 1)] == [png(1), png(2)]
    assert after.web.get(expect(after.answer(pick, "A"))["chosen"][0]["url"]).content == png(3)
    assert after.api.post("/api/once/commit", json={"ticket": ticket}).status_code == 204
    assert after.token == before.token


def test_a_configured_token_that_differs_from_another_replicas_is_logged(tmp_path, new_store):
    place = new_store()
    with closing(Home(tmp_path / "a", **place)) as a, closing(Home(tmp_path / "b", **place)) as b:
        assert "another token" not in a.serve().log
        assert "another token" in b.serve(token="different").log


def test_a_ledger_and_a_bucket_that_are_no_pair_are_refused(home, new_store):
    home.serve().stop()
    fresh = new_store()
    for change, cause in [
        ({"database_url": fresh["database_url"]}, "already has data"),
        ({"images_url": fresh["images_url"]}, "missing or empty"),
        ({"images_url": "s3://absent"}, "NoSuchBucket"),
    ]:
        (line,) = home.run("serve", status=1, **change).stderr.splitlines()
        assert cause in line
        assert "hush" not in line
