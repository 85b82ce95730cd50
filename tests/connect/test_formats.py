"""The editors change one value, and nothing else."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from picledger.connect.formats import dotenv, jsonc, toml

NAMES = st.sampled_from(["a", "b", "//", "/*", 'q"', ",}", "图"])
OBJECTS = st.dictionaries(
    NAMES,
    st.recursive(
        st.none() | st.integers(0, 9) | NAMES,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
        max_leaves=4,
    ),
    max_size=3,
)
GAPS = st.sampled_from(["", " ", "\n", "\n\t", "\r\n", ' // a "note", }\n', "/* , ] \n */"])


def spell(value, draw):
    """Spell a value as JSON, with comments and white space throughout and some trailing commas."""
    if not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, dict):
        items = [
            f"{json.dumps(k)}{draw(GAPS)}:{draw(GAPS)}{spell(v, draw)}" for k, v in value.items()
        ]
    else:
        items = [spell(item, draw) for item in value]
    inside = ",".join(draw(GAPS) + item + draw(GAPS) for item in items)
    inside += ("," if items and draw(st.booleans()) else "") + draw(GAPS)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def comments(text):
    return text.count('a "note"'), text.count("/* , ]")


@settings(max_examples=80)
@given(OBJECTS, st.data())
def test_jsonc_in_any_layout_keeps_its_values_and_comments(values, data):
    text = data.draw(GAPS) + spell(values, data.draw) + data.draw(GAPS)
    assert jsonc.parse(text) == values
    added = jsonc.put(text, ("new", "inner"), [1])
    assert (jsonc.parse(added), comments(added)) == (
        values | {"new": {"inner": [1]}},
        comments(text),
    )
    for name in values:
        assert jsonc.parse(jsonc.put(text, (name,), "x")) == values | {name: "x"}
        rest = {key: value for key, value in values.items() if key != name}
        removed = jsonc.remove(text, (name,))
        assert (jsonc.parse(removed), comments(removed)) == (rest, comments(text))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}", '{\n  "n": 1\n}'),
        ('{"a":0}', '{"a":0, "n": 1}'),
        ('{\n\t"a": 0\n}', '{\n\t"a": 0,\n\t"n": 1\n}'),
        ('{\n  "a": 0 // why\n}', '{\n  "a": 0, // why\n  "n": 1\n}'),
        ('{\n  "a": 0, // why\n}', '{\n  "a": 0, // why\n  "n": 1,\n}'),
        ("{\n  // none yet\n}", '{\n  // none yet\n  "n": 1\n}'),
    ],
)
def test_jsonc_follows_the_files_style_and_removing_is_the_inverse(before, after):
    assert jsonc.put(before, ("n",), 1) == after
    assert jsonc.remove(after, ("n",)) == before


def test_of_a_repeated_name_the_last_counts_and_all_are_removed():
    assert jsonc.put('{"a": 1, "a": 2}', ("a",), 3) == '{"a": 1, "a": 3}'
    assert jsonc.remove('{"a": 1, "a": 2}', ("a",)) == "{}"


@pytest.mark.parametrize(
    "text",
    [
        "",
        '#:schema x.json\nmodel = "m"\n\n# about a\n[s.a]\nx = 1\n\n# about t\n[t]\ny = 2\n',
        "[s.a]\nx = 1\n[[t]]\ny = 2\n[s.b]\nx = 3\n[[t]]\ny = 4\n",
        "s.a.x = 1\n",
        "s = {a = {x = 1}}\n",
        "[s]\na = {x = 1} # why\n",
        '[s]\n\n[t]\ntext = """\n[s.other]\n"""\n',
    ],
)
def test_toml_tables_in_each_spelling(text):
    edited = text
    for keys in [("s", "new", "x"), ("s", "new", "env", "A"), ("s", "new", "y"), ("top",)]:
        edited = toml.put(edited, keys, "v")
    assert toml.parse(edited)["s"]["new"] == {"x": "v", "env": {"A": "v"}, "y": "v"}
    assert edited.startswith("#:schema") == text.startswith("#:schema")
    assert toml.remove(toml.remove(edited, ("s", "new")), ("top",)) == text


def test_dotenv_keeps_quotes_exports_and_comments():
    text = '# A=0\nexport A = "1" # why\nB=2 # too\nC="two\nA=lines"\nD=\nE=\'\''
    assert dotenv.parse(text) == {"A": "1", "B": "2", "C": "two\nA=lines", "D": "", "E": ""}
    assert dotenv.put(dotenv.put(text, ("A",), "x"), ("B",), "y") == (
        text.replace('"1"', '"x"').replace("B=2", "B=y")
    )
    assert dotenv.remove(dotenv.put(text, ("N",), "x"), ("N",)) == f"{text}\n"
