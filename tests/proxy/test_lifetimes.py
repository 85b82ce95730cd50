"""How long the proxy keeps images, and that its receipts and edits last beyond them."""

import re
import shutil
import time
from datetime import timedelta

import pytest
from sqlalchemy import update

from picledger.storage import schema
from tests.proxy.test_chains import SocketTalk
from tests.support.api import expect
from tests.support.pictures import encoded, noise, png
from tests.support.provider import Provider
from tests.support.sdks import ToolResult, User
from tests.support.talk import CALL, LAST, NEXT, PICTURE, Talk
from tests.support.threads import scripted_claude, switch_threads_on

BOUND = "claude-opus-5-6"
DEADLINES = {
    schema.images: ["grace_until"],
    schema.holdings: ["kept_until"],
    schema.occurrences: ["image_until", "expires_at", "used_at"],
    schema.edits: ["image_until", "expires_at", "used_at"],
}


@pytest.fixture
def talk(home, model):
    return Talk(home.serve(), model, "messages")


def wait(talk, **span):
    """Bring every stored deadline closer, and sweep. Return how many images are left."""
    milliseconds, api = timedelta(**span) // timedelta(milliseconds=1), talk.server.api
    talk.server.once_report()
    with talk.server.home.store() as store, store.ledger.writing() as tx:
        for table, names in DEADLINES.items():
            tx.execute(update(table).values({n: table.c[n] - milliseconds for n in names}))
    preview = expect(api.post("/api/prune", json={"dryRun": True}))
    pruned = expect(api.post("/api/prune", json={"asOf": preview["asOf"]}))
    assert (pruned["images"], pruned["bytes"]) == (preview["images"], preview["bytes"])
    stats = expect(api.get("/api/stats"))
    assert expect(api.get("/api/me"))["bytes"] == stats["bytes"]
    assert len(expect(api.get("/api/images"))["items"]) == stats["images"]
    return stats["images"]


def can_be_read(talk):
    """Return, for each note of the last request that offers an image, whether it is there."""
    ids = re.findall(r'"id": "([0-9a-f]{64})"', " ".join(talk.sent.notes))
    return [talk.server.api.get(f"/api/images/{one}?for=model").is_success for one in ids]


@pytest.mark.both_back_ends
def test_an_image_lasts_an_hour_or_once_replaced_a_week_and_is_stored_again(talk):
    history = [*talk.opening(), NEXT]
    assert (wait(talk, minutes=59), wait(talk, minutes=2)) == (1, 0)
    assert (talk.images(history), can_be_read(talk)) == (0, [True])
    first = talk.sent.raw
    assert wait(talk, days=6) == 1
    talk.say(history)
    assert (wait(talk, days=6), wait(talk, days=2), wait(talk, days=80)) == (1, 0, 0)
    talk.say(history)
    assert (talk.sent.raw, can_be_read(talk)) == (first, [True])
    assert (wait(talk, days=91), talk.images(history)) == (0, 1)


def test_an_image_that_is_still_being_sent_is_kept_meanwhile(talk):
    call = talk.say([PICTURE], CALL)
    assert wait(talk, minutes=40) == 1
    assert talk.images([PICTURE, call, ToolResult(call, PICTURE.image)]) == 2
    assert (wait(talk, minutes=40), wait(talk, minutes=21)) == (1, 0)


def test_an_overdue_image_is_rescued_from_the_sweep_and_counted_without_being_sent(talk):
    history = [*talk.opening(), NEXT]
    talk.server.home.change("occurrences", None, image_until=1)
    body = {"model": talk.sdk.model, "messages": talk.sdk.wire(history), "system": "mcp__picledger"}
    talk.server.web.post(f"{talk.sdk.base_url}/v1/messages/count_tokens", json=body)
    assert (talk.sent.images, talk.images(history), wait(talk, days=1)) == (0, 0, 1)


@pytest.mark.both_back_ends
def test_a_withheld_image_lasts_a_week_and_its_note_outlives_it(talk):
    talk.set_rule(maxImages=1)
    opening = [PICTURE, User("Too.", png(2))]
    history = [*opening, talk.say(opening, model=BOUND), NEXT]
    notes = talk.sent.notes
    assert (wait(talk, days=6), can_be_read(talk), wait(talk, days=2)) == (1, [True], 0)
    talk.say(history, model=BOUND)
    assert (talk.sent.notes, wait(talk, days=6), can_be_read(talk)) == (notes, 1, [True])


@pytest.mark.parametrize(("name", "kept"), [(BOUND, 1), ("vision-1", 0)])
def test_a_rendition_is_repeated_and_lasts_with_its_edit_if_reasoning_is_bound(talk, name, kept):
    talk.set_rule(maxImageSide=40)
    large = User("Look.", encoded(noise(1, (80, 60))))
    talk.say([large], model=name)
    first = talk.sent.pictures
    assert (wait(talk, days=6), wait(talk, days=2)) == (1, kept)
    talk.say([large], model=name)
    assert (talk.sent.pictures, wait(talk, days=6)) == (first, 1)


def test_a_rendition_goes_with_its_image_though_no_occurrence_joins_them(talk):
    talk.set_rule(maxImageSide=40)
    large, home = encoded(noise(1, (80, 60))), talk.server.home
    talk.say([User("Look.", large)], model=BOUND)
    home.change("occurrences", None, image_id=None)  # as after the proxy's hour
    assert home.json("stats")["images"] == 2
    home.run("rm", "--everywhere", talk.server.show(large)["images"][0]["url"], "--yes")
    assert home.json("stats")["images"] == 0


def test_a_socket_stores_an_image_again_and_keeps_it_while_the_provider_holds_its_note(home, model):
    talk = SocketTalk(home.serve(proxy_image_ttl="20s", upload_grace=0), model)
    with talk.chat:
        history = talk.loop([png(1), png(2)])
        assert wait(talk) == 0
        talk.chat.reconnect()
        history += [LAST, talk.say([*history, LAST])]
        assert (talk.sent.images, can_be_read(talk)) == (0, [True, True])
        for _ in range(2):
            time.sleep(0.25)  # a deadline is moved once a hundredth of its time has passed
            assert wait(talk, seconds=11) == 2
            history += [NEXT, talk.say([*history, NEXT])]
        assert (talk.sent.notes, wait(talk, seconds=21)) == ([], 0)


@pytest.mark.both_back_ends
def test_a_stored_conversation_keeps_the_images_of_its_notes_across_a_restart(home, model):
    talk = Talk(home.serve(), model, "responses")
    history, address = [*talk.opening(), NEXT], f"{talk.sdk.base_url}/v1/responses"
    body = {"model": talk.sdk.model, "tools": talk.sdk.tools, "input": talk.sdk.wire(history)}
    answer = expect(talk.server.web.post(address, json=body))
    assert can_be_read(talk) == [True]
    talk.server.stop()
    talk.server.start()
    for idle_days in (6, 80, 80):
        assert wait(talk, days=idle_days) == 1
        body |= {"input": talk.sdk.wire([LAST]), "previous_response_id": answer["id"]}
        answer = expect(talk.server.web.post(address, json=body))
    assert (wait(talk, days=89), wait(talk, days=2)) == (1, 0)


@pytest.mark.parametrize("has_continued", [False, True])
def test_notes_images_wait_longer_only_for_a_client_that_continues(home, model, has_continued):
    talk = Talk(home.serve(), model, "responses")
    address, body = f"{talk.sdk.base_url}/v1/responses", {"model": talk.sdk.model}
    if has_continued:
        earlier = {"input": talk.sdk.wire([LAST]), "previous_response_id": "resp_1"}
        expect(talk.server.web.post(address, json=body | earlier))
    whole = {"tools": talk.sdk.tools, "input": talk.sdk.wire([*talk.opening(), NEXT])}
    expect(talk.server.web.post(address, json=body | whole))
    assert (wait(talk, days=29), can_be_read(talk)) == (has_continued, [has_continued])


def test_a_stored_chain_on_a_socket_keeps_the_images_of_its_notes_across_a_restart(home, model):
    talk = SocketTalk(home.serve(), model)
    with talk.chat:
        history = [*talk.loop([png(1)]), LAST]
        talk.chat.reconnect()
        talk.say(history, store=True)
        assert can_be_read(talk) == [True]
        talk.chat.close()
        talk.server.stop()
        talk.server.start()
        for idle_days in (6, 80, 80):
            assert wait(talk, days=idle_days) == 1
            previous = talk.chat.events[-1].response.id
            talk.chat.reconnect()
            talk.say([NEXT], store=True, previous_response_id=previous)
    assert (wait(talk, days=89), wait(talk, days=2)) == (1, 0)


def test_an_image_whose_note_a_compaction_hands_back_lasts_with_its_receipt(home, model):
    talk = Talk(home.serve(), model, "responses")
    history = talk.sdk.wire([*talk.opening(), NEXT])
    body = {"model": talk.sdk.model, "tools": talk.sdk.tools, "input": history}
    talk.server.web.post(f"{talk.sdk.base_url}/v1/responses/compact", json=body)
    assert (wait(talk, days=80), can_be_read(talk)) == (1, [True])


def test_a_backup_keeps_the_receipts_of_images_that_have_expired(talk, tmp_path):
    history, home = [*talk.opening(), NEXT], talk.server.home
    assert wait(talk, hours=2) == 0
    home.run("backup", tmp_path / "backup")
    talk.server.stop()
    token = (home.path / "token").read_text()
    shutil.rmtree(home.path)
    home.run("restore", tmp_path / "backup")
    talk.server.start(PICLEDGER_TOKEN=token.strip())
    assert (talk.images(history), can_be_read(talk)) == (0, [True])


def test_in_a_thread_no_image_is_replaced_so_each_lasts_an_hour(home):
    with scripted_claude() as claude:
        talk = Talk(home.serve(), claude, "messages")
        switch_threads_on(talk.server, claude)
        history = [*talk.loop([png(1)], model=BOUND), NEXT]
        assert (wait(talk, minutes=59), wait(talk, minutes=2)) == (1, 0)
        assert (talk.images(history, model=BOUND), talk.sent.kind) == (0, "continue")
        assert wait(talk) == 1


def test_a_show_keeps_an_image_that_its_conversation_lets_go(talk):
    talk.opening()
    show = talk.server.show(PICTURE.image)
    talk.server.home.change("occurrences", None, image_until=1)
    planned = expect(talk.server.api.post("/api/prune", json={"maxSize": 1, "dryRun": True}))
    assert (planned["occurrences"], planned["shows"], planned["images"]) == (0, 1, 1)
    assert (talk.server.home.json("prune")["images"], talk.server.status_of(show)) == (0, 200)


def test_a_new_credential_keeps_receipts_and_edits_but_not_learned_limits(server, model):
    talk, model.provider = Talk(server, model, "messages"), Provider(max_images=1)
    opening = [PICTURE, User("Too.", png(2))]
    history = [*opening, talk.say(opening), LAST]
    assert (talk.statuses(history, key="refreshed"), talk.sent.images) == ([200], 0)
    assert (len(talk.sent.placeholders), len(talk.sent.notes)) == (1, 2)
    for seed, key, statuses in ((3, talk.sdk.key, [200]), (4, "refreshed", [400, 200])):
        first = User("Another chat.", png(seed))
        history = [first, talk.say([first]), PICTURE]
        assert talk.statuses(history, tool=None, key=key) == statuses
