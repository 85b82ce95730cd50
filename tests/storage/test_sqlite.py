"""SQLite's single write lock, and its write-ahead log."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from picledger.storage.admin import prune
from tests.support import bulk
from tests.support.pictures import png
from tests.support.processes import wait_until
from tests.support.sdks import Chat, User

LOG_LIMIT, LARGE_LOG_LIMIT = 4 * 2**20, 24 * 2**20


def test_reads_and_proxied_calls_go_on_while_another_process_holds_the_write_lock(home, model):
    server = home.serve()
    show, sdk = server.show(png()), Chat(server.upstream(model.url), streamed=True)
    old = [User("Look.", png(1))]
    old += [sdk.send(old), User("And?")]
    chats = [[User("Look.", png(seed))] for seed in range(2, 36)]
    with ThreadPoolExecutor(40) as pool:
        with home.store() as store, store.ledger.writing():
            write = pool.submit(server.show, png(99))
            replies = list(pool.map(sdk.send, chats))
            sdk.send([User("Only text.")])
            sdk.send(old)
            assert model.requests[-1].images == 0
            for url in (show["url"], show["images"][0]["url"] + "?size=thumb", "/healthz"):
                assert server.web.get(url).status_code == 200
            assert server.api.get("/metrics").status_code == 200
            assert not write.done()
        write.result()  # it had not timed out, so nothing above waited for the lock
    wait_until(lambda: home.json("stats")["occurrences"] == 35)
    sdk.send([*chats[0], replies[0], User("And?")])
    assert model.requests[-1].images == 0
    wait_until(lambda: home.json("once")["saved"]["images"] == 2)


def write_a_megabyte(tx, key=None):
    row = "coalesce(?, random()), hex(randomblob(500000)), 9e15, 'admin'"
    tx.exec_driver_sql(f"REPLACE INTO tickets VALUES ({row})", (key,))


@pytest.mark.parametrize("has_room", [True, False])
def test_only_a_disk_with_room_gets_a_large_log(home, store, monkeypatch, has_room):
    monkeypatch.setattr(store.ledger, "has_room_for", lambda size: has_room)
    sizes = []
    for _ in range(30):
        store.ledger.write_sync(write_a_megabyte, "the same row, so the ledger does not grow")
        sizes.append((home.path / "ledger.sqlite3-wal").stat().st_size)
    assert LOG_LIMIT < max(sizes) <= LARGE_LOG_LIMIT if has_room else max(sizes) <= LOG_LIMIT


def test_the_log_shrinks_once_a_long_read_ends(home, store):
    log = home.path / "ledger.sqlite3-wal"
    with store.ledger.reading() as snapshot:
        snapshot.exec_driver_sql("SELECT * FROM usage").all()
        for _ in range(12):
            store.ledger.write_sync(write_a_megabyte)
        assert log.stat().st_size > 2 * LOG_LIMIT
    store.ledger.write_sync(write_a_megabyte)
    assert log.stat().st_size <= LOG_LIMIT


def test_the_log_stays_small_while_a_prune_is_planned_beside_a_writer(home, monkeypatch):
    bulk.fill(home, 30)
    sizes = []
    with home.store() as store, home.store() as writer:

        def size_after_a_write(key, recorded):
            writer.ledger.write_sync(write_a_megabyte)
            sizes.append((home.path / "ledger.sqlite3-wal").stat().st_size)
            return recorded

        monkeypatch.setattr(store.files, "size_of", size_after_a_write)
        prune.plan(store, prune.Filters(session_id="bulk"))
    assert len(sizes) == 30
    assert max(sizes) <= LOG_LIMIT
