from datetime import timedelta

import pytest

from picledger.config import units


def test_the_environment_beats_the_file_and_a_flag_beats_both(home):
    home.run("config", "set", "pick_ttl", "90 minutes")
    assert home.run("config", "get", "pick_ttl").stdout == "90m\n"
    assert home.run("config", "get", "pick_ttl", pick_ttl="5d").stdout == "5d\n"
    assert home.run("config", "get", "pick_ttl", "--home", "other").stdout == "24h\n"


def test_set_keeps_comments_and_anchors_paths(home):
    home.path.mkdir()
    file = home.path / "config.toml"
    file.write_bytes(b'\xef\xbb\xbf# mine\r\nshow_ttl = "7d"\r\n')
    home.run("config", "set", "roots", "a, b")
    home.run("config", "set", "token", "hush")
    values = home.json("config", "get")
    assert values["roots"] == [str(home.work / "a"), str(home.work / "b")]
    assert (values["show_ttl"], values["token"]) == ("7d", "(hidden)")
    assert file.read_text().startswith("# mine")
    assert home.run("config", "path").stdout == f"{file}\n"
    home.run("config", "set", "show_ttl", "")
    assert home.json("config", "get")["show_ttl"] is None


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("port", "high"),
        ("show_ttl", "30"),
        ("max_storage", "5G"),
        ("public_url", "a.example"),
        ("trusted_proxies", "proxy"),
        ("fetch_allow", "http://a/"),
        ("sweep_interval", "0s"),
        ("prune_older_than", "6m"),
        ("prune_older_than", "0"),
        ("backup_keep", "0"),
    ],
)
def test_a_bad_value_is_one_line_that_names_its_origin(home, name, value):
    (line,) = home.run("serve", status=1, **{name: value}).stderr.splitlines()
    assert f"{name} (from PICLEDGER_{name.upper()})" in line
    home.run("config", "set", name, value, status=2)
    assert not home.path.exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"prot = 1", 'no setting "prot"'),
        (b"show_ttl = 7d", "not valid TOML"),
        ("port = 1".encode("utf-16"), "UTF-8"),
        (b"host = [1]", "host"),
        (b"prune_older_than = 30", "not a duration"),
        (b"backup_dir = false", "not an absolute path"),
    ],
)
def test_a_bad_file_is_one_line(home, content, words):
    home.path.mkdir()
    (home.path / "config.toml").write_bytes(content)
    (line,) = home.run("serve", status=1).stderr.splitlines()
    assert words in line


def test_units():
    assert units.parse_duration(" 1.5 H ") == timedelta(minutes=90)
    assert (units.parse_size("500MB"), units.parse_size("5 gib")) == (500 * 10**6, 5 * 2**30)
    for text in ("3M", "-1d", "1,5h", "d", "1e9s", "999y"):
        with pytest.raises(ValueError, match=text):
            units.parse_duration(text)
