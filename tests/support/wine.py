"""The Windows build of picledger, run under Wine. `.ci/windows` installs what this needs."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.api import Api
from tests.support.outside import missing, program
from tests.support.processes import is_listening
from tests.support.service import Home

USER = "李 明"
_PROJECT = Path(__file__).parents[2]
# It waits for the pipes to close, so the server must not hold them.
_AS_THE_DSH_BRIDGE = """
import subprocess
from picledger.client.launch import COMMAND
call = [*COMMAND, "dsh", "call", "connect"]
done = subprocess.run(call, input=b"{}", capture_output=True, timeout=100)
print(done.stdout.decode(), done.stderr.decode())
"""


def finish(process, status=0):
    """A process's output, which must be UTF-8 and fit in a pipe.

    It does not wait for the pipes to close: Wine hands them down to every descendant.
    """
    with process:
        process.stdin.close()
        process.wait(120)
        for pipe in (process.stdout, process.stderr):
            os.set_blocking(pipe.fileno(), False)
        out, err = ((pipe.read() or b"").decode() for pipe in (process.stdout, process.stderr))
    assert process.returncode == status, out + err
    assert "Traceback" not in err, err
    return subprocess.CompletedProcess(process.args, status, out, err)


class Wine:
    """A Windows machine of its own: a Wine prefix that shares only the installed system files."""

    def __init__(self, folder):
        tools = Path(os.environ.get("PICLEDGER_TEST_WINDOWS", "/nowhere"))
        if not (tools / USER / "Scripts/picledger.exe").exists():
            missing("PICLEDGER_TEST_WINDOWS does not name a folder that .ci/windows has set up")
        self._wine, self._server = program("wine"), program("wineserver")
        self.drive, self.shares = folder / "drive_c", folder / "dosdevices/unc"
        self.shares.mkdir(parents=True)  # Wine looks for network paths here, and dials nothing
        self.drive.mkdir()
        for name in ("system.reg", "user.reg", "userdef.reg", ".update-timestamp"):
            shutil.copy(tools / "prefix" / name, folder)
        (self.drive / "windows").symlink_to(tools / "prefix/drive_c/windows")
        (folder / "dosdevices/c:").symlink_to(self.drive)
        (folder / "dosdevices/z:").symlink_to("/")
        (package := folder / "code/picledger").mkdir(parents=True)  # laid out as in the wheel
        for part in (*_PROJECT.glob("service/*"), _PROJECT / "storage", _PROJECT / "migrations"):
            (package / part.name).symlink_to(part)
        self.python, self.picledger = (
            self.spell(tools / USER / "Scripts" / name) for name in ("python.exe", "picledger.exe")
        )
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "USER": USER,
            "LC_ALL": "C.UTF-8",  # for file names; programs get code page 1252, which lacks Chinese
            "WINEPREFIX": str(folder),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winebrowser.exe=",
            "PYTHONPATH": self.spell(package.parent),
        }
        # Started now, Wine's own services do not keep the pipes of a later command open.
        self._run_quietly(self._server, "--persistent=600")
        self._run_quietly(self._wine, "cmd", "/c", "exit")

    def spell(self, path):
        """Return a path as Windows programs know it."""
        letter, root = ("C", self.drive) if path.is_relative_to(self.drive) else ("Z", "/")
        return f"{letter}:\\" + "\\".join(path.relative_to(root).parts)

    def command(self, *args):
        return [self._wine, *(self.spell(a) if isinstance(a, Path) else str(a) for a in args)]

    def start(self, *args, env=None, cwd=None):
        """Wine needs a pipe for each standard stream."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(self.command(*args), env=env or self.env, cwd=cwd, **pipes)

    def evaluate(self, code, *args, **options):
        """Run a Python program, and return what it prints."""
        process = self.start(self.python, "-X", "utf8", "-c", code, *args, **options)
        return finish(process).stdout.strip()

    @contextmanager
    def holding_open(self, *files):
        """Another process reads these files meanwhile."""
        code = "import sys; files = [open(f) for f in sys.argv[1:]]; print(flush=True); input()"
        with self.start(self.python, "-S", "-c", code, *files) as reader:
            assert reader.stdout.readline(), reader.stderr.read()
            try:
                yield
            finally:
                reader.communicate(b"\n", timeout=60)

    def close(self):
        self._run_quietly(self._server, "--kill")
        self._run_quietly(self._server, "--wait")
        for process in psutil.process_iter():  # they stay behind if Wine's server has crashed
            with suppress(psutil.Error):
                if process.environ().get("WINEPREFIX") == self.env["WINEPREFIX"]:
                    process.kill()

    def _run_quietly(self, *command):
        nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, env=self.env, timeout=120, **nothing)


class WindowsHome(Home):
    """A home and a working folder inside the user's folder."""

    def __init__(self, wine, name, **values):
        super().__init__(wine.drive / "users" / USER / name, **values)
        self.wine = wine

    def env(self, **values):
        spelled = {
            f"PICLEDGER_{name.upper()}": self.wine.spell(v) if isinstance(v, Path) else str(v)
            for name, v in (self.settings | values).items()
        }
        return self.wine.env | spelled

    def start(self, *args):
        return self.wine.start(self.wine.picledger, *args, env=self.env(), cwd=self.work)

    def run(self, *args, status=0):
        return finish(self.start(*args), status)

    def serve(self):
        """Return the home's server. If none runs, start one as the dsh bridge does."""
        if not (self.path / "server.json").exists() or not is_listening(self.record["port"]):
            answer = self.wine.evaluate(_AS_THE_DSH_BRIDGE, env=self.env(), cwd=self.work)
            assert json.loads(answer)["result"]["url"] == self.record["url"]
        return WindowsServer(self)

    @property
    def record(self):
        return json.loads((self.path / "server.json").read_bytes())


class WindowsServer(Api):
    """The server that is running for a home."""

    def __init__(self, home):
        self.home = home
        self.url, self.port, self._pid = (home.record[key] for key in ("url", "port", "pid"))
        self.token = (home.path / "token").read_text().strip()
        self.web = httpx.Client(base_url=self.url, timeout=90, trust_env=False)
        self.api = httpx.Client(base_url=self.url, timeout=90, trust_env=False, headers=self.auth)

    @property
    def log(self):
        return (self.home.path / "server.log").read_text("utf-8")

    def kill(self):
        finish(self.home.wine.start("taskkill", "/F", "/PID", self._pid))

    def close(self):
        self.web.close()
        self.api.close()
