"""A real PostgreSQL and a real S3-compatible server (MinIO), on loopback."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import httpx
import psycopg

from tests.support.api import http_client
from tests.support.outside import program
from tests.support.processes import end, free_port, is_listening, wait_until

# PostgreSQL refuses to run as root.
OWNER = {"user": "nobody"} if os.geteuid() == 0 else {}
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Postgres:
    def __init__(self, folder):
        self._data, self.port = folder / "postgres", free_port()
        self._data.mkdir()
        if OWNER:
            shutil.chown(self._data, OWNER["user"])
        debians = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")))
        self._programs = Path(program(*debians[-1:], "initdb")).resolve().parent
        options = ["--auth=trust", "--username=admin", "--encoding=UTF8", "--no-sync"]
        subprocess.run(
            [self._programs / "initdb", *options, self._data], check=True, cwd="/", **OWNER, **QUIET
        )

    def url(self, database):
        return f"postgresql://admin:hush@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = [
            self._programs / "postgres",
            "-D",
            self._data,
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "-F",  # no fsync: tests crash the server, but never the machine
        ]
        self._process = subprocess.Popen(command, cwd="/", **OWNER, **QUIET)
        wait_until(self._answers, 60)

    def stop(self):
        self._process.send_signal(signal.SIGQUIT)  # as in a crash: no checkpoint, no goodbyes
        self._process.wait()

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            return connection.execute(statement)

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")
        return False


@contextmanager
def pgbouncer(database):
    """Run PgBouncer in transaction mode in front of `database`, and yield its port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"admin" "hush"\n')
        Path(folder, "config").write_text(
            f"[databases]\n* = host=127.0.0.1 port={database.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\n"
        )
        process = subprocess.Popen([program("pgbouncer"), f"{folder}/config"], **OWNER, **QUIET)
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            end(process)


class Minio:
    def __init__(self, folder):
        self._data, self._address = folder / "minio", f"127.0.0.1:{free_port()}"
        (self._data / "pictures").mkdir(parents=True)
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{self._address}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test-user",
            "AWS_SECRET_ACCESS_KEY": "test-password",
        }

    def start(self):
        env = {
            "MINIO_ROOT_USER": "test-user",
            "MINIO_ROOT_PASSWORD": "test-password",
            "HOME": str(self._data.parent),
        }
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        self._process = subprocess.Popen(
            [program("minio"), "server", "--address", self._address, self._data], env=env, **QUIET
        )
        wait_until(self._answers, 60)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        with suppress(httpx.TransportError), http_client(f"http://{self._address}") as minio:
            return minio.get("/minio/health/cluster").status_code == 200
        return False


class Cluster:
    """Runs PostgreSQL and MinIO. Meanwhile this process has the `AWS_*` variables for MinIO."""

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            folder.chmod(0o755)
            self.database, self.bucket = Postgres(folder), Minio(folder)
            for part in (self.database, self.bucket):
                part.start()
                stack.callback(part.stop)
            stack.enter_context(patch.dict(os.environ, self.bucket.env))
            self._stack, self._numbers = stack.pop_all(), itertools.count()
        return self

    def __exit__(self, *exc_info):
        self._stack.close()

    def new_store(self, options=""):
        name = f"store{next(self._numbers)}"
        self.database.execute(f"CREATE DATABASE {name} {options}")
        return {"database_url": self.database.url(name), "images_url": f"s3://pictures/{name}"}
