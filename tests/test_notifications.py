"""`picledger notify`, with the real Apprise and a webhook on loopback."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from picledger.storage import clock
from picledger.storage.tables import notifications
from tests.support.api import User, expect, problem, question
from tests.support.origin import origin
from tests.support.processes import wait_until

SECRET = "s3cr3t-topic"
TEXT = "<b>*Which*</b> one, @everyone? :smile: \\n {app_id} 黄昏"
HOUR_MS = 3_600_000


@pytest.fixture
def hook():
    """A webhook that keeps the bodies that it gets, and answers once `may_answer` is set."""
    hook = SimpleNamespace(bodies=[], status=200, may_answer=threading.Event())
    hook.may_answer.set()

    def respond(handler):
        hook.bodies.append(handler.read_body().decode())
        hook.may_answer.wait()
        handler.answer(hook.status)

    with origin(respond) as base:
        hook.address = base.removeprefix("http://")
        hook.url = f"json://{hook.address}/{SECRET}"
        hook.messages = lambda: [json.loads(body)["message"] for body in hook.bodies]
        yield hook
        hook.may_answer.set()


def ask(server, text="Which?"):
    return server.ask(question({"A": None, "B": None}) | {"question": text})


def test_a_question_is_sent_once_with_its_text_and_link(home, hook):
    server = home.serve()
    with home.start("notify", "-", "--after", "0", stdin=subprocess.PIPE) as process:
        said = "".join(process.communicate(f"\ufeff {hook.url}\r\n"))
    assert "whoever reads the target can answer" in said
    assert "only on the server's own machine" in said
    hook.may_answer.clear()
    first = ask(server, TEXT)
    wait_until(lambda: hook.bodies)
    assert hook.messages()[0].startswith(f"{TEXT}\n\n{first['url']}\nThis link works only on")

    server.answer(ask(server), "A")  # it is closed while the target stalls
    server.restart()
    hook.status = 500
    hook.may_answer.set()
    last = ask(server)
    wait_until(lambda: "did not accept a question" in server.log)
    assert [last["url"] in message for message in hook.messages()] == [False, True]

    failed = home.run("notify", "--test", status=1)
    assert "did not accept the test message" in failed.stderr
    wrong = home.run("notify", f"https://example.invalid/{SECRET}", status=2).stderr
    assert "jsons://" in wrong
    assert home.json("notify")[0]["afterSeconds"] == 0
    listed = [server.api.get(f"/api/{name}").text for name in ("notifications", "audit?lang=en")]
    assert "questions to go to json after 0 seconds" in listed[1]
    assert SECRET not in "".join([said, failed.stdout, failed.stderr, wrong, server.log, *listed])
    assert home.json("notify", "--off") == []


@pytest.mark.both_back_ends
def test_a_touch_puts_it_off_and_only_one_replica_claims_it(home, hook):
    app = home.app()
    pick, other = ask(app), ask(User(app))
    app.stop()
    for one in (pick, other):
        home.change("picks", one["id"], created_at=clock.now() - HOUR_MS)
    with home.store() as store:
        write, read = store.ledger.write_sync, store.ledger.read_sync
        write(
            notifications.put_target,
            notifications.NotificationTarget("admin", hook.url, 60_000, None),
        )
        assert read(notifications.owners_with_due_picks) == ["admin"]
        write(notifications.touch, pick["id"])
        assert read(notifications.owners_with_due_picks) == []
        assert write(notifications.claim_due_pick, "admin") is None
        home.change("picks", pick["id"], touched_at=clock.now() - HOUR_MS)
        with ThreadPoolExecutor() as pool:
            claims = [*pool.map(lambda _: write(notifications.claim_due_pick, "admin"), range(4))]
    assert [claim[1].id for claim in claims if claim] == [pick["id"]]


def test_a_question_that_was_refused_is_sent_again_after_a_pause(home, hook, monkeypatch):
    monkeypatch.setattr(notifications, "_SHORTEST_RETRY_MS", 1)
    app, hook.status = home.app(), 500
    expect(app.api.put("/api/notifications/admin", json={"url": hook.url, "afterSeconds": 0}), 200)
    pick = ask(app)
    wait_until(lambda: app.touched_at(pick))
    hook.status = 200
    wait_until(lambda: len(hook.bodies) == 2)
    assert expect(app.api.post("/api/notifications/admin/test")) == {"accepted": True}
    assert [pick["url"] in message for message in hook.messages()] == [True, True, False]


def test_only_admins_set_a_target_and_each_user_gets_their_own_questions(home, hook):
    app = home.app(public_url="https://pictures.example")
    user = User(app, "ada")
    target = {"url": f"mmost://{hook.address}/{SECRET}", "afterSeconds": 0}
    problem(user.api.put("/api/notifications/ada", json=target), 403, "forbidden")
    problem(user.api.get("/api/notifications"), 403, "forbidden")
    problem(app.api.put("/api/notifications/nobody", json=target), 404, "not_found")
    problem(app.api.put("/api/notifications/ada", json={}), 400, "invalid_request")
    problem(user.api.post(f"/api/picks/{ask(app)['id']}/touch"), 404, "not_found")
    assert expect(app.api.put("/api/notifications/Ada", json=target), 200)["localLinks"] is False

    pick = ask(user, "@channel " + "long " * 790)
    (body,) = wait_until(lambda: hook.bodies)
    text = json.loads(body)["text"]
    assert "@\N{ZERO WIDTH SPACE}channel" in text
    assert text.endswith(f"…\n\nhttps://pictures.example/ask/{pick['id']}")
    assert expect(app.api.post("/api/notifications/ada/test")) == {"accepted": True}
    assert len(hook.bodies) == 2


def test_changing_the_delay_on_the_server_keeps_links_that_work_elsewhere(home, hook):
    app, path = home.app(), "/api/notifications/admin"
    expect(app.api.put(path, json={"url": hook.url}, headers={"Host": "desk.example"}), 200)
    changed = expect(app.api.put(path, json={"afterSeconds": 5}), 200)
    assert changed["linkBase"] == "http://desk.example"
