"""The backups that a server makes of itself."""

import errno
import itertools
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from picledger.admin import backup_schedule
from picledger.config import config_file
from picledger.storage import clock
from picledger.storage.admin.progress import map_files, unreported
from picledger.storage.admin.rotation import BackupSeries
from picledger.storage.errors import StorageFull
from picledger.storage.files.folder import Folder
from picledger.storage.lifecycle import leases
from picledger.storage.tables import standing_jobs
from tests.support.api import expect, question
from tests.support.pictures import png
from tests.support.processes import wait_until
from tests.support.service import Home

HOUR = 3_600_000


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "disk" / "backups"


@pytest.fixture
def new_home(tmp_path):
    with closing(Home(tmp_path / "new")) as home:
        yield home


def dated(folder):
    return sorted(folder.glob("2*Z"))


def check_now(app, folder, **values):
    """Do what a server with these settings does when it starts, and then twice a minute."""
    settings = app.home.parsed(backup_dir=folder, **values)
    schedule = backup_schedule.BackupSchedule(settings, app.runtime.store, app.runtime.jobs)
    schedule.back_up_if_due(folder)


def back_up(app, folder, **values):
    """Make a backup that is due, and return the folders that are new."""
    before = dated(folder)
    app.home.change("standing_jobs", None, backup_at=1)
    check_now(app, folder, **values)
    return [path for path in dated(folder) if path not in before]


def failure_of(app):
    return expect(app.api.get("/api/stats")).get("backupFailure", {}).get("reason", "")


def metric(server, name):
    return float(re.search(rf"^picledger_{name} (.*)", server.api.get("/metrics").text, re.M)[1])


def file_in(backup, show):
    return next(backup.rglob(show["images"][0]["id"] + ".png"))


def test_a_server_backs_itself_up_and_a_restore_leaves_the_standing_jobs_out(
    home, new_home, folder
):
    app = home.app()
    show = app.show(png())
    app.stop()
    home.run("config", "set", "backup_dir", os.path.relpath(folder, home.work))
    config_file.update(home.path, {"prune_older_than": "90d", "backup_keep": 3})
    server = home.serve()
    wait_until(lambda: metric(server, "last_backup_timestamp_seconds"))
    (backup,) = folder.iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ", backup.name)
    assert not [path for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077]

    said = new_home.run("restore", backup).stdout
    assert "without prune_older_than (90d) and backup_dir" in said
    assert config_file.read(new_home.path) == {"backup_keep": 3}
    restored = new_home.app()
    assert restored.status_of(show) == 200
    assert restored.runtime.store.ledger.read_sync(standing_jobs.last_backup) is None


@pytest.mark.parametrize(("age", "is_due"), [(23, False), (25, True), (-1, False), (-9000, True)])
def test_a_backup_is_due_by_the_wall_clock_whatever_restarts(app, tmp_path, age, is_due):
    folder = tmp_path / os.fsdecode(b"not UTF-8 \xff")
    check_now(app, folder)
    app.home.change("standing_jobs", None, backup_at=clock.now() - age * HOUR)
    check_now(app, folder)
    assert len(dated(folder)) == 1 + is_due


def test_backups_share_intact_images_with_each_other_and_never_with_the_store(home, folder):
    app = home.app()
    sound, rotten, lost = (app.show(png(seed)) for seed in range(3))
    (first,) = back_up(app, folder)
    file_in(first, rotten).write_bytes(b"rot")
    home.file_of(lost["images"][0]).unlink()
    (second,) = back_up(app, folder)
    assert file_in(second, sound).samefile(file_in(first, sound))
    assert home.file_of(sound["images"][0]).stat().st_nlink == 1
    assert [file_in(second, show).read_bytes() for show in (rotten, lost)] == [png(1), png(2)]


def test_without_hard_links_images_are_copied(home, folder, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "as on exFAT")

    app = home.app()
    show = app.show(png())
    back_up(app, folder)
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    (second,) = back_up(app, folder)
    copy = file_in(second, show)
    assert (copy.read_bytes(), copy.stat().st_nlink) == (png(), 1)


def test_rotation_removes_only_this_stores_own_untouched_backups(home, new_home, folder, tmp_path):
    app = home.app()
    app.show(png())
    (annotated,), (renamed,), (misdated,) = (back_up(app, folder) for _ in range(3))
    (annotated / "notes.txt").write_text("Before the move.")
    renamed.rename(folder / "before-upgrade")
    misdated = misdated.rename(folder / "2099-01-01T00-00-00Z")
    (folder / "2001-01-01T00-00-00Z").mkdir()
    home.run("backup", folder / "2002-01-01T00-00-00Z")
    new_home.run("restore", annotated)
    with closing(Home(tmp_path / "copy")) as copied_home:
        app.stop()
        shutil.copytree(home.path, copied_home.path)
        for other in (new_home, copied_home):
            assert back_up(other.app(), folder, backup_keep=1)
    before = set(folder.iterdir())
    (newest,) = back_up(home.app(), folder, backup_keep=1)
    assert set(folder.iterdir()) == before - {misdated} | {newest}


def test_a_damaged_store_rotates_nothing_out_and_says_so_everywhere(home, new_home, folder):
    app = home.app()
    (good,) = back_up(app, folder)
    broken, sound = app.show(png(1)), app.show(png(2))
    home.file_of(broken["images"][0]).write_bytes(b"rot")
    assert not back_up(app, folder, backup_keep=1)
    assert dated(folder) == [good]
    assert "1 of the store's images" in failure_of(app)
    assert metric(app, "backup_failed") == 1
    assert "1 of the store's images" in home.run("stats").stdout
    (fault,) = [one for one in home.json("doctor", status=1)["checks"] if one["status"] == "fault"]
    assert fault["check"] == "backups"

    new_home.run("restore", failure_of(app).split()[-1], "--despite-damage", status=1)
    restored = new_home.app()
    assert (restored.status_of(sound), failure_of(restored)) == (200, "")

    app.upload(png(1))
    assert back_up(app, folder, backup_keep=1) == [*folder.iterdir()]
    assert metric(app, "backup_failed") == 0


def test_a_folder_that_cannot_be_used_fails_until_backups_are_turned_off(home):
    app = home.app()
    (file := home.work / "file").touch()
    for unusable, words in [(file, "cannot back up"), (home.path / "images/b", "overlaps")]:
        check_now(app, unusable)
        assert words in failure_of(app)
    home.run("backup", "manual")
    assert failure_of(app), "a manual backup does not mend the automatic ones"
    app.stop()
    restarted = home.app()
    wait_until(lambda: not failure_of(restarted))


def test_nothing_is_written_in_place_of_a_disk_that_is_not_mounted(home, folder, monkeypatch):
    app, mounted = home.app(), {folder.parent}
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path) in mounted)
    back_up(app, folder)
    shutil.rmtree(folder)
    assert back_up(app, folder), "a folder that was only deleted is made again"
    shutil.rmtree(folder)
    mounted.clear()
    back_up(app, folder)
    assert "no longer mounted" in failure_of(app)
    assert not folder.exists()


def test_an_interrupted_backup_gets_no_date_and_is_carried_on(home, folder, monkeypatch):
    def stop_after_one(items, description):
        yield items[0]
        raise KeyboardInterrupt

    app = home.app()
    app.show(png(1), png(2))
    series = BackupSeries(app.runtime.store, folder, "owner")
    with monkeypatch.context() as full:
        full.setattr(Folder, "free_bytes", lambda _: 1)
        with pytest.raises(StorageFull):
            series.add({}, unreported)
    assert not [*folder.iterdir()], "what does not fit takes no room"
    with pytest.raises(KeyboardInterrupt):
        series.add({}, stop_after_one)
    assert not dated(folder)
    (copied,) = folder.rglob("*.png")
    inode = copied.stat().st_ino
    made = series.add({}, unreported)
    assert [*folder.iterdir()] == [made]
    assert inode in [file.stat().st_ino for file in made.rglob("*.png")]


def test_a_disk_that_hangs_does_not_keep_the_process_from_ending():
    script = """
import threading
from picledger.storage.admin.progress import map_files
began = threading.Event()
def hang(_):
    began.set()
    threading.Event().wait()
threading.Thread(target=map_files, args=(hang, [1]), daemon=True).start()
began.wait()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60, check=False).returncode == 0


def test_work_on_files_keeps_its_order_and_ends_at_an_error():
    def write(number):
        if number == 20:
            raise StorageFull("full")
        return -number

    assert map_files(write, range(20)) == [*range(0, -20, -1)]
    with pytest.raises(StorageFull):
        map_files(write, itertools.count())


def test_a_stop_does_not_wait_for_a_job_that_cannot_be_interrupted(home, monkeypatch):
    monkeypatch.setattr("picledger.admin.jobs._STOP_SECONDS", 0)
    app, began, release = home.app(), threading.Event(), threading.Event()
    app.portal.start_task_soon(app.runtime.jobs.run_own, lambda: (began.set(), release.wait()))
    began.wait()
    try:
        app.portal.start_task_soon(app.runtime.jobs.close).result(timeout=60)
    finally:
        release.set()


@pytest.mark.parametrize("back_end", ["postgres+s3"])
def test_one_replica_backs_up_and_all_know_of_a_failure(tmp_path, new_store, new_home, folder):
    place = new_store()
    with ExitStack() as stack:
        one, other = (
            stack.enter_context(closing(Home(tmp_path / name, token="t", **place))).app()
            for name in "ab"
        )
        show = one.show(png())
        with leases.held(one.runtime.store.ledger, "backup"):
            check_now(other, folder)
        assert (folder.exists(), failure_of(other)) == (False, "")
        check_now(one, Path(__file__))
        assert metric(other, "backup_failed") == 1

        check_now(other, folder)
        check_now(one, folder)
        check_now(one, tmp_path / "its own path")
        assert (len(dated(folder)), (tmp_path / "its own path").exists()) == (1, False)
        assert back_up(one, folder, backup_keep=1) == [*folder.iterdir()]
        assert one.runtime.store.ledger.read_sync(standing_jobs.backup_failure) is None
    new_home.run("restore", *dated(folder))
    assert new_home.app().status_of(show) == 200


def test_the_metrics_count_waiting_questions_and_have_all_that_the_manual_names(home):
    app = home.app(max_storage="1GB")
    answered, _ = (app.ask(question({"a": None, "b": None})) for _ in range(2))
    app.answer(answered, "a").raise_for_status()
    assert metric(app, "waiting_questions") == 1
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    rules = re.findall(r"^ +expr: (.*)", manual, re.MULTILINE)
    assert len(rules) == 3
    for name in re.findall(r"picledger_(\w+)", " ".join(rules)):
        assert metric(app, name) >= 0
