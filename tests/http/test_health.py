import subprocess

import pytest

from tests.support.api import problem, question
from tests.support.outside import missing, program
from tests.support.pictures import png


def test_health_fails_while_writes_do_and_only_the_token_gets_the_reason(home):
    (pictures := home.work / "pictures").mkdir()
    mount = f'mount -t tmpfs none "{pictures}" && exec "$@"'
    wrapper = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        missing("this user cannot mount a small file system")
    server = home.serve(wrapper=wrapper, images_url=pictures)
    inside = [
        "nsenter",
        f"--target={server.process.pid}",
        "--user",
        "--mount",
        "--preserve-credentials",
    ]

    def remount(mode):
        subprocess.run([*inside, "mount", "-o", f"remount,bind,{mode}", pictures], check=True)

    remount("ro")
    assert str(home.work) not in problem(server.web.get("/healthz"), 503, "store_unavailable")
    assert str(pictures) in problem(server.api.get("/healthz"), 503, "store_unavailable")
    assert str(pictures) in server.log
    remount("rw")
    assert server.web.get("/healthz").status_code == 200


def test_health_fails_if_the_ledger_takes_no_writes(home):
    app = home.app()
    refuse = "CREATE TRIGGER refuse BEFORE INSERT ON leases BEGIN SELECT * FROM absent; END"
    with home.store() as store:
        store.ledger.write_sync(lambda tx: tx.exec_driver_sql(refuse))
    assert "ledger" in problem(app.api.get("/healthz"), 503, "store_unavailable")


@pytest.mark.both_back_ends
def test_no_public_error_names_a_path_or_a_database(home):
    app = home.app()
    show, pick = app.show(png()), app.ask(question({"A": png()}))
    with home.store() as store, store.ledger.writing() as tx:
        for table in ("shows", "picks"):
            tx.exec_driver_sql(f"ALTER TABLE {table} RENAME TO no_{table}")
    for answer in (
        app.web.get(show["url"]),
        app.web.get(show["images"][0]["url"]),
        app.web.get(pick["url"]),
        app.answer(pick, "A"),
    ):
        assert "/" not in problem(answer, 503, "store_unavailable")
    assert store.ledger.name in problem(
        app.api.get(f"/api/shows/{show['id']}"), 503, "store_unavailable"
    )
