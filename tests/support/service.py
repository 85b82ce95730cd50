"""A picledger home, its command line and its server, as real processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from obstore.store import S3Store
from sqlalchemy import true, update

from picledger.client import launch
from picledger.config import settings, stores
from picledger.storage import schema
from picledger.storage.files import image_id_in, image_name
from tests.support import forked, template
from tests.support.api import Api, http_client
from tests.support.fail_open import failures
from tests.support.in_process import InProcess
from tests.support.processes import end, wait_until

PICLEDGER = str(Path(sys.executable).with_name("picledger"))


class Home:
    """Keyword arguments are settings, passed as `PICLEDGER_*` variables."""

    def __init__(self, folder, **values):
        self.path = folder / "home"
        self.work = folder / "work"
        self.work.mkdir(parents=True)
        self.settings = {"home": self.path, "port": 0, **values}
        self._servers, self._log_files = [], []
        self.watch_log(launch.log_path(self.path))

    def watch_log(self, log_file):
        self._log_files.append(log_file)
        failures.watch(log_file)

    @cached_property
    def bucket(self):
        url = str(self.settings.get("images_url"))
        return (
            S3Store.from_url(url, client_options={"allow_http": True})
            if url.startswith("s3:")
            else None
        )

    def env(self, **values):
        unwanted = re.compile(
            r"PICLEDGER_.*|(WAYLAND_)?DISPLAY|BROWSER|SSH_.*|PYTHONDONTWRITEBYTECODE"
        )
        env = {name: value for name, value in os.environ.items() if not unwanted.fullmatch(name)}
        ours = {k: v for k, v in (self.settings | values).items() if v is not None}
        return env | {f"PICLEDGER_{name.upper()}": str(value) for name, value in ours.items()}

    def start(self, *args, env=None, cwd=None, wrapper=(), **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        command = [*wrapper, PICLEDGER, *map(str, args)]
        return subprocess.Popen(
            command, env=env or self.env(), cwd=cwd or self.work, text=True, **options
        )

    def run(self, *args, status=0, env=None, **values):
        returned, out, err = self.execute([*map(str, args)], self.env(**values) | (env or {}))
        assert returned == status, out + err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(args, status, out, err)

    def execute(self, args, env):
        if args[0] in forked.ADMIN_COMMANDS or args == ["serve"]:
            return forked.run(args, env, self.work)
        with self.start(*args, env=env) as process:
            out, err = process.communicate(timeout=120)
        return process.returncode, out, err

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def serve(self, *args, **options):
        self._servers.append(Server(self, args, **options))
        return self._servers[-1]

    def app(self, **values):
        """Run the application in this process, which is quicker but has no socket or log."""
        template.copy_ledger(self.settings | values)
        self._servers.append(InProcess(self, self.parsed(**values)))
        return self._servers[-1]

    def parsed(self, **values):
        return settings.validate(
            {k: (str(v), "a test") for k, v in (self.settings | values).items()}
        )

    @contextmanager
    def store(self):
        """Open the store itself, for looking behind the API or damaging it."""
        with stores.locate(self.parsed()) as store:
            yield store

    def files(self):
        return sorted(self.sizes())

    def sizes(self):
        """Return each image file's size, by its key."""
        if self.bucket:
            return {
                e["path"]: e["size"] for e in self.bucket.list().collect() if image_id_in(e["path"])
            }
        with self.store() as store:
            return {key: store.files.size(key) for key in store.files.keys()}  # noqa: SIM118

    def file_of(self, image):
        return self.path / "images" / image_name(image["id"], image["mediaType"])

    def change(self, table, row_id, **values):
        """Edit a row behind the server's back, mostly to stand in for the passing of time."""
        rows = schema.metadata.tables[table]
        with self.store() as store, store.ledger.writing() as tx:
            tx.execute(update(rows).where(rows.c.id == row_id if row_id else true()).values(values))

    def overwrite(self, key, data):
        if self.bucket:
            self.bucket.put(key, data)
        else:
            (self.path / "images" / key).parent.mkdir(exist_ok=True)
            (self.path / "images" / key).write_bytes(data)

    def close(self):
        for server in self._servers:
            server.stop()
            server.api.close()
            server.web.close()
        launch.stop(self.path)
        for log_file in self._log_files:
            failures.stop_watching(log_file)


class Server(Api):
    """`picledger serve`, as a process.

    In tests it is a fork, and a new home gets a copy of an empty ledger. It is the executable if it
    has a `wrapper` or an `env`, which may act on its start, with `fork=False`, and in benchmarks.
    """

    may_fork = False

    def __init__(self, home, args, wrapper=(), cwd=None, env=None, fork=True, **values):
        self.home, self._args, self._values = home, args, values
        self._wrapper, self._cwd, self._env = wrapper, cwd, env or {}
        self._forks = self.may_fork and fork and not wrapper
        self.log_file = home.work.with_name(f"server-{id(self)}.log")
        home.watch_log(self.log_file)
        self.start()
        self.token = (home.settings | values).get("token") or (
            home.path / "token"
        ).read_text().strip()
        self.web, self.api = http_client(self.url), http_client(self.url, headers=self.auth)

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self, **env):
        announcement = self.log_file.with_suffix(".out")
        announcement.write_text("")
        self.process = self._launch(self._env | env, announcement)
        wait_until(lambda: "\n" in announcement.read_text() or self.process.poll() is not None, 120)
        announced = re.search(r"http://\S+:(\d+)", announcement.read_text())
        assert announced, self.log
        self.url, self.port = announced[0], int(announced[1])
        self._values["port"] = self.port

    def _launch(self, variables, announcement):
        args, cwd = ["serve", *self._args], self._cwd or self.home.work
        env = self.home.env(**self._values) | variables
        if self._forks and not variables:
            template.copy_ledger(self.home.settings | self._values)
            return forked.Process(args, env, cwd, announcement, self.log_file)
        with announcement.open("a") as out, self.log_file.open("a") as log:
            return self.home.start(
                *args, env=env, cwd=cwd, wrapper=self._wrapper, stdout=out, stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        end(self.process)

    def restart(self, **env):
        self.kill()
        self.start(**env)
