"""The storage invariants where an open file can be neither replaced nor deleted."""

import itertools
import time
from contextlib import closing

import httpx

from tests.support.api import problem
from tests.support.load import repeating
from tests.support.pictures import png
from tests.support.processes import is_listening, wait_until
from tests.support.wine import WindowsHome

ROTATE_WHILE_FOLLOWED = """
import logging, pathlib, sys
from picledger.config import logs
logs.configure(pathlib.Path(sys.argv[1]))
for line in ("a" * 4_000_000, "b" * 4_000_000):
    logging.warning(line)
"""
FILL_FOLDER = """
import logging, pathlib, sys
from picledger.config import logs
from picledger.storage import platform
from picledger.storage.ledger.sqlite import SqliteLedger
folder = pathlib.Path(sys.argv[1])
(folder / "other").touch()
logs.configure(folder / "server.log")
for line in ("a" * 4_000_000, "b" * 4_000_000):
    logging.warning(line)
ledger = SqliteLedger(folder / "ledger")
ledger.create()
ledger.write_sync(lambda tx: tx.exec_driver_sql("CREATE TABLE t (c)"))
ledger.copy_to(folder / "copy")
print(*(f"{file.name}={platform.is_open_to_others(file)}" for file in sorted(folder.iterdir())))
"""


def test_the_ledger_and_the_log_are_made_private_themselves(wine, tmp_path):
    tmp_path.chmod(0o700)  # Wine adds a parent's access list to any that is set, not to a new file
    private = ["copy", "ledger", "ledger-shm", "ledger-wal", "server.log", "server.log.1"]
    said = wine.evaluate(FILL_FOLDER, tmp_path)
    assert set(said.split()) == {"other=True", *(f"{name}=False" for name in private)}


def test_open_files_delay_a_prune_and_lose_nothing(server, home, wine):
    shows = [server.show(png(seed + 10), sessionId="old") for seed in range(3)]
    read, again, closed = files = [home.file_of(show["images"][0]) for show in shows]
    with wine.holding_open(read, again):
        home.run("prune", "--session", "old", "--yes")
        assert [server.status_of(show) for show in shows] == [404] * 3
        assert [file.exists() for file in files] == [True, True, False]
        uploaded_again = server.show(png(11))
    assert server.api.post("/api/prune", json={}).json()["bytes"] == len(png(10))
    assert [file.exists() for file in (read, again, closed)] == [False, True, False]
    assert server.web.get(uploaded_again["images"][0]["url"]).content == png(11)

    again.write_bytes(b"damaged")
    with wine.holding_open(again):
        assert "is open" in problem(server.try_show(png(11)), 503, "store_unavailable")
    server.show(png(11))
    assert again.read_bytes() == png(11)
    assert not list((home.path / "images/tmp").iterdir())


def test_every_acknowledged_link_survives_a_kill_a_backup_and_a_restore(
    server, home, wine, monkeypatch
):
    acknowledged, seeds = [], itertools.count()

    def show():
        images = [png(next(seeds), (120, 90)), png(next(seeds) % 3)]
        try:
            acknowledged.append((server.show(*images), images))
        except httpx.TransportError:
            time.sleep(0.3)

    def check(server):
        for made, images in acknowledged:
            links = [f"/show/{made['id']}/{at}" for at in range(2)]
            assert [server.web.get(link).content for link in links] == images

    with repeating(*[show] * 3):
        wait_until(lambda: len(acknowledged) >= 5, 90)
        server.kill()
    (home.work / "a.png").write_bytes(png(999))
    automatic = home.work / "自动 backups"
    for name, value in {"dir": automatic, "interval": "2s", "keep": 1}.items():
        monkeypatch.setitem(home.settings, f"backup_{name}", value)
    assert home.run("show", "a.png").stdout.startswith(f"![image]({server.url}/")  # starts it again
    check(server)

    (wine.shares / "nas/备份").mkdir()
    backup = r"\\nas\备份\picledger"
    home.run("backup", backup)
    acknowledged.append((server.show(png(1), png(998)), [png(1), png(998)]))
    assert home.json("backup", backup)["copied"] == 1

    wait_until(lambda: server.log.count("backed up to") >= 3, 90)
    assert "Stopped" in home.run("stop").stdout
    assert server.log.endswith(" stopped\n")
    assert not is_listening(server.port)
    dated = sorted(automatic.glob("2*Z"))
    assert len(dated) in (1, 2), "the stop may come just before a rotation"
    assert "backup failed" not in server.log
    assert png(999) in [file.read_bytes() for file in dated[-1].rglob("*.png")]

    restored = WindowsHome(wine, "restored")
    restored.run("restore", backup)
    with closing(restored):
        check(restored.app())  # on this platform, which reads the same format


def test_a_log_that_is_being_followed_is_still_rotated(home, wine):
    log = home.work / "server.log"
    log.touch()
    with wine.holding_open(log):
        wine.evaluate(ROTATE_WHILE_FOLLOWED, log)
    assert log.read_text().endswith("bbb\n")
    assert log.with_name("server.log.1").read_text().endswith("aaa\n")
    assert log.stat().st_size < 5_000_000
