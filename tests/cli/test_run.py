"""`picledger run`. No request is sent to a vendor's address."""

import json
import os
import signal
import subprocess
import sys

import pytest

from picledger.connect.environment import PROVIDERS, ollama_url
from tests.support.service import PICLEDGER

NAMES = [variable.name for variable in PROVIDERS.values()]


def shell(server, **variables):
    home = server.home
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home.work),
        "PICLEDGER_HOME": str(home.path),
        **variables,
    }


def run(server, *args, status=0, **variables):
    with server.home.start("run", *args, env=shell(server, **variables)) as process:
        out, err = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in err) == (status, False), err
    return out, err


def variables_in(output):
    return dict(line.split("=", 1) for line in output.splitlines())


def addresses(server):
    return {one["baseUrl"]: one["url"] for one in server.api.get("/api/upstreams").json()}


def test_each_variable_leads_to_its_own_address_also_in_a_nested_run(server):
    given = {
        "ANTHROPIC_BASE_URL": "https://a.example/",
        "OPENAI_BASE_URL": " https://o.example/v1",
        "OLLAMA_HOST": "0.0.0.0",
    }
    options = ["--provider", "gemini", "--provider", "openai"]
    out, err = run(server, *options, "--", PICLEDGER, "run", "env", "-u", "HOME", **given)
    got = variables_in(out)
    assert [addresses(server)[got[name]] for name in NAMES] == [
        "https://a.example",
        "https://o.example/v1",
        "https://generativelanguage.googleapis.com",
        "http://127.0.0.1:11434",
    ]
    assert (err, "NO_PROXY" in got, list(server.home.work.iterdir())) == ("", False, [])


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("gpu", "http://gpu:11434"),
        (":8000", "http://127.0.0.1:8000"),
        ("'0.0.0.0:8000'", "http://127.0.0.1:8000"),
        ("::", "http://[::1]:11434"),
        ("[fd00::1]:1", "http://[fd00::1]:1"),
        ("gpu/ollama", "http://gpu:11434/ollama"),
        ("http://gpu", "http://gpu"),
        ("https://gpu:1/", "https://gpu:1/"),
        ("ollama.com", "https://ollama.com"),
    ],
)
def test_ollamas_address_is_read_as_its_clients_read_it(given, url):
    assert ollama_url(given) == url


def test_what_cannot_be_run_is_refused(server):
    assert "--provider" in run(server, "env", status=2, OPENAI_BASE_URL=" ")[1]
    assert "not found" in run(server, "--provider", "openai", "no-such", status=127)[1]
    _, err = run(server, "env", status=1, OPENAI_BASE_URL="https://me:secret@o.example")
    assert ("OPENAI_BASE_URL" in err, "secret" in err) == (True, False)


def test_a_network_proxy_in_the_shell_does_not_swallow_the_request(server, model):
    script = (
        "import os, urllib.request as r; r.urlopen(os.environ['OPENAI_BASE_URL'] + '/models');"
        "print(os.environ['no_proxy'], os.environ['NO_PROXY'])"
    )
    server.upstream(model.url)
    variables = {"OPENAI_BASE_URL": model.url, "http_proxy": "http://127.0.0.1:1", "NO_PROXY": "a"}
    out, _ = run(server, sys.executable, "-c", script, **variables)
    assert out.split() == ["a,127.0.0.1"] * 2
    assert [request.path for request in model.requests] == ["/models"]


def test_input_signals_and_the_status_are_the_commands(server):
    script = "trap 'exit 7' TERM; read word; echo $word $$; yes | head -0; read _"
    args = "run", "--provider", "openai", "sh", "-c", script
    for number, status in [(signal.SIGTERM, 7), (signal.SIGKILL, -signal.SIGKILL)]:
        with server.home.start(*args, env=shell(server), stdin=subprocess.PIPE) as process:
            print("hello", file=process.stdin, flush=True)
            assert process.stdout.readline().split() == ["hello", str(process.pid)]
            process.send_signal(number)
            assert (process.wait(), process.stderr.read()) == (status, "")


def test_claude_codes_losses_and_its_overruling_settings_are_named(server, tmp_path):
    (tmp_path / "claude").symlink_to("/usr/bin/true")
    settings = {"env": {"ANTHROPIC_BASE_URL": "https://a.example"}}
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    args = "--provider", "anthropic", tmp_path / "claude"
    _, err = run(server, *args, CLAUDE_CONFIG_DIR=str(tmp_path))
    assert "loses Remote Control" in err
    assert "overrules the shell's" in err


def test_claude_codes_other_back_ends_keep_their_address(server, tmp_path):
    (tmp_path / "claude").symlink_to("/usr/bin/env")
    given = {"ANTHROPIC_BASE_URL": "https://a.example", "CLAUDE_CODE_USE_GATEWAY": "1"}
    out, err = run(server, tmp_path / "claude", **given)
    assert given.items() <= variables_in(out).items()
    assert "CLAUDE_CODE_USE_GATEWAY" in err


def test_a_vendors_address_does_not_overrule_another_in_a_dotenv(server):
    file = server.home.work / ".env"
    file.write_text("\ufeffOPENAI_BASE_URL=https://o.example/v1\nOLLAMA_HOST=0.0.0.0\n")
    try:
        out, err = run(server, "--provider", "openai", "--provider", "ollama", "env")
    finally:
        file.unlink()
    assert [name for name in NAMES if name in variables_in(out)] == ["OLLAMA_HOST"]
    assert f"{file} names another address" in err


def test_a_team_member_gets_their_own_url_and_adds_no_upstream(server, tmp_path):
    token = server.api.post("/api/users", json={"name": "ana"}).json()["token"]
    server.upstream("https://team.example")
    home = tmp_path / "ana"
    team = {"PICLEDGER_URL": server.url, "PICLEDGER_TOKEN": token, "PICLEDGER_HOME": str(home)}
    out, _ = run(server, "env", OPENAI_BASE_URL="https://team.example/v1", **team)
    assert "/ana." in variables_in(out)["OPENAI_BASE_URL"]
    _, err = run(server, "env", status=1, OPENAI_BASE_URL="https://new.example", **team)
    assert "an admin can add one" in err
    assert not home.exists()
