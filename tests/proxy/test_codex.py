"""The real Codex, with the settings in `docs/proxy.md`, an empty home and a dummy key."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.outside import program
from tests.support.pictures import png
from tests.support.service import PICLEDGER
from tests.support.wire_replies import Reply

# Whatever Codex would fetch for itself is switched off: tests stay on loopback.
OFFLINE = [
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "features.plugins=false",
    "features.apps=false",
]


def test_later_turns_carry_no_old_image(home, model):
    codex = program("codex")
    base_url = home.serve().upstream(f"{model.url}/v1")
    page = (Path(__file__).parents[2] / "docs/proxy.md").read_text()
    config = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].replace("BASE_URL", base_url)
    folder = home.work.with_name("codex")
    folder.mkdir()
    (folder / "config.toml").write_text(
        config.replace('["mcp"]', f'["mcp", "--home", "{home.path}"]')
    )
    for seed in range(3):
        (home.work / f"{seed}.png").write_bytes(png(seed, (200, 120)))
    path = os.pathsep.join([str(Path(PICLEDGER).parent), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(folder), "CODEX_HOME": str(folder), "OPENAI_API_KEY": "dummy"}

    def turn(arguments, *replies):
        model.queue[:], before = replies, len(model.requests)
        options = [f"--config={setting}" for setting in OFFLINE]
        command = [codex, *options, "exec", "--skip-git-repo-check", "--model=vision-1", *arguments]
        result = subprocess.run(
            command,
            env=env,
            cwd=home.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return [request.images for request in model.requests[before:]]

    def view(name):
        return Reply(calls=[("view_image", {"path": str(home.work / name)})])

    def look_again(request):
        image_id = re.search("[0-9a-f]{64}", request.placeholders[0])[0]
        return Reply(calls=[("mcp__picledger.read_image", {"id": image_id})])

    resume = ["resume", "--last", "Go on."]
    assert turn(["Look.", "--image", "0.png"]) == [1]
    assert turn(resume, view("1.png"), view("2.png"), look_again) == [0, 1, 2, 3]
    assert turn(resume) == [0]
    assert len(model.requests[-1].placeholders) == 4
