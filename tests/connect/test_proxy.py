"""`connect --proxy` finds each client's provider. No request is sent to any of them."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from picledger.client import launch
from picledger.config import settings
from picledger.connect import routing
from picledger.connect.formats import dotenv
from picledger.connect.upstreams import ServerUpstreams
from picledger.proxy import base_urls
from tests.support.origin import origin

CLAUDE, CODEX = ".claude/settings.json", ".codex/config.toml"
GEMINI, OPENCODE = ".gemini/settings.json", ".config/opencode/opencode.json"
GATEWAY = "https://llm.example/v1"
OWN_PROVIDER = f'model_provider = "work"\n[model_providers.work]\nbase_url = "{GATEWAY}" # ours\n'
CATALOGUE = {"deepseek": {"api": GATEWAY, "models": {"m": {}}}}

KEY_LOGIN = {GEMINI: {"security": {"auth": {"selectedType": "gemini-api-key"}}}}


def claude_at(url, **more):
    return {CLAUDE: {"env": {"ANTHROPIC_BASE_URL": url, **more}}}


def opencode_with(**provider):
    return {OPENCODE: {"model": "anthropic/m", "provider": {"anthropic": provider}}}


# The client, its files, the shell's variables, and where its requests went.
PROVIDERS = [
    (
        "claude-code",
        {CLAUDE: {"env": {"ANTHROPIC_BASE_URL": GATEWAY}}},
        {"ANTHROPIC_BASE_URL": "https://unused.example"},
        GATEWAY,
    ),
    ("codex", {".codex/auth.json": {"OPENAI_API_KEY": "k"}}, {}, "https://api.openai.com/v1"),
    (
        "codex",
        {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {}}},
        {"OPENAI_BASE_URL": "https://unused.example"},
        "https://chatgpt.com/backend-api/codex",
    ),
    ("codex", {CODEX: OWN_PROVIDER}, {}, GATEWAY),
    ("gemini", KEY_LOGIN, {}, "https://generativelanguage.googleapis.com"),
    (
        "gemini",
        KEY_LOGIN | {".env": f'GEMINI_API_KEY=k\nGOOGLE_GEMINI_BASE_URL="{GATEWAY}"'},
        {},
        GATEWAY,
    ),
    ("opencode", opencode_with(api=GATEWAY), {}, GATEWAY),
    ("opencode", opencode_with(), {}, "https://api.anthropic.com/v1"),
    (
        "opencode",
        {
            OPENCODE: {"provider": {"a": {}, "work": {"options": {"baseURL": GATEWAY}}}},
            f"{OPENCODE}c": {"model": "work/big/one"},
        },
        {"OPENAI_BASE_URL": "https://unused.example"},
        GATEWAY,
    ),
    (
        "opencode",
        {
            ".local/state/opencode/model.json": {
                "recent": [{"providerID": "deepseek", "modelID": "m"}]
            },
            ".cache/opencode/models.json": CATALOGUE,
        },
        {},
        GATEWAY,
    ),
]
REFUSALS = [
    ("claude-code", {}, {}, "`picledger run --provider anthropic -- claude`"),
    ("claude-code", claude_at("https://API.anthropic.com/"), {}, "Remote Control"),
    ("claude-code", {}, {"ANTHROPIC_BASE_URL": GATEWAY}, "only in this shell's ANTHROPIC"),
    ("claude-code", {}, {"ANTHROPIC_BASE_URL": GATEWAY}, "`picledger run -- claude`"),
    ("claude-code", claude_at(GATEWAY, CLAUDE_CODE_USE_BEDROCK="1"), {}, "BEDROCK"),
    ("claude-code", claude_at(GATEWAY), {"CLAUDE_CODE_USE_MANTLE": "1"}, "MANTLE"),
    ("claude-code", claude_at(GATEWAY, CLAUDE_CODE_USE_ANTHROPIC_AWS="true"), {}, "_AWS"),
    ("claude-code", claude_at(GATEWAY, CLAUDE_CODE_USE_GATEWAY="1"), {}, "USE_GATEWAY"),
    ("codex", {}, {"OPENAI_BASE_URL": GATEWAY}, "only in this shell's OPENAI"),
    ("codex", {CODEX: 'cli_auth_credentials_store = "keyring"'}, {}, "forced_login_method"),
    ("gemini", {}, {"GEMINI_API_KEY": "k"}, "no login"),
    ("gemini", KEY_LOGIN, {"GOOGLE_GEMINI_BASE_URL": GATEWAY}, "only in this shell's GOOGLE"),
    ("gemini", KEY_LOGIN | {"../.env": "A=1"}, {}, "would hide"),
    ("gemini", {GEMINI: {"security": {"auth": {"selectedType": "oauth-personal"}}}}, {}, "API key"),
    ("opencode", opencode_with(), {"ANTHROPIC_BASE_URL": GATEWAY}, "only in this shell's"),
    ("opencode", opencode_with(options={"baseURL": "{env:AT}"}), {"AT": GATEWAY}, "{env:AT}"),
    ("opencode", opencode_with(api="https://${AT}/v1"), {"AT": "llm.example"}, "${AT}"),
    ("opencode", {}, {"ANTHROPIC_API_KEY": "k"}, "its model is unknown"),
    ("opencode", {".local/share/opencode/auth.json": {"openai": {"type": "oauth"}}}, {}, "OAuth"),
    ("opencode", {}, {}, '"model"'),
    ("cursor", {}, {}, "no setting"),
]


def upstreams(user):
    return {
        one["name"]: one for one in json.loads(user.run("upstreams", "--json").split("\n", 1)[1])
    }


def holding(user, text):
    return [path for path, (_, data) in user.everything().items() if text.encode() in (data or b"")]


def claudes_url(user):
    return user.values(CLAUDE)["env"]["ANTHROPIC_BASE_URL"]


@pytest.mark.parametrize(("client", "files", "shell", "url"), PROVIDERS)
def test_the_present_provider_becomes_an_upstream_once(served, client, files, shell, url):
    served.write_all(files)
    before = served.everything()
    assert url in served.run("connect", client, "--proxy", "--dry-run", **shell)
    assert (served.everything(), upstreams(served)) == (before, {})

    printed = served.run("connect", client, "--proxy", **shell)
    assert "already connected" in served.run("connect", client, "--proxy", ANTHROPIC_API_KEY="k")
    (upstream,) = upstreams(served).values()
    (file,) = holding(served, upstream["baseUrl"])
    assert (upstream["url"], file.stat().st_mode & 0o077) == (url, 0)
    assert upstream["baseUrl"] not in printed
    ending = "/backend-api/codex"
    assert bool(holding(served, f'{upstream["baseUrl"]}{ending}"')) == url.endswith(ending)
    assert served.json("connect")[0]["upstream"] == upstream["name"]
    served.run("disconnect", client)
    assert served.everything() == before


@pytest.mark.parametrize(("client", "files", "shell", "cause"), REFUSALS)
def test_a_client_that_cannot_use_the_proxy_gets_the_tools(served, client, files, shell, cause):
    served.write_all(files)
    assert cause in served.run("connect", client, "--proxy", **shell)
    assert not holding(served, "/llm/")
    (state,) = served.json("connect")
    assert (state["connected"], state["upstream"], upstreams(served)) == (True, None, {})


def test_clients_share_an_upstream_and_change_none(served):
    served.run("upstreams", "add", "llm.example", "https://other.example")
    served.write_all(claude_at("https://llm.example") | opencode_with(options={"baseURL": GATEWAY}))
    served.run("connect", "claude-code", "--proxy")
    served.run("connect", "opencode", "--proxy")
    known = upstreams(served)
    assert [one["url"] for one in known.values()] == [
        "https://other.example",
        "https://llm.example",
    ]
    assert claudes_url(served) == known["llm.example-2"]["baseUrl"]
    options = served.values(OPENCODE)["provider"]["anthropic"]["options"]
    assert options == {"baseURL": f"{claudes_url(served)}/v1"}


def test_a_request_whose_variable_names_another_address_is_not_sent_on(served, model):
    served.run("upstreams", "add", "mine", model.url)
    ours = upstreams(served)["mine"]["baseUrl"]

    def send(value):
        headers = {base_urls.VARIABLE_HEADER: f"AT={value}".strip()}
        return httpx.get(f"{ours}/v1/models?a=b", headers=headers, trust_env=False)

    same = ["", model.url, f"{model.url}/v1/", f" {model.url.upper()}", f"{ours}/v1"]
    assert [send(value).status_code for value in same] == [200] * len(same)
    other = [
        GATEWAY,
        f"{model.url}/v",
        f"{model.url}/team/v1",
        model.url[:-1],
        "http://a:pw@b",
        "[",
    ]
    for refusal in map(send, [*other, ours.replace("/mine/", "/other/")]):
        assert (refusal.status_code, "pw" in refusal.text) == (400, False)
        assert "unset AT" in refusal.text
    assert [base_urls.VARIABLE_HEADER in sent.headers for sent in model.requests] == [False] * 5


def test_a_network_proxy_in_claude_codes_settings_is_used_behind_ours(served, server):
    served.write_all(claude_at(GATEWAY, HTTPS_PROXY="http://127.0.0.1:1"))
    before = served.everything()
    try:
        printed = served.run("connect", "claude-code", "--proxy", NO_PROXY="corp")
        assert ("Warning" in printed, "when those change" in printed) == (False, True)
        assert served.values(CLAUDE)["env"]["no_proxy"] == "corp,127.0.0.1"
        later = served.run("doctor", status=1, NO_PROXY="corp,lab")  # its network proxy is closed
        assert "lacks this shell's lab" in later
        assert "http://127.0.0.1:1" in (server.home.path / "config.toml").read_text()
    finally:
        for name in ("outbound_proxy", "outbound_no_proxy"):
            served.run("config", "set", name, "none")
    served.run("disconnect", "claude-code")
    assert served.everything() == before


def test_a_list_of_exceptions_in_its_settings_is_extended_and_none_is_added(served, model):
    served.write_all(claude_at(model.url, HTTP_PROXY="http://127.0.0.1:1", NO_PROXY="corp"))
    served.run("connect", "claude-code", "--proxy", NO_PROXY="unused", no_proxy="lab")
    settings = served.values(CLAUDE)["env"]
    assert (settings["NO_PROXY"], "no_proxy" in settings) == ("corp,127.0.0.1", False)
    assert "lacks" not in served.run("doctor", NO_PROXY="lab", no_proxy="lab")


def test_opencode_does_not_use_a_team_server_that_ignores_its_variable(user):
    def as_an_earlier_release(handler):
        upstream = {"name": "a", "url": "https://api.anthropic.com", "readImage": "auto"}
        listed = [upstream | {"baseUrl": f"{url}/llm/a/{'0' * 32}"}]
        handler.answer(body=json.dumps(listed).encode())

    user.write_all(opencode_with())
    with origin(as_an_earlier_release) as url:
        printed = user.run("connect", "opencode", "--proxy", PICLEDGER_URL=url, PICLEDGER_TOKEN="t")
    assert "its admin must upgrade it" in printed
    assert not holding(user, "/llm/")


def test_opencode_uses_a_team_server_that_checks_its_variable(served, server):
    served.run("upstreams", "add", "anthropic", "https://api.anthropic.com")
    served.write_all(opencode_with())
    team = {"PICLEDGER_URL": server.url, "PICLEDGER_TOKEN": server.token}
    assert served.json("connect", "opencode", "--proxy", **team)["upstream"] == "anthropic"


def test_the_proxy_is_never_its_own_upstream(served, server):
    served.run("upstreams", "add", "mine", GATEWAY)
    ours = upstreams(served)["mine"]["baseUrl"]
    served.write_all(claude_at(ours) | KEY_LOGIN)
    served.run("connect", "claude-code", "--proxy")
    served.write(".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={ours.replace(f':{server.port}', ':1')}")
    served.run("connect", "gemini", "--proxy")
    assert list(upstreams(served)) == ["mine"]
    assert [*dotenv.parse(served.text(".gemini/.env")).values()] == [claudes_url(served)] == [ours]

    served.write(CODEX, f'openai_base_url = "https://team.example/llm/mine/{"0" * 32}"')
    assert "your provider's own URL" in served.run("connect", "codex", "--proxy", status=1)
    served.write(CODEX, f'openai_base_url = "http://localhost:{server.port}/llm/mine"')
    assert "your provider's own URL" in served.run("connect", "codex", "--proxy", status=1)
    assert "this proxy's own" in served.run("upstreams", "add", "mine", ours, status=2)
    assert [one["url"] for one in upstreams(served).values()] == [GATEWAY]


def test_an_upstream_that_took_the_name_of_a_removed_one_does_not_get_its_key(served):
    served.write_all(claude_at("http://127.0.0.1:1"))
    name = served.json("connect", "claude-code", "--proxy")["upstream"]
    served.run("upstreams", "rm", name)
    served.run("upstreams", "add", name, "http://127.0.0.1:2")
    name = served.json("connect", "claude-code")["upstream"]
    assert upstreams(served)[name]["url"] == "http://127.0.0.1:1"


def test_programs_that_add_upstreams_at_once_each_get_their_own(served, server):
    def choose(url):
        own = ServerUpstreams(settings.load(home=server.home.path), can_add=True)
        return routing.choose(url, None, own).base_url

    urls = [f"http://127.0.0.1:{port}" for port in range(1, 5)]  # each wants the name `local`
    with ThreadPoolExecutor() as threads:
        chosen = [*threads.map(choose, urls)]
    leads_to = {one["baseUrl"]: one["url"] for one in upstreams(served).values()}
    assert [leads_to.get(base_url) for base_url in chosen] == urls


def test_a_base_url_that_the_user_changed_since_is_theirs(served):
    served.write_all(claude_at("https://first.example"))
    served.run("connect", "claude-code", "--proxy")
    served.write(CLAUDE, {"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    name = served.json("connect", "claude-code")["upstream"]
    assert upstreams(served)[name]["url"] == GATEWAY
    served.run("connect", "claude-code", "--no-proxy")
    assert claudes_url(served) == GATEWAY


def test_what_a_running_client_writes_while_the_server_starts_stays(served, server, monkeypatch):
    served.write_all(claude_at(GATEWAY) | {".claude.json": {"numStartups": 1}})

    def start(_):
        served.write(".claude.json", {"numStartups": 2})
        return server.url

    monkeypatch.setattr(launch, "ensure_running", start)
    served.run("connect", "claude-code", "--proxy")
    assert served.values(".claude.json")["numStartups"] == 2
    assert served.json("connect")[0]["connected"]


def test_a_shell_that_would_bypass_the_proxy_is_named(served):
    shell = {"GOOGLE_GEMINI_BASE_URL": GATEWAY, "HTTPS_PROXY": "http://127.0.0.1:1"}
    served.run("upstreams", "add", "mine", GATEWAY)
    served.write_all(KEY_LOGIN | {".gemini/.env": f"GOOGLE_GEMINI_BASE_URL={GATEWAY}"})
    printed = served.run("connect", "gemini", "--proxy", **shell)
    assert "bypasses the proxy" in printed
    assert "Add 127.0.0.1 to NO_PROXY" in printed


def test_a_team_member_gets_their_own_url_of_an_upstream_that_the_server_has(
    served, server, tmp_path
):
    token = server.api.post("/api/users", json={"name": "ana"}).json()["token"]
    team = {
        "PICLEDGER_URL": server.url,
        "PICLEDGER_TOKEN": token,
        "PICLEDGER_HOME": tmp_path / "ana",
    }
    served.run("upstreams", "add", "anthropic", "https://llm.example")
    # The upstream has the vendor's name, but not its address, and so must not get its key.
    served.write_all(opencode_with())
    before = served.everything()
    assert "upstreams add" in served.run("connect", "opencode", "--proxy", status=1, **team)
    assert served.everything() == before

    served.write_all(claude_at("https://llm.example"))
    served.run("connect", "claude-code", "--proxy", **team)
    assert claudes_url(served).startswith(f"{server.url}/llm/anthropic/ana.")
    assert [file.name for file in holding(served, token)] == [".claude.json"]


def test_a_rule_for_a_name_that_no_upstream_has_gets_a_warning(served):
    served.run("upstreams", "add", "mine", GATEWAY)
    assert "Warning" not in served.run("once", "set", "mine", "--on")
    assert "(there are: mine)" in served.run("once", "set", "mien", "--off")
    assert "Warning" not in served.run("once", "reset", "mien")
    assert "had no rule" in served.run("once", "reset", "mien")


def test_adding_an_upstream_again_keeps_the_options_that_are_not_given(served):
    def add(*options):
        served.run("upstreams", "add", "mine", GATEWAY, *options)
        return upstreams(served)["mine"]["readImage"], upstreams(served)["mine"].get("passHeaders")

    assert add("--pass-header", "Cookie") == ("auto", ["cookie"])
    assert add("--read-image", "absent") == ("absent", ["cookie"])
    assert add("--pass-header", "none") == ("absent", None)


def test_adding_an_upstream_to_a_new_home_starts_its_server(home, model):
    added = home.run("upstreams", "add", "mine", model.url, "--json")
    assert "Started the server" in added.stderr
    assert httpx.get(json.loads(added.stdout)[0]["baseUrl"], trust_env=False).is_success
