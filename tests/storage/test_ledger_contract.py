"""What every ledger must do."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from picledger import migrations
from picledger.storage.errors import NotStarted, StoreUnavailable
from picledger.storage.ledger import base, lock
from picledger.storage.tables import upstreams, usage
from tests.support.processes import run

pytestmark = pytest.mark.both_back_ends


@pytest.fixture
def ledger(store):
    return store.ledger


def test_a_write_is_all_or_nothing(ledger):
    def fail(tx):
        usage.add(tx, 5)
        raise KeyError

    assert run(ledger.write(usage.add, 2)) == 2
    with pytest.raises(KeyError):
        run(ledger.write(fail))
    assert run(ledger.read(usage.stored_bytes)) == 2


def test_a_read_keeps_its_snapshot_and_a_scan_does_not(ledger):
    with ledger.reading() as snapshot, ledger.scanning() as scan:
        assert usage.stored_bytes(snapshot) == usage.stored_bytes(scan) == 0
        ledger.write_sync(usage.add, 7)
        assert (usage.stored_bytes(snapshot), usage.stored_bytes(scan)) == (0, 7)


def test_fetch_one_sees_each_commit_and_keeps_any_text(ledger):
    async def scene():
        before = await upstreams.find(ledger, "深海")
        added = await ledger.write(upstreams.put, "深海", "http://🐳", "auto")
        assert (before, await upstreams.find(ledger, "深海")) == (None, added)
        assert added.url == "http://🐳"

    run(scene())


def test_concurrent_lookups_get_their_own_rows_whatever_the_others_do(ledger):
    added = [ledger.write_sync(upstreams.put, name, "http://x", "auto") for name in ("a", '{"b,')]

    async def scene():
        names = ["a", "a", "absent", "nul\0", '{"b,', "a"]
        cancelled, *others = (asyncio.create_task(upstreams.find(ledger, name)) for name in names)
        await asyncio.sleep(0)
        cancelled.cancel()
        return await asyncio.gather(*others)

    assert run(scene()) == run(scene()) == [added[0], None, None, added[1], added[0]]


def test_a_lookup_sees_a_commit_that_began_before_its_row_was_cached(ledger, home):
    ledger.write_sync(upstreams.put, "a", "http://x", "auto")
    with home.store() as other, other.ledger.writing() as tx:
        upstreams.remove(tx, "a")
        assert run(upstreams.find(ledger, "a"))
    assert run(upstreams.find(ledger, "a")) is None


def test_reads_go_on_while_any_number_of_writes_wait(ledger, home):
    async def scene():
        with home.store() as other, other.ledger.writing() as blocking:
            usage.add(blocking, 100)
            writes = asyncio.gather(*(ledger.write(usage.add, 1) for _ in range(50)))
            assert (
                await asyncio.gather(*(ledger.read(usage.stored_bytes) for _ in range(50)))
                == [0] * 50
            )
            assert await upstreams.find(ledger, "absent") is None
            assert not writes.done()
        assert sorted(await writes) == list(range(101, 151))

    run(scene())


def test_a_lock_excludes_other_writers_from_an_image(ledger, home):
    def read_and_add(tx):
        lock(tx, ["abc"])
        before = usage.stored_bytes(tx)
        return usage.add(tx, 1) - before

    async def scene():
        with home.store() as other:
            return await asyncio.gather(
                *(one.write(read_and_add) for one in (ledger, other.ledger) * 20)
            )

    assert run(scene()) == [1] * 40


def test_work_that_waited_too_long_is_refused_and_not_done(ledger, monkeypatch):
    monkeypatch.setattr(base, "TIMEOUT_SECONDS", -1)
    with pytest.raises(NotStarted):
        run(ledger.write(usage.add, 1))
    assert ledger.read_sync(usage.stored_bytes) == 0


def test_a_database_error_is_a_store_error(ledger):
    with pytest.raises(StoreUnavailable, match="absent"):
        run(ledger.read(lambda tx: tx.exec_driver_sql("SELECT * FROM absent")))


def test_work_runs_on_the_ledgers_own_threads_which_end_with_it(home, ledger):
    with home.store() as other:
        threads = [
            run(call(lambda _: threading.current_thread()))
            for call in (other.ledger.read, other.ledger.write)
        ]
    assert [thread.name.partition("_")[0] for thread in threads] == [
        "ledger-reader",
        "ledger-writer",
    ]
    assert not any(thread.is_alive() for thread in threads)


def test_a_copy_is_a_private_sqlite_ledger_with_every_committed_row(ledger, tmp_path):
    ledger.write_sync(usage.add, 3)
    (path := tmp_path / "copy").write_text("an older copy")
    with ledger.writing() as tx:
        usage.add(tx, 100)
        ledger.copy_to(path)
    with closing(sqlite3.connect(path)) as copy:
        rows = copy.execute("SELECT version_num, bytes FROM alembic_version, usage").fetchall()
    assert (rows, path.stat().st_mode & 0o077) == ([(migrations.head(), 3)], 0)
