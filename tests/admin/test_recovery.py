"""`verify`, `backup` and `restore`."""

import itertools
import os
import pty
import shutil
from contextlib import closing, suppress

import pytest

from picledger.storage.admin import backup, restore
from picledger.storage.errors import StoreError
from picledger.storage.files import image_id_in
from picledger.storage.lifecycle import leases
from tests.support import bulk
from tests.support.load import pruning, repeating
from tests.support.pictures import png
from tests.support.processes import wait_until
from tests.support.service import Home


@pytest.fixture
def new_home(tmp_path, new_store):
    with closing(Home(tmp_path / "new", **new_store())) as home:
        yield home


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize("remedy", ["upload", "repair"])
@pytest.mark.both_back_ends
def test_damage_is_found_and_healed(home, remedy):
    server = home.serve()
    flipped, lost, _ = (server.show(png(seed)) for seed in (1, 2, 3))
    home.run("backup", "copy")
    with home.store() as store:
        keys = {image_id_in(key): key for key in home.files()}
        store.files.unlink([keys[lost["images"][0]["id"]]])
    home.overwrite(keys[flipped["images"][0]["id"]], png(1)[:-1] + b"?")
    found = {d["problem"]: d["shows"] for d in home.json("verify", status=1)["damaged"]}
    assert found == {"corrupt": [flipped["id"]], "missing": [lost["id"]]}
    assert lost["id"] in home.run("verify", status=1).stdout
    assert server.status_of(flipped) == 503

    if remedy == "upload":
        server.show(png(1), png(2))
    else:
        assert home.json("restore", "--repair", "copy")["images"] == 2
    home.run("verify")
    assert [server.web.get(s["images"][0]["url"]).content for s in (flipped, lost)] == [
        png(1),
        png(2),
    ]


def test_repair_brings_a_lost_folder_back_and_names_what_it_cannot(home):
    server = home.serve()
    saved = server.show(png(1))
    home.run("backup", "copy")
    newer = server.show(png(2))
    server.stop()
    shutil.rmtree(home.path / "images")
    assert home.json("restore", "--repair", "copy", status=1)["damaged"][0]["shows"] == [
        newer["id"]
    ]
    assert home.serve().status_of(saved) == 200


@pytest.mark.both_back_ends
def test_a_backup_under_writes_and_prunes_restores_every_lasting_link(home, new_home):
    server = home.serve(upload_grace=0)
    lasting = {seed: server.show(png(seed)) for seed in range(20)}
    seeds, passing = itertools.count(100), []

    def churn():
        passing.append(server.show(png(next(seeds)), png(0)))
        if len(passing) > 30:
            server.api.delete(f"/api/shows/{passing.pop(0)['id']}")

    with pruning(home) as removed, repeating(churn):
        wait_until(removed, seconds=90)
        for _ in range(2):
            home.run("backup", "copy")
    new_home.run("restore", home.work / "copy")
    new_home.run("verify")
    restored = new_home.serve()
    assert restored.token == server.token
    for seed, show in lasting.items():
        assert restored.web.get(f"/show/{show['id']}/0").content == png(seed)


@pytest.mark.both_back_ends
def test_no_file_is_unlinked_under_a_lease(home):
    home.serve(upload_grace=0).upload(png())
    with home.store() as store, leases.held(store.ledger):
        assert home.json("prune", "--dry-run")["bytes"] == home.json("prune")["bytes"] == 0
        assert len(home.files()) == 1
    assert home.json("prune")["bytes"] == len(png())


@pytest.mark.both_back_ends
def test_a_second_backup_copies_only_what_it_lacks(home):
    server = home.serve()
    dropped, _ = server.show(png(1)), server.show(png(2))
    assert home.json("backup", "copy")["copied"] == 2
    server.show(png(3))
    home.run("rm", dropped["id"])
    assert home.json("backup", "copy")["copied"] == 1
    files = list((home.work / "copy").rglob("*.png"))
    assert {file.read_bytes() for file in files} == {png(2), png(3)}
    flip(files[0])
    assert home.json("backup", "copy")["copied"] == 1
    assert not [p for p in [home.work / "copy", *home.work.rglob("*")] if p.stat().st_mode & 0o077]


def test_a_backup_that_is_cut_short_leaves_the_earlier_one_whole(home, new_home):
    server = home.serve()
    earlier = server.show(png())
    home.run("backup", "copy")
    home.run("rm", earlier["id"])
    bulk.fill(home, 3000)
    with home.start("backup", "copy") as process:
        wait_until(lambda: len(list(home.work.glob("copy/images/*/*.png"))) > 5)
        process.kill()
    assert new_home.json("restore", home.work / "copy")["images"] == 1
    assert new_home.serve().status_of(earlier) == 200


def test_a_backup_overwrites_nothing_but_its_own(home, new_home):
    home.serve()
    new_home.serve()
    new_home.run("backup", home.work / "theirs")
    for folder, reason in [
        ("theirs", "another store"),
        (".", "neither empty"),
        (home.path, "as a home"),
    ]:
        assert reason in home.run("backup", folder, status=1).stderr


def test_restore_checks_the_backup_and_the_target(home, new_home):
    server = home.serve()
    broken, sound = server.show(png(1)), server.show(png(2))
    home.run("backup", "copy")
    assert "already has rows" in home.run("restore", "copy", status=1).stderr
    flip(next(home.work.rglob(broken["images"][0]["id"] + ".png")))
    assert "corrupt" in new_home.run("restore", home.work / "copy", status=1).stderr
    assert not new_home.path.exists()
    new_home.run("restore", home.work / "copy", "--despite-damage", status=1)
    assert new_home.serve().status_of(sound) == 200


@pytest.mark.parametrize("own_config", [False, True])
def test_restore_brings_the_config_but_not_the_old_place(home, new_home, own_config):
    home.run("config", "set", "images_url", "pictures")
    home.run("config", "set", "pick_ttl", "5d")
    show = home.serve().show(png())
    home.run("backup", "copy")
    if own_config:
        new_home.run("config", "set", "pick_ttl", "2d")
    running = new_home.serve()
    new_home.run("restore", home.work / "copy")
    values = new_home.json("config", "get")
    assert (values["pick_ttl"], values["images_url"]) == ("2d" if own_config else "5d", None)
    assert running.status_of(show) == 200
    new_home.run("backup", home.work / "copy")  # the restored store carries on with it


def test_a_restored_stores_first_backup_can_be_cut_short(home, new_home, tmp_path):
    def give_up(items, description):
        raise KeyboardInterrupt

    home.serve().show(png())
    home.run("backup", "copy")
    new_home.run("restore", home.work / "copy")
    with new_home.store() as store, pytest.raises(KeyboardInterrupt):
        backup.back_up(store, home.work / "copy", {}, give_up)
    assert home.json("restore", "copy", "--home", tmp_path / "third")["images"] == 1


def test_a_first_backup_that_was_killed_while_writing_its_label_can_be_repeated(server, tmp_path):
    (tmp_path / "backup-of").touch()
    server.home.run("backup", tmp_path)
    assert (tmp_path / "backup-of").read_text()


def test_a_backup_that_changes_under_a_restore_fails_it(home, new_home):
    home.serve().show(png())
    home.run("backup", "copy")
    new_home.path.mkdir()
    with restore.opened(home.work / "copy") as source, new_home.store() as store:
        restore.prepare_empty(store)
        next(home.work.rglob("*.png")).unlink()
        with pytest.raises(StoreError, match="changed"):
            restore.restore(source, store, lost=())
    assert new_home.json("stats")["shows"] == 0


def test_a_store_that_uses_a_backups_images_does_not_back_up_over_them(home):
    home.serve().stop()
    home.run("backup", "copy")
    assert "overlaps" in home.run("backup", "copy", status=1, images_url="copy/images").stderr


def test_an_unreadable_file_is_damage_like_any_other(home):
    server = home.serve()
    show = server.show(png())
    file = home.file_of(show["images"][0])
    file.unlink()
    file.symlink_to(file)
    assert home.json("verify", status=1)["damaged"][0]["shows"] == [show["id"]]
    server.upload(png())
    assert server.status_of(show) == 200


def test_long_work_shows_progress_only_in_a_terminal(server):
    server.show(png())
    assert server.home.run("verify").stderr == ""
    screen, terminal = pty.openpty()
    with server.home.start(
        "verify", stderr=terminal, env=server.home.env() | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    assert (process.returncode, b"Checking images" in shown) == (0, True)
