"""What an agent gets from the inbox, over both transports."""

import base64
import json
from contextlib import ExitStack

import pytest
from PIL import Image

from picledger.schemas import arguments, tools
from tests.support.api import User, expect, question
from tests.support.mcp import connect, json_of, over_http
from tests.support.pictures import data_uri, encoded, opened, png

MARK = {"x": 2, "y": 3, "width": 10, "height": 8, "comment": "Too dark"}


def send(api, *images, marks=(), **fields):
    sources = [one if isinstance(one, dict) else {"data": data_uri(one)} for one in images]
    body = {"images": [{"image": one, "marks": marks} for one in sources], **fields}
    return expect(api.post("/api/inbox", json=body), 201)


def has_notice(result):
    return len(result.content) > 1 and "Call read_inbox" in getattr(result.content[-1], "text", "")


def ids_in(result, kind="items"):
    return [one["id"] for one in json_of(result).get(kind, [])]


@pytest.fixture
def agents(server):
    """Provide a function that connects one more agent of a new user, whose API is its `api`."""
    user = User(server)
    with ExitStack() as stack:

        def connect_one():
            return stack.enter_context(over_http(server.url, user.auth, mode="legacy"))

        connect_one.api = user.api
        yield connect_one


@pytest.mark.parametrize(
    ("transport", "revision"), [("stdio", "2026-07-28"), ("http", "2025-11-25")]
)
def test_marks_and_late_answers_reach_only_the_session_that_they_are_for(
    server, transport, revision
):
    with connect(server, transport, revision) as agent, connect(server, "http", revision) as other:
        show = agent.call("show_images", images=[{"image": {"data": data_uri(png(1))}}])
        pick = agent.call("ask_user_choice", questions=[question({"A": None})])
        assert not has_notice(agent.result("find_images"))
        item = send(server.api, {"url": show["images"][0]["url"]}, marks=[MARK], note="This bit")
        expect(server.answer(pick, "A"))
        assert not has_notice(other.result("find_images"))
        nothing = other.result("read_inbox").content[0].text
        assert ("and 1 for others" in nothing, item["id"] in nothing) == (True, False)
        assert has_notice(agent.result("find_images"))
        assert has_notice(agent.result("read_image", id="no such image"))

        result = agent.result("read_inbox", id="null")
        (read,), (answer,) = json_of(result)["items"], json_of(result)["answers"]
        assert (read["note"], read["images"][0]["marks"]) == ("This bit", [MARK])
        assert (answer["id"], answer["answers"][0]["selected"]) == (pick["id"], ["A"])
        assert [block.type for block in result.content] == ["text", "text", "image"]
        assert item["images"][0]["marked"]["id"] in result.content[1].text
        assert agent.call("read_inbox")["lastRead"][0]["id"] == item["id"]
        assert ids_in(other.result("read_inbox", id=f"{item['id']}.")) == [item["id"]]

        collected = agent.call("ask_user_choice", questions=[question({"A": None})])
        expect(server.answer(collected, "A"))
        assert not has_notice(agent.result("wait_for_choice", id=collected["id"]))
        (prompt,) = agent.run("list_prompts").prompts
        assert "read_inbox" in agent.run("get_prompt", prompt.name).messages[0].content.text


def test_a_conversation_that_names_itself_is_one_session_over_any_connection(agents):
    def call(conversation, tool, **given):
        params = {"name": tool, "arguments": given, "_meta": {"sessionId": conversation}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        answer = agents.api.post("/mcp", json=body, headers={"Accept": "application/json"})
        return json.loads(expect(answer)["result"]["content"][0]["text"])

    show = call("one", "show_images", images=[{"image": {"data": data_uri(png(1))}}])
    send(agents.api, {"url": show["url"]}, marks=[MARK])
    assert [len(call(name, "read_inbox")["items"]) for name in ("two", "one")] == [0, 1]


def test_what_does_not_fit_stays_unread(agents):
    agent = agents()
    sent = [send(agents.api, *(png(10 * at + n) for n in range(3)))["id"] for at in range(4)]
    first, second = agent.result("read_inbox"), agent.result("read_inbox")
    assert (ids_in(first), has_notice(first)) == (sent[:2], True)
    assert (ids_in(second), has_notice(second)) == (sent[2:], False)
    assert [block.type for block in first.content].count("image") == 6
    assert [one["id"] for one in agent.call("read_inbox")["lastRead"]] == sent[:0:-1]
    oldest = agent.call("find_images")["images"][-1]
    assert ids_in(agent.result("read_inbox", id=oldest["url"])) == sent[:1]


def test_an_item_comes_before_an_answer_that_fills_the_result(agents):
    agent = agents()
    pick = agent.call("ask_user_choice", questions=[question({"A": None})])
    answer = {"answers": [{"id": "q", "custom": "long " * 8000}]}
    expect(agents.api.post(f"/api/picks/{pick['id']}/answer", json=answer))
    item = send(agents.api, png(1))
    assert ids_in(agent.result("read_inbox")) == [item["id"]]
    assert ids_in(agent.result("read_inbox"), "answers") == [pick["id"]]


def test_agents_that_read_at_once_share_the_items(agents, server):
    readers = [agents(), agents(), agents()]
    sent = [send(agents.api, *(png(10 * at + n) for n in range(5)))["id"] for at in range(3)]
    with connect(server, "http", "2026-07-28") as admin:
        assert not {*sent} & {*ids_in(admin.result("read_inbox"))}
        assert "no such item" in admin.refusal("read_inbox", id=sent[0])
    calls = [reader.start("read_inbox") for reader in readers]
    assert sorted(one for call in calls for one in ids_in(call.result())) == sorted(sent)


def test_the_tools_fit_in_5000_bytes_of_a_request(server):
    """Claude Code spells them so, and adds about 220 bytes for the server's instructions."""
    with connect(server, "stdio", "2025-11-25") as agent:
        spelled = [
            {
                "name": f"mcp__picledger__{name}",
                "description": t.description,
                "input_schema": t.input_schema,
            }
            for name, t in agent.tools().items()
        ]
    assert len(json.dumps(spelled, separators=(",", ":"))) < 4_750


@pytest.mark.parametrize("filler", [0, "", "null"])
def test_unused_arguments_that_are_filled_count_as_absent(filler):
    unused = dict.fromkeys(["url", "data", "id", "page", "mediaType"], filler)
    options = [
        {"label": "A", "image": {"path": "a.png", **unused}, "name": filler},
        {"label": "B", "image": {"path": filler, **unused}},
        {"label": "C", "image": filler},
    ]
    clean = [{"label": "A", "image": {"path": "a.png"}}, {"label": "B"}, {"label": "C"}]
    asked = {"id": "q", "question": "?"}
    for tool, given, meant in [
        (tools.FIND_IMAGES, {"since": filler, "limit": filler}, {}),
        (tools.READ_IMAGE, {"id": "x", "region": filler}, {"id": "x"}),
        (tools.READ_IMAGE, {"id": "x", "region": "0,0,0,0"}, {"id": "x"}),
        (tools.READ_INBOX, {"id": filler}, {}),
        (tools.SAVE_IMAGES, {"ids": ["x"], "dir": filler}, {"ids": ["x"]}),
        (
            tools.ASK_USER_CHOICE,
            {"questions": [asked | {"options": options, "multi_select": filler}]},
            {"questions": [asked | {"options": clean}]},
        ),
    ]:
        assert arguments.read(given, tool.arguments) == arguments.read(meant, tool.arguments)


def test_a_text_that_could_be_meant_is_kept():
    given = {"images": [{"image": {"path": "0"}, "caption": "null"}]}
    (item,) = arguments.read(given, tools.SHOW_IMAGES.arguments).images
    assert (item.image.path, item.caption) == ("0", "null")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_marked_tall_page_comes_with_close_ups(server, transport):
    page = Image.new("RGB", (640, 6000), "white")
    page.paste("blue", (100, 5000, 160, 5020))
    marks = [MARK, {"x": 100, "y": 5000, "width": 60, "height": 20}, {"x": 300, "y": 5100}]
    with connect(server, transport, "2025-11-25") as agent:
        pick = server.ask(question({"Page": encoded(page)}))
        body = {"answers": [], "feedback": [{"question": "q", "label": "Page", "marks": marks}]}
        expect(server.web.post(f"/ask/{pick['id']}/answer", json=body))
        answer = agent.result("wait_for_choice", id=pick["id"])
        item = agent.result("read_inbox", id=send(server.api, encoded(page), marks=marks)["id"])
    for result in (answer, item):
        whole, first, second = (opened(base64.b64decode(one.data)) for one in result.content[2::2])
        assert (whole.size, first.size, second.size) == ((213, 2000), (640, 211), (640, 500))
        assert "mark 2, 3 " in result.content[5].text
        assert second.convert("RGB").crop((100, 200, 160, 220)).getcolors() == [(1200, (0, 0, 255))]
        assert second.convert("RGB").getpixel((99, 210)) == (214, 0, 42)


@pytest.mark.parametrize(("others", "close_ups"), [(0, 0), (6, 1)])
def test_a_crowded_result_adds_close_ups_of_what_it_must_shrink(agents, others, close_ups):
    page = {"image": {"data": data_uri(encoded(Image.new("RGB", (2400, 1600))))}, "marks": [MARK]}
    images = [page, *({"image": {"data": data_uri(png(n))}} for n in range(others))]
    expect(agents.api.post("/api/inbox", json={"images": images}), 201)
    labels = [block.text for block in agents().result("read_inbox").content[1::2]]
    assert sum("Close-up of mark 1" in label for label in labels) == close_ups
    assert len(labels) == 1 + others + close_ups
