"""`connect` and `disconnect` on configuration files as people keep them."""

import os
import shutil
from pathlib import Path

import pytest

from picledger.connect import command
from picledger.connect.clients import CLIENTS
from picledger.errors import Failure
from picledger.storage import durable

CODEX, GEMINI = ".codex/config.toml", ".gemini/settings.json"
POLICY = ".gemini/policies/picledger.toml"
OPENCODE = ".config/opencode/opencode.jsonc"
LIVED_IN = {
    "opencode": (
        OPENCODE,
        '// mine\n{\n  "theme": "夜", /* dark */\n  "permission": "ask",\n  "mcp": {\n'
        '    "other": {"type": "remote", "url": "https://a.example//b"}, // work\n  },\n}\n',
    ),
    "gemini": (GEMINI, '{\n  "tools": {\n    "allowed": ["ls"]\n  },\n  "mcpServers": null\n}\n'),
    "codex": (
        CODEX,
        '# mine\nmodel = "m"  # 夜\n\n[mcp_servers.other]\ncommand = "x"\n\n# trust\n'
        '[projects."/a"]\ntrust_level = "trusted"\n',
    ),
}
SPELLINGS = {
    "as typed": lambda text: text,
    "Notepad": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "tabs, no last newline": lambda text: text.replace("  ", "\t").rstrip(),
    "empty": lambda text: "",
}


def entry_of(user, client, name):
    group, key = CLIENTS[client].entry
    return user.values(name)[group][key]


@pytest.mark.parametrize("client", CLIENTS)
def test_from_an_empty_home_and_back(user, tmp_path, client):
    assert user.json("connect") == []
    preview = user.json("connect", client, "--approve", "--proxy", "--dry-run")
    assert {file["action"] for file in preview["files"]} == {"create"}
    assert [*tmp_path.rglob("*")] == [user.folder]

    file = user.json("connect", client, "--approve")["files"][0]["path"]
    entry = entry_of(user, client, file)
    words = entry["command"] if client == "opencode" else [entry["command"], *entry["args"]]
    assert Path(words[0]).is_absolute()
    assert shutil.which(words[0])
    is_terminal = client in ("claude-code", "codex", "opencode", "gemini")
    assert words[1:] == (["mcp", "--open"] if is_terminal else ["mcp"])
    wait = {"PICLEDGER_MCP_WAIT": "1800s"} if is_terminal else {}
    variables = {"PICLEDGER_HOME": str(tmp_path / "home"), **wait}
    assert (entry.get("env") or entry["environment"]) == variables
    assert [(s["client"], s["connected"]) for s in user.json("connect")] == [(client, True)]

    connected = user.everything()
    assert "already connected" in user.run("connect", client)
    assert user.everything() == connected
    user.run("disconnect", client)
    assert user.everything() == {}
    assert "Nothing to undo" in user.run("disconnect", client)


@pytest.mark.parametrize(
    ("client", "variable", "name"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
    ],
)
def test_each_folder_of_a_client_is_connected_apart(user, client, variable, name):
    user.run("connect", client)
    usual = user.everything()
    user.run("connect", client, **{variable: user.folder / "my 工作"})
    assert entry_of(user, client, f"my 工作/{name}")
    user.run("disconnect", client, **{variable: user.folder / "my 工作"})
    assert user.everything() == usual


def test_the_desktop_clients_files(user):
    def file_of(client):
        return Path(user.json("connect", client, "--dry-run", **env)["files"][0]["path"])

    env = {"LOCALAPPDATA": user.folder / "Local"}
    assert file_of("cursor") == user.folder / ".cursor/mcp.json"
    apps = file_of("vscode").parents[2]
    assert file_of("vscode") == apps / "Code/User/mcp.json"
    assert file_of("claude-desktop") == apps / "Claude/claude_desktop_config.json"
    packaged = "Local/Packages/Claude_1a2b/LocalCache/Roaming/Claude/claude_desktop_config.json"
    assert user.write(packaged, "{}") == file_of("claude-desktop")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("client", LIVED_IN)
def test_a_lived_in_file_comes_back_byte_for_byte(user, client, spelling):
    name, text = LIVED_IN[client]
    user.write(name, SPELLINGS[spelling](text))
    before = user.everything()
    user.run("connect", client)
    user.run("connect", client, "--approve")
    assert entry_of(user, client, name)["command"]
    if spelling == "Notepad":
        assert user.text(name).count("\n") == user.text(name).count("\r\n")
    user.run("disconnect", client)
    assert user.everything() == before


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("client", LIVED_IN)
def test_later_edits_stay(user, client, again):
    def edited(text):
        text = text.replace("夜", "day").replace('"ls"', '"ls", "cat"')
        return text + ("\n# new\n[tui]\nbell = true\n" if client == "codex" else "// the end\n")

    name, text = LIVED_IN[client]
    user.write(name, text)
    user.run("connect", client, "--approve")
    user.write(name, edited(user.text(name)))
    if again:
        assert "already connected" in user.run("connect", client)
    user.run("disconnect", client)
    assert user.text(name) == edited(text)


def test_additions_to_our_entry_outlive_a_move_and_go_with_the_entry(user, monkeypatch):
    user.run("connect", "codex")
    own = 'NOTE = "x"\n\n[mcp_servers.other]\ncommand = "x"\n'
    user.write(CODEX, user.text(CODEX) + own)
    monkeypatch.setattr(command, "program", lambda: ["/moved/picledger"])
    user.run("connect", "codex")
    entry = entry_of(user, "codex", CODEX)
    assert (entry["command"], entry["env"]["NOTE"]) == ("/moved/picledger", "x")
    user.run("disconnect", "codex")
    assert user.values(CODEX) == {"mcp_servers": {"other": {"command": "x"}}}


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_entry_of_the_users_own_is_put_back(user, is_edited):
    own = {"type": "http", "url": "http://127.0.0.1:1/mcp", "headers": {"A": "b"}, "timeout": 5}
    user.write(".claude.json", {"numStartups": 1, "mcpServers": {"picledger": own}})
    user.run("connect", "claude-code")
    entry = entry_of(user, "claude-code", ".claude.json")
    assert (entry["type"], set(entry)) == ("stdio", {"type", "timeout", "command", "args", "env"})
    if is_edited:
        user.write(".claude.json", user.values(".claude.json") | {"numStartups": 2})
    assert "of your own" in user.run("disconnect", "claude-code")
    user.run("disconnect", "claude-code")
    assert entry_of(user, "claude-code", ".claude.json") == own


def test_disconnect_never_takes_an_entry_that_was_written_by_hand(user):
    variables = {"PICLEDGER_HOME": user.env["PICLEDGER_HOME"]}
    own = {"mcpServers": {"picledger": {"command": "picledger", "args": ["mcp"], "env": variables}}}
    user.write(".cursor/mcp.json", own)
    assert "of your own" in user.run("disconnect", "cursor")

    own["mcpServers"]["picledger"]["command"] = str(user.folder / "bin/picledger")
    user.write(".cursor/mcp.json", own)
    for step in ("connect", "disconnect", "disconnect"):
        user.run(step, "cursor")
    assert user.values(".cursor/mcp.json") == own


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers]\npicledger.command = "picledger"\n',
        'developer_instructions = """\n[mcp_servers.picledger]\n"""\n',
    ],
)
def test_codexs_file_stays_valid_however_it_is_spelled(user, text):
    before = user.values(user.write(CODEX, text))
    user.run("connect", "codex", "--approve")
    assert entry_of(user, "codex", CODEX)["required"]
    user.write(CODEX, "# edited\n" + user.text(CODEX))
    user.run("disconnect", "codex")
    assert user.values(CODEX) == before


def test_geminis_list_of_allowed_servers_gets_ours_but_writing_still_asks(user):
    user.write(GEMINI, {"mcp": {"allowed": ["other"]}, "policyPaths": ["/mine"]})
    user.run("connect", "gemini")
    settings, (rule,) = user.values(GEMINI), user.values(POLICY)["rule"]
    assert settings["mcp"] == {"allowed": ["other", "picledger"]}
    assert settings["policyPaths"] == ["/mine", str(user.folder / POLICY)]
    assert (rule["toolName"], rule["decision"]) == ("save_images", "ask_user")


@pytest.mark.parametrize("own", ["", '[[rule]]\ntoolName = "ls"\ndecision = "deny"\n'])
def test_geminis_policy_file_keeps_the_users_rules_and_comments(user, own):
    before = user.values(user.write(POLICY, own))
    user.run("connect", "gemini", "--approve")
    *rules, ours = user.values(POLICY)["rule"]
    assert (rules, ours["mcpName"]) == (before.get("rule", []), "picledger")
    assert "save_images" not in ours["toolName"]
    user.write(POLICY, "# mine\n" + user.text(POLICY))
    assert "already connected" in user.run("connect", "gemini")
    user.run("connect", "gemini", "--no-approve")
    assert (user.values(POLICY), "# mine" in user.text(POLICY)) == (before, True)


def test_claude_desktop_is_to_be_quit_first_and_what_it_wrote_back_goes_at_the_second_try(user):
    report = user.json("connect", "claude-desktop")
    assert "Quit Claude Desktop first" in report["notes"][-1]
    file = report["files"][0]["path"]
    in_its_memory = user.text(file)
    assert "Quit Claude Desktop first" in user.run("disconnect", "claude-desktop")
    user.write(file, in_its_memory)
    user.run("disconnect", "claude-desktop")
    assert user.values(file) == {"mcpServers": {}}


def test_approval_leaves_out_the_tool_that_writes_and_can_be_taken_back(user):
    mine = {"permissions": {"allow": ["Bash(ls)", "mcp__picledger__read_image"]}}
    user.write(".claude/settings.json", mine)
    assert "--approve" in user.run("connect", "claude-code")
    user.run("connect", "claude-code", "--approve")
    assert user.json("connect", "claude-code")["approve"]
    allowed = user.values(".claude/settings.json")["permissions"]["allow"]
    tools = [
        "read_image",
        "show_images",
        "ask_user_choice",
        "wait_for_choice",
        "find_images",
        "read_inbox",
    ]
    assert allowed == ["Bash(ls)", *(f"mcp__picledger__{tool}" for tool in tools)]
    user.run("connect", "claude-code", "--no-approve")
    assert user.values(".claude/settings.json") == mine


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n  "a": 1\n  "b": 2}', "line 3"),
        ("[]", "JSON object"),
        ("{,}", "line 1"),
        ("{}".encode("utf-16"), "UTF-8"),
        ('{"permissions": []}', "permissions is not an object"),
        ('{"permissions": {"allow": "all"}}', "permissions.allow is not a list"),
    ],
)
def test_if_one_file_cannot_be_parsed_none_changes(user, content, cause):
    file = user.write(".claude/settings.json", content)
    before = user.everything()
    message = user.run("connect", "claude-code", "--approve", status=1)
    assert str(file) in message
    assert cause in message
    assert user.everything() == before


def test_if_one_file_cannot_be_written_none_changes(user, monkeypatch):
    def replace(path, data, write=durable.replace):
        if path.name == "settings.json":
            raise Failure("the disk is full")
        write(path, data)

    user.write(".claude.json", "{}")
    user.write(".claude/settings.json", "{}")
    before = user.everything()
    monkeypatch.setattr(durable, "replace", replace)
    user.run("connect", "claude-code", "--approve", status=1)
    assert user.everything() == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has other permissions")
def test_a_linked_file_that_gets_a_token_is_private_until_it_is_disconnected(user):
    target = user.write("dotfiles/cursor.json", '{"mcpServers": {"x": {"env": {"KEY": "sk-1"}}}}')
    (user.folder / ".cursor").mkdir()
    (user.folder / ".cursor/mcp.json").symlink_to(target)
    before = user.everything()
    team = {"PICLEDGER_URL": "http://127.0.0.1:1/", "PICLEDGER_TOKEN": "t" * 40}
    assert "t" * 40 not in user.run("connect", "cursor", "--dry-run", **team)
    user.run("connect", "cursor", **team)
    variables = entry_of(user, "cursor", target)["env"]
    assert (variables[command.URL], variables[command.TOKEN]) == ("http://127.0.0.1:1", "t" * 40)
    assert target.stat().st_mode & 0o777 == 0o600
    (record,) = Path(user.env["PICLEDGER_HOME"]).glob("connections/*")
    assert "sk-1" not in record.read_text()
    user.run("disconnect", "cursor")
    assert user.everything() == before


def test_disconnect_finds_its_record_in_another_home_or_does_without(user, tmp_path):
    user.write(GEMINI, "{ }")
    user.run("connect", "gemini", "--approve", "--home", tmp_path / "first")
    user.run("connect", "gemini", "--home", tmp_path / "second")
    user.run("disconnect", "gemini")
    assert user.text(GEMINI) == "{ }"

    user.run("connect", "gemini")
    shutil.rmtree(tmp_path / "home")
    assert "record" in user.run("disconnect", "gemini")
    assert user.values(GEMINI) == {"mcpServers": {}}


def test_a_lone_surrogate_in_our_entry_is_replaced_and_put_back(user):
    entry = {"command": "\ud83d", "env": {"PICLEDGER_HOME": "/\ud83d", "\udc00": "a"}}
    file = user.write(".cursor/mcp.json", {"mcpServers": {"picledger": entry}})
    assert user.json("connect")[0]["connected"]
    assert "is gone" in user.run("doctor", status=1, PICLEDGER_PORT=0)
    user.run("connect", "cursor")
    file.write_text(file.read_text() + "\n")  # so that it is not restored byte for byte
    user.run("disconnect", "cursor")
    assert user.values(".cursor/mcp.json") == {"mcpServers": {"picledger": entry}}
