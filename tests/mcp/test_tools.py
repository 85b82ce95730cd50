"""The official client, over both transports and both protocol revisions."""

import base64
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import MCPError, types

from tests.support.api import expect, problem, question
from tests.support.mcp import REVISIONS, connect, json_of, over_http, over_stdio
from tests.support.nginx import documented_proxy
from tests.support.pictures import data_uri, encoded, noise, opened, png
from tests.support.processes import wait_until

FIFTEEN_MB = png(1, (2240, 2240))
TOOLS = [
    "show_images",
    "ask_user_choice",
    "wait_for_choice",
    "read_image",
    "find_images",
    "read_inbox",
]


def sent_bytes(result):
    return len(json.dumps(result.model_dump(mode="json", by_alias=True)))


def run_every_tool(agent, server):
    """Call each tool, and return the links that they gave."""
    schemas = json.dumps([tool.input_schema for tool in agent.tools().values()])
    assert not any(word in schemas for word in ("$ref", "anyOf"))

    (server.home.work / "a.png").write_bytes(png(2))
    sources = [{"data": data_uri(FIFTEEN_MB)}, {"path": "a.png"}]
    show = agent.call("show_images", images=[{"image": source} for source in sources])
    assert server.web.get(f"/show/{show['id']}/0").content == FIFTEEN_MB
    assert show["markdown"][1] == f"![image]({show['url']}/1)"
    found = agent.call("find_images", query="A.PNG", since="1h", limit=2)
    assert (found["images"][0]["name"], found["images"][0]["url"]) == ("a.png", f"{show['url']}/1")

    for given, region, size in [
        (show["images"][0]["id"], "10,10,300,200", (300, 200)),
        (show["markdown"][0], [0, 0, 90, 80], (90, 80)),
    ]:
        note, image = agent.result("read_image", id=given, region=region).content
        assert opened(base64.b64decode(image.data)).size == size
        assert "2240x2240" in note.text

    pick = agent.call("ask_user_choice", questions=[question({"A": png(3), "B": None})])
    assert (pick["status"], "wait_for_choice" in pick["note"]) == ("pending", True)
    agent.progress.clear()
    abandoned = agent.start("wait_for_choice", id=pick["id"])
    assert pick["url"] in wait_until(lambda: agent.progress)[0]
    abandoned.cancel()
    waiting = agent.start("wait_for_choice", id=pick["id"])
    assert server.answer(pick, "A").status_code == 200
    answered = json_of(waiting.result())
    assert answered["answers"] == [{"id": "q", "selected": ["A"]}]
    assert answered.keys() == {"id", "status", "answers", "chosen"}

    absent = [{"image": {"path": "absent.png"}}]
    for tool, arguments, words in [
        ("show_images", {"images": absent}, "images[0].image: cannot read"),
        ("ask_user_choice", {"questions": [{"question": "?"}]}, "questions[0].id: is required"),
        ("wait_for_choice", {"id": "../x"}, "not_found"),
        ("read_image", {"id": "nonsense"}, "64 hex digits"),
    ]:
        assert words in agent.refusal(tool, **arguments)
    return show["url"], pick["url"], answered["chosen"][0]["url"]


def check_that_the_view_is_hidden(agent, server):
    assert not any(tool.meta for tool in agent.tools().values())
    capabilities = agent.client.server_capabilities
    assert (capabilities.resources, capabilities.extensions) == (None, None)
    with pytest.raises(MCPError, match="Method not found"):
        agent.run("list_resources")
    pick = server.ask(question({"A": None}))
    answer = {"answers": [{"id": "q", "selected": ["A"]}]}
    assert "there is no tool" in agent.refusal("view_answer", id=pick["id"], answer=answer)
    assert server.pick(pick)["status"] == "pending"


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_every_tool(server, transport, revision):
    with connect(server, transport, revision) as agent:
        assert agent.client.protocol_version == revision
        assert [*agent.tools()] == TOOLS + ["save_images"] * (transport == "stdio")
        assert all(link.startswith(server.url) for link in run_every_tool(agent, server))
        check_that_the_view_is_hidden(agent, server)
    show = server.api.get("/api/shows").json()["items"][0]
    session_id = show["sessionId"] or ""
    assert "(mcp " in session_id or show["client"] == "mcp"
    assert session_id.startswith(f"{server.home.work.name} 20") == (transport == "stdio")


def test_through_nginx_at_a_subpath_under_another_name(server, tmp_path):
    with (
        documented_proxy(tmp_path, server) as base,
        over_http(base, server.auth | {"Host": "pictures.test"}) as agent,
    ):
        links = run_every_tool(agent, server)
    assert all(link.startswith("http://pictures.test/images/") for link in links)


@pytest.fixture(scope="module")
def agent(server):
    with over_http(server.url, server.auth) as agent:
        yield agent


def test_a_range_of_pages_and_what_is_left_out(agent):
    pdf = encoded(noise(1, (200, 2)), "PDF", save_all=True, append_images=[noise(2, (200, 4))])
    source = {"data": data_uri(pdf, "application/pdf")}
    show = agent.call(
        "show_images", images=[{"image": source | {"page": "all"}}, {"image": source}]
    )
    assert [image["height"] for image in show["images"]] == [10, 20, 10]
    assert "Image 3: This PDF has 2 pages" in show["note"]
    asked = {"id": "q", "question": "Which?", "options": [{"label": "A", "image": source}]}
    assert "only the first" in agent.call("ask_user_choice", questions=[asked])["note"]


def test_arguments_in_strings_mean_the_same(agent, server):
    pdf = encoded(noise(1), "PDF", save_all=True, append_images=[noise(2, (16, 24))])
    source = {"data": data_uri(pdf, "application/pdf"), "page": "2"}
    item = {"image": json.dumps(source), "caption": '["a text"]'}
    for images in [[item], json.dumps([json.dumps(item)]), json.dumps(json.dumps([item])), item]:
        show = agent.call("show_images", images=images)
        (image,) = show["images"]
        assert (image["pages"], image["width"] < image["height"]) == (2, True)
        assert (
            expect(server.api.get("/api/shows"))["items"][0]["images"][0]["caption"] == '["a text"]'
        )

    options = json.dumps([{"label": 1, "image": "null"}, {"label": "null"}])
    asked = {"id": 7, "question": "?", "multi_select": "True", "options": options}
    (stored,) = server.pick(agent.call("ask_user_choice", questions=[asked]))["questions"]
    assert (stored["id"], stored["multiSelect"]) == ("7", True)
    assert stored["options"] == [{"label": "1"}, {"label": "null"}]

    for limit, count in [("1", 1), (2.0, 2)]:
        assert len(agent.call("find_images", limit=limit)["images"]) == count
    assert agent.call("find_images", limit="")["images"]
    _, seen = agent.result("read_image", id=image["url"], region='["0", 0.0, 40, 33]').content
    assert opened(base64.b64decode(seen.data)).size == (40, 33)
    assert not agent.result("read_image", id=image["id"], region="null").is_error
    assert "images: is a string with broken JSON" in agent.refusal("show_images", images="[{")
    assert "limit: expected `int" in agent.refusal("find_images", limit="1.5")

    params = {"name": "find_images", "arguments": '{"limit": 1}'}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    assert expect(server.api.post("/mcp", json=call))["result"]["isError"] is False


def test_read_image_stays_under_a_megabyte(agent, server):
    result = agent.result("read_image", id=server.upload(png(4, (1400, 1000)))["id"])
    assert [block.type for block in result.content] == ["text", "image"]
    assert sent_bytes(result) < 1_000_000


def test_marks_and_attachments_come_as_images_within_a_megabyte(agent, server):
    def answered(options, marks, attachments):
        pick = server.ask(question(options))
        body = {
            "answers": [{"id": "q", "selected": []}],
            "feedback": [{"question": "q", "label": label, "marks": marks} for label in options],
            "attachments": [{"question": "q", "data": data_uri(data)} for data in attachments],
        }
        expect(server.web.post(f"/ask/{pick['id']}/answer", json=body))
        result = agent.result("wait_for_choice", id=pick["id"])
        assert sent_bytes(result) < 1_000_000
        return server.pick(pick), json_of(result), result.content[1:]

    mark = {"x": 1, "y": 2, "width": 3, "height": 4, "comment": "darker"}
    pick, first, blocks = answered({"Dawn": png(5, (700, 700))}, [mark], [png(6, (700, 700))])
    assert (first["feedback"], first["attachments"]) == (pick["feedback"], pick["attachments"])
    assert [block.type for block in blocks] == ["text", "image", "text", "image"]
    assert 'marks on "Dawn"' in blocks[0].text
    assert pick["attachments"][0]["id"] in blocks[2].text

    wordy = [mark | {"comment": "暗" * 4000}] * 10
    pick, first, blocks = answered({f"{n}": png(n) for n in range(12)}, wordy, [png(20)])
    assert "cut short" in first["truncated"]
    assert [len(one["marks"]) for one in first["feedback"]] == [10] * 12
    assert "attachment 1" in blocks[-3].text
    named = " ".join(block.text for block in blocks if block.type == "text")
    assert all(one["marked"]["id"] in named for one in pick["feedback"])
    assert "read_image" in blocks[-1].text


def test_save_images_stays_in_the_working_folder_and_overwrites_nothing(server):
    work, show = server.home.work, server.show(png(7), png(8))
    first = show["images"][0]
    (work / "way-out").symlink_to(work.parent)
    with over_stdio(server.home) as agent:
        ids = [first["id"], first["url"], show["url"], "0" * 64]
        result = agent.call("save_images", ids=json.dumps(ids), dir="kept/here")
        paths = [Path(one["path"]) for one in result["saved"]]
        assert [path.read_bytes() for path in paths] == [png(7)] * 3 + [png(8)]
        assert sorted(paths) == sorted((work / "kept/here").iterdir())
        assert [one["id"] for one in result["failed"]] == ["0" * 64]

        (alone,) = agent.call("save_images", ids=first["id"])["saved"]
        assert Path(alone["path"]).parent == work
        for folder in ["..", "way-out", str(work.parent)]:
            assert "path_not_allowed" in agent.refusal("save_images", ids=ids, dir=folder)
        assert "64 hex digits" in agent.refusal("save_images", ids=["a.png"])
        listed = ", ".join(one["id"] for one in show["images"])
        assert len(agent.call("save_images", ids=listed)["saved"]) == 2
        gallery = [{"image": {"url": show["url"]}}]
        assert "gallery of 2 images" in agent.refusal("show_images", images=gallery)


@pytest.mark.parametrize(
    ("cwd", "revision"), [("/", None), ("/usr/bin", "2025-11-25"), ("~", "2026-07-28")]
)
def test_save_images_outside_a_project_uses_the_roots_or_downloads(server, tmp_path, cwd, revision):
    user, first, second = (tmp_path / name for name in ("user", "a 项目", "b"))
    for folder in (user, first, second):
        folder.mkdir()
    roots = [Path("/"), user, tmp_path / "gone", first, second]

    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    def saved_in(**folder):
        return Path(agent.call("save_images", ids=ids, **folder)["saved"][0]["path"]).parent

    ids = [server.show(png(7))["url"]]
    options = {"mode": REVISIONS[revision], "list_roots_callback": list_roots} if revision else {}
    env, cwd = {"HOME": str(user)}, cwd.replace("~", str(user))
    with over_stdio(server.home, env=env, cwd=cwd, **options) as agent:
        assert "path_not_allowed" in agent.refusal("save_images", ids=ids, dir=str(user / ".ssh"))
        if revision:
            assert (saved_in(), saved_in(dir=str(second / "c"))) == (first, second / "c")
            del roots[3:]
        assert saved_in(dir="kept") == user / "Downloads/kept"


def test_a_call_ends_as_pending_even_while_its_images_are_being_stored(home, monkeypatch):
    monkeypatch.setattr("picledger.mcp.tools.WAIT_SECONDS", 0.3)
    app = home.app(fetch_allow="127.0.0.1")

    def call(name, **arguments):
        params = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        last = app.api.post("/mcp", json=message).text.rpartition("data: ")[2]
        return json.loads(json.loads(last)["result"]["content"][0]["text"])

    with socket.create_server(("127.0.0.1", 0)) as stalled:
        image = {"url": f"http://127.0.0.1:{stalled.getsockname()[1]}/a.png"}
        asked = {"id": "q", "question": "?", "options": [{"label": "A", "image": image}]}
        first = call("ask_user_choice", questions=[asked])
        assert (first["status"], "url" in first) == ("pending", False)
        assert call("wait_for_choice", id=first["id"]) == first
        with stalled.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + png())
    stored = wait_until(lambda: "url" in (now := call("wait_for_choice", id=first["id"])) and now)
    assert "has not seen this yet" in stored["note"]
    assert "No answer yet" in call("wait_for_choice", id=first["id"])["note"]
    app.answer(stored, "A")
    assert call("wait_for_choice", id=first["id"])["status"] == "answered"


def test_the_route_needs_the_token_and_its_own_origin(server):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    problem(server.web.post("/mcp", json=ping), 401, "unauthorized")
    problem(
        server.api.post("/mcp", json=ping, headers={"Origin": "https://a.example"}),
        403,
        "origin_not_allowed",
    )
    assert server.api.post("/mcp", json=ping, headers={"Origin": server.url}).status_code == 200
    problem(server.api.get("/mcp"), 405, "method_not_allowed")


def test_the_server_starts_without_the_sdk():
    script = "import sys, picledger.http.app; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_half_an_emoji_does_not_fail_a_call_over_stdio(server):
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "js", "version": "1"},
    }
    arguments = {"images": [{"image": {"data": data_uri(png())}, "caption": "cut \ud83d"}]}
    with server.home.start("mcp", stdin=subprocess.PIPE) as process:
        for method, params in [
            ("initialize", hello),
            ("tools/call", {"name": "show_images", "arguments": arguments}),
        ]:
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
    assert "![cut \ufffd]" in answer["result"]["content"][0]["text"]
