"""`doctor` finds each fault, and its remedy works. Upstreams here are on loopback."""

import json
import socket
import sys

import pytest

from picledger.cli.checks import server as server_checks
from picledger.cli.checks import upstreams as upstream_checks
from picledger.config import instance
from picledger.connect import command, operations, records, routing
from picledger.connect.clients.gemini import Gemini
from tests.support.origin import origin
from tests.support.processes import free_port

CLAUDE = ".claude/settings.json"


def faults(user, **env):
    """Run `doctor`, and return each fault as its check's name and its whole text."""
    found = user.json("doctor", status=1, **env)["checks"]
    return [(c["check"], f"{c['detail']} {c['remedy']}") for c in found if c["status"] == "fault"]


def only_fault(user, check, **env):
    ((name, words),) = faults(user, **env)
    assert name == check
    return words


@pytest.fixture
def provider():
    with origin(lambda handler: handler.answer(404)) as url:
        yield url


def test_before_the_first_start_nothing_is_started_or_made(user, tmp_path):
    assert "picledger serve" in user.run("doctor", PICLEDGER_PORT=0)
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "--port" in only_fault(user, "port", PICLEDGER_PORT=other.getsockname()[1])
    assert [*tmp_path.rglob("*")] == [user.folder]

    assert "port" in only_fault(user, "home", PICLEDGER_PORT="eighty")
    assert "folder" in only_fault(user, "home", PICLEDGER_HOME=user.write("file", ""))


def test_a_sound_set_up_passes_every_check(served, provider):
    served.write(CLAUDE, {"env": {"ANTHROPIC_BASE_URL": provider}})
    served.run("connect", "claude-code", "--proxy")
    printed = served.run("doctor", "--json")
    found = {one["check"]: one["status"] for one in json.loads(printed)["checks"]}
    assert found.pop("fonts") != "fault"
    names = ["home", "server", "version", "port", "links", "clients", "upstreams"]
    assert found == dict.fromkeys(names, "ok")
    assert "/llm/" not in printed


def test_faults_of_the_server(served, server, provider, monkeypatch):
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert "public_url" in only_fault(served, "links", PICLEDGER_PUBLIC_URL=nowhere)
    assert "404" in only_fault(served, "links", PICLEDGER_PUBLIC_URL=provider)
    assert "PICLEDGER_URL" in only_fault(served, "server", PICLEDGER_URL=nowhere)
    stranger = {"PICLEDGER_URL": server.url, "PICLEDGER_TOKEN": "t" * 40}
    assert "PICLEDGER_TOKEN" in only_fault(served, "server", **stranger)
    assert f"ssh -L {server.port}:" in served.run("doctor", SSH_CONNECTION="a")
    with monkeypatch.context() as upgraded:
        upgraded.setattr(server_checks, "__version__", "99")
        assert "picledger stop" in only_fault(served, "version")
    served.run("upstreams", "add", "gone", nowhere)
    assert f"cannot reach {nowhere}" in only_fault(served, "upstreams")


def test_faults_are_found_while_the_server_is_stopped(served, server, provider, monkeypatch):
    nowhere, last = f"http://127.0.0.1:{free_port()}", free_port()
    served.run("upstreams", "add", "there", provider)
    monkeypatch.setattr(instance, "running", lambda _: None)
    monkeypatch.setattr(instance, "last_port", lambda _: last)
    printed = served.run("doctor")
    assert f"serve --detach --port {last}" in printed
    assert f"{provider} answers" in printed
    assert "another program" in only_fault(served, "port", PICLEDGER_PORT=server.port)
    served.run("upstreams", "add", "gone", nowhere)
    assert f"cannot reach {nowhere}" in only_fault(served, "upstreams")


def test_an_upstream_that_leads_back_to_the_proxy_is_a_fault(served, server, provider):
    own = server.api.put("/api/upstreams/loop", json={"url": provider}).json()["baseUrl"]
    server.api.put("/api/upstreams/loop", json={"url": own})
    assert "leads back" in only_fault(served, "upstreams")


def test_faults_of_a_client_end_when_it_is_connected_again(served, server, provider, monkeypatch):
    def mend(cause):
        assert cause in only_fault(served, "clients")
        served.run("connect", "claude-code", "--proxy")
        served.run("doctor")

    with monkeypatch.context() as before_the_move:
        before_the_move.setattr(command, "program", lambda: [str(served.folder / "old/picledger")])
        served.write(CLAUDE, {"env": {"ANTHROPIC_BASE_URL": provider}})
        served.run("connect", "claude-code", "--proxy")
    mend("is gone")
    (served.folder / CLAUDE).chmod(0o644)
    mend("other users can read")
    served.run("upstreams", "rm", "local")
    mend("removed upstream")

    # As if the server had been on another port when it was connected.
    (record,) = server.home.path.glob("connections/claude-code-*")
    for file in (record, served.folder / CLAUDE):
        file.write_text(file.read_text().replace(f":{server.port}/", ":1/"))
    mend("old port")
    assert [one["url"] for one in server.api.get("/api/upstreams").json()] == [provider]

    served.write(".claude.json", "{}")
    mend("our entry is gone")

    served.write(".claude.json", "{")
    assert "cannot parse" in only_fault(served, "clients")


def test_a_changed_provider_is_noticed(served, provider):
    config = served.write(".codex/config.toml", f'openai_base_url = "{provider}"')
    served.run("connect", "codex", "--proxy")
    config.write_text(
        f'model_provider = "b"\n{config.read_text()}[model_providers.b]\nbase_url = "b"'
    )
    assert "provider or its login has changed" in only_fault(served, "clients")


@pytest.fixture
def connect_as_0_2_0(served, monkeypatch):
    """Return a function that connects as release 0.2.0 did, whatever the rules say today."""

    def connect(name, file, keys, url, variables):
        def use_proxy(client, upstreams, earlier):
            provider = routing.Provider(None, url, served.folder / file, keys)
            choice = routing.choose(url, None, upstreams)
            client.use_proxy(provider, choice.base_url)
            return records.ProxyRoute(choice.upstream.name, url, variables), choice

        with monkeypatch.context() as old:
            old.setattr(operations, "_use_proxy", use_proxy)
            served.run("connect", name, "--proxy")

    monkeypatch.setattr(upstream_checks, "check", lambda *_, **__: [])  # it would dial the vendors
    return connect


OPENCODE = ".config/opencode/opencode.json", ("provider", "anthropic", "options", "baseURL")


@pytest.mark.parametrize(
    ("name", "file", "keys", "variable"),
    [
        ("claude-code", CLAUDE, ("env", "ANTHROPIC_BASE_URL"), None),
        ("claude-code", CLAUDE, ("env", "ANTHROPIC_BASE_URL"), "ANTHROPIC_BASE_URL"),
        ("codex", ".codex/config.toml", ("openai_base_url",), "OPENAI_BASE_URL"),
        ("gemini", ".gemini/.env", ("GOOGLE_GEMINI_BASE_URL",), "GOOGLE_GEMINI_BASE_URL"),
        ("opencode", *OPENCODE, "ANTHROPIC_BASE_URL"),
    ],
)
def test_a_connection_that_the_rules_now_forbid_is_a_fault_until_it_is_made_again(
    served, connect_as_0_2_0, name, file, keys, variable
):
    served.write(OPENCODE[0], {"model": "anthropic/m"})
    served.write(
        ".gemini/settings.json", {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    )
    url = "https://llm.example" if variable else "https://api.anthropic.com"
    connect_as_0_2_0(name, file, keys, url, {variable: url} if variable else {})
    assert "must not use the proxy" in only_fault(served, "clients")
    assert "no longer uses the proxy" in served.run("connect", name)
    assert not [data for _, data in served.everything().values() if b"/llm/" in (data or b"")]
    served.run("doctor")


def test_opencode_is_at_fault_until_it_passes_on_its_variable(served, connect_as_0_2_0):
    served.write(OPENCODE[0], {"model": "anthropic/m"})
    connect_as_0_2_0("opencode", *OPENCODE, "https://api.anthropic.com/v1", {})
    assert "overrules ANTHROPIC_BASE_URL" in only_fault(served, "clients")
    assert served.json("connect", "opencode")["upstream"]
    assert "{env:ANTHROPIC_BASE_URL}" in served.text(OPENCODE[0])
    served.run("doctor", ANTHROPIC_BASE_URL="https://api.anthropic.com")
    assert "refuses" in only_fault(served, "clients", ANTHROPIC_BASE_URL="https://llm.example")


def test_opencode_is_at_fault_while_its_base_url_overrules_a_project(served, connect_as_0_2_0):
    served.write(OPENCODE[0], {"model": "groq/m"})
    keys = ("provider", "groq", "options", "baseURL")
    connect_as_0_2_0("opencode", OPENCODE[0], keys, "https://api.groq.com/openai/v1", {})
    assert "overrules another address" in only_fault(served, "clients")
    served.run("connect", "opencode")
    assert set(served.values(OPENCODE[0])["provider"]["groq"]) == {"api", "models"}


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("is_connected_again", [False, True])
def test_geminis_deprecated_approval_is_named_and_taken_out(
    served, monkeypatch, is_edited, is_connected_again
):
    def approve_as_0_3_0(client):
        client.config.add_item(("tools", "allowed"), "mcp_picledger_show_images")

    file = served.write(".gemini/settings.json", {"ui": {}})
    with monkeypatch.context() as old:
        old.setattr(Gemini, "approve", approve_as_0_3_0)
        served.run("connect", "gemini", "--approve")
    if is_edited:
        served.write(file, json.dumps(served.values(file)))
    assert "tools.allowed" in served.run("doctor")
    if is_connected_again:
        served.run("connect", "gemini")
        assert "tools" not in served.values(file)
        assert served.values(".gemini/policies/picledger.toml")["rule"][0]["decision"] == "allow"
        assert "tools.allowed" not in served.run("doctor")
    served.run("disconnect", "gemini")
    assert (served.values(file), [*file.parent.iterdir()]) == ({"ui": {}}, [file])


def test_a_later_dotenv_that_ours_hides_from_gemini_is_a_fault(served, monkeypatch, provider):
    monkeypatch.setattr(upstream_checks, "check", lambda *_, **__: [])  # it would dial Google
    login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    served.write(".gemini/settings.json", login)
    served.run("connect", "gemini", "--proxy")
    served.write(".env", f"GOOGLE_GEMINI_BASE_URL={provider}\n")
    assert "has changed" in only_fault(served, "clients")
    assert provider in served.run("connect", "gemini")
    assert not (served.folder / ".gemini/.env").exists()
    served.run("doctor")


def test_what_an_earlier_release_set_up_gets_the_command_that_mends_it(served):
    entry = {"command": sys.executable, "args": ["-P", "-m", "service", "mcp"]}
    served.write(".cursor/mcp.json", {"mcpServers": {"picledger": entry}})
    assert "picledger connect cursor" in only_fault(served, "clients")
    served.run("connect", "cursor")
    served.write(".dsh/profiles/mine/package.json", {})
    served.write(".dsh/profiles/mine/dsh-plugin-picledger/package.json", {"version": "0.2.0"})
    assert "picledger dsh install --profile mine" in only_fault(served, "clients")
    served.run("dsh", "install", "--profile", "mine")
    assert "dsh: installed" in served.run("doctor")
