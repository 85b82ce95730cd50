"""The commands in `docs/getting-started.md` do what the page says."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.processes import free_port
from tests.support.service import PICLEDGER

DOCS = Path(__file__).parents[1] / "docs"


def shape(text):
    """Return `text` without its links and numbers, which differ from run to run."""
    return re.sub(r"http://[^\s)]+|\d[\d,.]*", "#", text)


def test_the_tour_runs_as_printed(home):
    server, port = home.serve(), str(free_port())
    folder = shutil.copytree(DOCS, home.work / "docs") / "examples"
    chat = folder / "chat.py"
    chat.write_text(chat.read_text().replace("8099", port))
    page = (DOCS / "getting-started.md").read_text().replace("8099", port)
    marks, selected = (
        json.loads(re.search(rf'"{name}": (\[.*?\])', page)[1]) for name in ("marks", "selected")
    )
    feedback = [{"question": "choice", "label": "night.svg", "marks": marks}]
    answer = {"answers": [{"id": "choice", "selected": selected}], "feedback": feedback}
    env = home.env() | {"PATH": f"{Path(PICLEDGER).parent}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    printed = ""
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE):
        with subprocess.Popen(command, shell=True, cwd=folder, env=env, **pipes) as process:
            output = process.stdout.readline()
            if output.startswith("Waiting"):
                server.web.post(f"{output.split()[-1]}/answer", json=answer).raise_for_status()
            output += process.stdout.read()
        assert process.returncode == 0, output
        assert set(shape(shown).splitlines()) <= set(shape(output).splitlines())
        printed += output
        server.api.get("/api/once/report")  # makes the server write its buffered counts

    assert marks[0]["comment"] in printed
    first, *later = (int(n.replace(",", "")) for n in re.findall(r"received (\S+)", printed))
    assert len(later) == 2
    assert max(later) < first / 50
