"""Creating, pairing and migrating a store."""

import asyncio
import re
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, Table

from picledger import migrations
from picledger.storage import schema
from picledger.storage.errors import StorageFull, StoreError
from picledger.storage.files import digest
from picledger.storage.lifecycle import adding
from picledger.storage.tables.images import Image
from tests.support.api import problem
from tests.support.pictures import png
from tests.support.processes import run

UNSTORED = Image(digest(png()), "", "image/png", len(png()), 24, 16, 1)


def sql(home, statement):
    with closing(sqlite3.connect(home.path / "ledger.sqlite3")) as ledger, ledger:
        return ledger.execute(statement).fetchall()


def contents(home):
    return {p: p.stat().st_size for p in (home.path / "images").rglob("*") if p.is_file()}


DAMAGE = {
    "folder gone": (lambda home: shutil.rmtree(home.path / "images"), "image folder .* is missing"),
    "ledger gone": (lambda home: (home.path / "ledger.sqlite3").unlink(), "ledger .* is missing"),
    "ledger emptied": (
        lambda home: (home.path / "ledger.sqlite3").write_bytes(b""),
        "missing or empty",
    ),
    "ledger is junk": (
        lambda home: (home.path / "ledger.sqlite3").write_text("x" * 999),
        "not a database",
    ),
    "foreign folder": (
        lambda home: (home.path / "images/store-id").write_text("x"),
        "another store",
    ),
    "newer ledger": (
        lambda home: sql(home, "UPDATE alembic_version SET version_num = '9999'"),
        "newer release",
    ),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_a_mismatched_store_is_refused_and_left_alone(home, case):
    server = home.serve()
    server.show(png())
    server.stop()
    damage, cause = DAMAGE[case]
    damage(home)
    before = contents(home), (home.path / "ledger.sqlite3").exists()
    for command in ["serve", "prune"]:
        (line,) = home.run(command, status=1).stderr.splitlines()
        assert re.search(cause, line)
    assert (contents(home), (home.path / "ledger.sqlite3").exists()) == before


def test_a_new_store_does_not_adopt_a_folder_in_use(home):
    (home.work / "holiday.jpg").touch()
    assert "already has data" in home.run("serve", status=1, images_url=home.work).stderr


@pytest.mark.parametrize("marked", [False, True])
def test_a_first_start_that_was_cut_short_is_finished(home, marked):
    home.serve().stop()
    sql(home, "UPDATE identity SET ready = 0")
    if not marked:
        (home.path / "images/store-id").unlink()
    server = home.serve()
    assert server.status_of(server.show(png())) == 200


def test_health_says_when_the_folder_goes_away(home):
    server = home.serve()
    (home.path / "images").rename(home.path / "away")
    assert "image folder" in problem(server.api.get("/healthz"), 503, "store_unavailable")
    problem(server.try_show(png()), 503, "store_unavailable")
    (home.path / "images").mkdir()  # as a mount point looks without its volume
    problem(server.try_show(png()), 503, "store_unavailable")
    shutil.rmtree(home.path / "images")
    (home.path / "away").rename(home.path / "images")
    assert server.web.get("/healthz").status_code == 200


@pytest.mark.both_back_ends
def test_the_migrations_build_the_schema(home):
    options = {
        "include_name": lambda name, kind, _: kind == "column" or migrations.is_in_schema(name)
    }
    home.path.mkdir()
    with home.store() as store:
        store.prepare()
        with store.ledger.reading() as tx:
            assert (
                compare_metadata(MigrationContext.configure(tx, opts=options), schema.metadata)
                == []
            )


@pytest.mark.both_back_ends
def test_a_transaction_that_fails_takes_its_files_back(home):
    def fail(tx):
        raise StorageFull("at the last moment")

    home.path.mkdir()
    with home.store() as store:
        store.prepare()
        pending = adding.stage(store, UNSTORED, png())
        with pytest.raises(StorageFull):
            adding.add_sync(store, [pending], adding.UploadPolicy(0), fail)
    assert home.files() == []


@pytest.mark.both_back_ends
@pytest.mark.parametrize("revision", migrations.revisions()[1:])
def test_an_older_ledger_is_migrated_by_serve_alone_and_a_copy_is_kept(home, revision):
    server = home.app()
    show = server.show(png())
    server.stop()
    tables = [schema.identity, schema.images, schema.shows, schema.show_images]
    with home.store() as store, store.ledger.writing() as tx:
        rows = {table: tx.execute(table.select()).mappings().all() for table in tables}
        schema.metadata.drop_all(tx)
        for name in ("alembic_version", "search_keys", "search_index"):
            tx.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
        migrations.upgrade(tx, revision)
        for table in tables:
            old = Table(table.name, MetaData(), autoload_with=tx)
            tx.execute(old.insert(), [{c.name: row[c.name] for c in old.c} for row in rows[table]])

    with home.store() as store, pytest.raises(StoreError, match="older schema"):
        store.check()

    start = home.serve if revision == migrations.revisions()[1] else home.app
    assert start().status_of(show) == 200
    with closing(sqlite3.connect(home.path / f"ledger.sqlite3.schema-{revision}")) as copy:
        kept = copy.execute("SELECT version_num, id FROM alembic_version, shows").fetchall()
    assert kept == [(revision, show["id"])]


@pytest.mark.parametrize("step", ["staging", "queued"])
def test_a_cancelled_upload_leaves_no_file(home, step):
    home.app()
    before, released = contents(home), threading.Event()

    async def scene(store):
        busy = asyncio.create_task(store.ledger.run_in_writer(released.wait))
        work = adding.stage_in_thread(store, UNSTORED, png())
        if step == "queued":
            work = adding.add(store, [await work], adding.UploadPolicy(0), lambda _: None)
        task = asyncio.create_task(work)
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        released.set()
        await busy

    with home.store() as store:
        run(scene(store))
    assert contents(home) == before
