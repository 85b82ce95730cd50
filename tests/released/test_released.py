"""What a released version stored opens whole, and its conversations keep their receipts."""

import json
import shutil
from pathlib import Path

import pytest

from picledger.proxy.formats import route_for
from picledger.proxy.ledger.identity import reply_hash
from picledger.storage.files import digest
from tests.support.api import expect

RELEASES = [Path(__file__).with_name(schema) for schema in ("0004", "0007", "0018")]
FINGERPRINTS = json.loads((RELEASES[0] / "fingerprints.json").read_bytes())

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def expected_of(release):
    return json.loads((release / "expected.json").read_bytes())


def includes(actual, expected):
    """Return whether `actual` holds all of `expected`. A later release may add fields."""
    if isinstance(expected, dict):
        return all(key in actual and includes(actual[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(includes, actual, expected))
    return actual == expected


def serve(home, model):
    # The upstream's URL is part of each receipt, so the scripted model stands in as its HTTP proxy.
    return home.serve(env={"http_proxy": model.url, "no_proxy": "127.0.0.1"})


def local(server, url):
    return url.replace("https://pictures.test", server.url)


def check_whole(server, model, expected):
    check_counts(server, expected)
    check_links(server, expected)
    if "users" in expected:
        check_team(server, expected)
    check_conversations(server, model, expected)
    more = expected["answers"][f"/api/picks/{expected['pending']}"]["questions"][1]
    answers = [{"id": "more", "selected": [more["options"][1]["label"]]}]
    expect(server.web.post(f"/ask/{expected['pending']}/answer", json={"answers": answers}))


def check_counts(server, expected):
    verified = server.home.json("verify")
    assert (verified["images"], verified["usageDrift"]) == (expected["stats"]["images"], 0)
    assert server.home.json("once")["saved"] == expected["saved"]
    pinned = server.home.json("ls", "--pinned")["shows"]
    assert [show["id"] for show in pinned] == [expected["pinned"]]
    for kind, text in (
        ("shows", lambda show: show["images"][-1]["caption"]),
        ("picks", lambda pick: pick["questions"][0]["question"]),
    ):
        for item in expect(server.api.get(f"/api/{kind}"))["items"]:
            words = f"{item['sessionId'] or ''} {text(item)[:99]}".upper()
            found = expect(server.api.get(f"/api/{kind}", params={"q": words}))
            assert item["id"] in [one["id"] for one in found["items"]]


def check_links(server, expected):
    for path, answer in expected["answers"].items():
        assert includes(expect(server.api.get(path)), answer), path
        if "url" in answer:
            assert server.web.get(local(server, answer["url"])).status_code == 200
            offered = answer["questions"][0] if answer.get("status") == "pending" else {}
            for image in answer.get("images") or answer.get("chosen") or offered.get("images", []):
                url = local(server, image["url"])
                assert digest(server.web.get(url).content) == image["id"]
                assert server.web.get(f"{url}?size=thumb").status_code == 200


def auth(expected, name):
    return {"Authorization": f"Bearer {expected['tokens'][name]}"} if name != "admin" else {}


def check_team(server, expected):
    users = expect(server.api.get("/api/users"))
    for user, before in zip(users, expected["users"], strict=True):
        held = expect(server.api.get("/api/stats", params={"owner": user["name"]}))
        assert user["bytes"] == held["bytes"] + held["textBytes"]
        # Before schema 0010, a user's bytes left out their texts.
        counted = user["bytes"] if "textBytes" in expected["stats"] else held["bytes"]
        assert user | {"lastUsedAt": before["lastUsedAt"], "bytes": counted} == before
    for name, status in (("design", 200), ("ops", 200), ("former", 401)):
        assert server.api.get("/api/me", headers=auth(expected, name)).status_code == status
    upload = server.api.get(f"/api/images/{expected['upload']}", headers=auth(expected, "design"))
    assert digest(upload.content) == expected["upload"]
    trail = expect(server.api.get("/api/audit"))["items"]
    assert [entry for entry in trail if entry in expected["audit"]] == expected["audit"]
    assert includes(server.once_report()["learned"], expected["learned"])


def check_conversations(server, model, expected):
    for request in expected["proxied"]:
        own = auth(expected, request.get("user", "admin"))
        upstream = expect(server.api.get("/api/upstreams", headers=own))[0]
        url = local(server, upstream["baseUrl"]) + request["path"]
        server.web.post(url, json=request["body"], headers=request["headers"]).raise_for_status()
        assert model.requests[-1].body == request["forwarded"]
    projection, ticket = expected["projection"], expected["ticket"]
    projected = expect(server.api.post("/api/once/project", json=projection["request"]))
    assert projected == projection["answer"]
    server.api.post("/api/once/commit", json={"ticket": ticket["id"]}).raise_for_status()
    assert expect(server.api.post("/api/once/project", json=ticket["request"]))["offloaded"]


@each_release
def test_a_released_home_opens_whole(home, model, release):
    shutil.copytree(release / "home", home.path)
    server, expected = serve(home, model), expected_of(release)
    assert includes(home.json("stats"), expected["stats"])
    check_whole(server, model, expected)


@each_release
@pytest.mark.both_back_ends
def test_a_released_backup_restores_whole(home, model, release):
    home.run("restore", release / "backup")
    home.run("users", "resume", "--all")
    check_whole(serve(home, model), model, expected_of(release))


@pytest.mark.parametrize("case", FINGERPRINTS, ids=lambda case: case["path"])
def test_a_conversation_has_the_fingerprints_that_it_was_stored_under(case):
    conversation = route_for(case["path"]).format.read_request(case["body"])
    assert [inline.prefix_hash for inline in conversation.images] == case["images"]
    replies = [reply_hash(("/v1", "m"), at, reply) for at, reply in enumerate(conversation.replies)]
    assert replies == case["replies"]
