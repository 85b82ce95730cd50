"""Waiting for a person who is away: long calls, tasks, and who carries an answer to the model."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from picledger.mcp import results
from picledger.picks.operations import Picks
from tests.support.api import expect, question
from tests.support.app_host import APPS
from tests.support.desktop import recording_desktop
from tests.support.mcp import json_of, over_stdio
from tests.support.pictures import data_uri, png
from tests.support.processes import wait_until

TASKS = "io.modelcontextprotocol/tasks"
IN_CHAT = {"Mcp-Session-Id": "apps-1"}
QUESTIONS = [question({"A": None, "B": None})]


def rpc(app, method, *, extensions=(), **params):
    """Send one request in revision 2026-07-28, and return its response."""
    version = "2026-07-28"
    params["_meta"] = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {"extensions": {e: {} for e in extensions}},
    }
    headers = {"Mcp-Protocol-Version": version, "Mcp-Method": method}
    if name := params.get("name", params.get("taskId")):
        headers["Mcp-Name"] = name
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return last_message(app.api.post("/mcp", json=message, headers=headers).text)


def last_message(text):
    return json.loads(text.rpartition("data: ")[2])


def call_message(tool, request_id=1, **arguments):
    params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}}
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}


def call_in_chat(server, tool, **arguments):
    text = server.api.post("/mcp", json=call_message(tool, **arguments), headers=IN_CHAT).text
    return json.loads(last_message(text)["result"]["content"][0]["text"])


def drawn_pick(server):
    pick = call_in_chat(server, "ask_user_choice", questions=QUESTIONS)
    call_in_chat(server, "view_read", kind="pick", id=pick["id"])
    return pick


def answer_in_view(server, pick):
    answer = {"answers": [{"id": "q", "selected": ["A"]}]}
    return call_in_chat(server, "view_answer", id=pick["id"], answer=answer)


def test_a_client_that_declares_tasks_gets_the_link_and_then_a_task(app):
    def call(name, **arguments):
        return rpc(app, "tools/call", extensions=[TASKS], name=name, arguments=arguments)["result"]

    def task(method, task_id):
        return rpc(app, f"tasks/{method}", extensions=[TASKS], taskId=task_id)

    offered = rpc(app, "server/discover", extensions=[TASKS])["result"]["capabilities"]
    assert offered["extensions"] == {TASKS: {}}
    assert "extensions" not in rpc(app, "server/discover")["result"]["capabilities"]
    pick = json.loads(call("ask_user_choice", questions=QUESTIONS)["content"][0]["text"])
    made = call("wait_for_choice", id=pick["id"])
    assert (made["resultType"], made["status"]) == ("task", "working")
    assert pick["url"] in made["statusMessage"]
    assert "result" in task("cancel", made["taskId"])
    polled = task("get", made["taskId"])["result"]
    assert (polled["status"], polled["createdAt"]) == ("working", made["createdAt"])

    answer = {
        "answers": [{"id": "q", "selected": ["B"]}],
        "attachments": [{"question": "q", "data": data_uri(png())}],
    }
    assert app.api.post(f"/api/picks/{pick['id']}/answer", json=answer).status_code == 200
    done = task("get", made["taskId"])["result"]
    assert done["status"] == "completed"
    *blocks, note = done["result"]["content"]
    assert blocks == call("wait_for_choice", id=pick["id"])["content"]
    assert "call wait_for_choice" in note["text"]
    assert done["result"]["content"][2]["type"] == "image"
    for unknown in ("x", f"{'a' * 22}.1", f"{pick['id']}.{'9' * 30}"):
        assert task("get", unknown)["error"]["code"] == -32602


def test_a_host_that_draws_no_view_gets_the_link_once(home, monkeypatch):
    monkeypatch.setattr("picledger.mcp.tools._VIEW_SECONDS", 0.1)
    monkeypatch.setattr("picledger.mcp.tools.WAIT_SECONDS", 0.2)
    app = home.app()
    pick = call_in_chat(app, "ask_user_choice", questions=QUESTIONS)
    first = call_in_chat(app, "wait_for_choice", id=pick["id"])
    assert ("did not appear" in first["note"], first["url"]) == (True, pick["url"])
    assert "No answer yet" in call_in_chat(app, "wait_for_choice", id=pick["id"])["note"]
    drawn = drawn_pick(app)
    assert "No answer yet" in call_in_chat(app, "wait_for_choice", id=drawn["id"])["note"]


@pytest.mark.slow
def test_a_host_that_draws_no_view_gets_the_browser(server, tmp_path):
    desktop, opened = recording_desktop(tmp_path)
    with over_stdio(server.home, env=desktop, extensions=APPS) as agent:
        pick = agent.call("ask_user_choice", questions=QUESTIONS)
        assert opened() == []
        assert "did not appear" in agent.call("wait_for_choice", id=pick["id"])["note"]
    assert opened() == [pick["url"]]


def test_an_option_named_0_can_be_chosen_in_the_view(server):
    pick = call_in_chat(server, "ask_user_choice", questions=[question({"0": None, "1": None})])
    answer = {"answers": [{"id": "q", "selected": ["0"]}]}
    call_in_chat(server, "view_answer", id=pick["id"], answer=answer)
    assert call_in_chat(server, "wait_for_choice", id=pick["id"])["answers"] == answer["answers"]


@pytest.mark.parametrize("stop", [None, "notification", "hang-up"])
def test_only_a_wait_that_is_still_wanted_carries_the_answer(server, stop):
    pick = drawn_pick(server)
    wait = call_message("wait_for_choice", request_id=7, id=pick["id"])
    with server.api.stream("POST", "/mcp", json=wait, headers=IN_CHAT) as response:
        lines = response.iter_lines()
        next(line for line in lines if "Waiting" in line)
        cancelled = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
        cancelled["params"] = {"requestId": 7}
        server.api.post("/mcp", json=cancelled, headers={"Mcp-Session-Id": "apps-another"})
        if stop == "notification":
            server.api.post("/mcp", json=cancelled, headers=IN_CHAT)
        elif stop == "hang-up":
            response.close()
        assert answer_in_view(server, pick) == {"delivered": stop is None}
    assert call_in_chat(server, "wait_for_choice", id=pick["id"])["status"] == "answered"


def test_a_wait_that_ends_while_the_answer_is_saved_has_not_carried_it(home, monkeypatch):
    monkeypatch.setattr("picledger.mcp.tools.WAIT_SECONDS", 0.5)
    app = home.app()
    pick, save = drawn_pick(app), Picks.answer

    async def save_slowly(*args):
        await asyncio.wrap_future(waiting)
        return await save(*args)

    monkeypatch.setattr(Picks, "answer", save_slowly)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call_in_chat, app, "wait_for_choice", id=pick["id"])
        assert answer_in_view(app, pick) == {"delivered": False}
    assert waiting.result()["status"] == "pending"


def test_a_wait_that_is_stopped_while_its_images_are_made_has_not_carried_them(home, monkeypatch):
    app = home.app()
    pick, make = drawn_pick(app), results.answer_blocks
    stop = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}

    async def stop_and_make(*args):
        await asyncio.to_thread(app.api.post, "/mcp", json=stop, headers=IN_CHAT)
        return await make(*args)

    monkeypatch.setattr(results, "answer_blocks", stop_and_make)
    expect(app.answer(pick, "A"))
    call_in_chat(app, "wait_for_choice", request_id=7, id=pick["id"])
    assert answer_in_view(app, pick) == {"delivered": False}


def test_a_long_wait_outlasts_a_restart_and_can_be_stopped(home):
    server = home.serve()
    with over_stdio(home, env={"PICLEDGER_MCP_WAIT": "30m"}) as agent:
        pick = agent.call("ask_user_choice", questions=QUESTIONS)

        def start_waiting():
            agent.progress.clear()
            waiting = agent.start("wait_for_choice", id=pick["id"])
            wait_until(lambda: f"Waiting for your answer at {pick['url']}" in agent.progress)
            return waiting

        assert start_waiting().cancel()
        waiting = start_waiting()
        server.restart()
        server.answer(pick, "B")
        assert json_of(waiting.result())["answers"] == [{"id": "q", "selected": ["B"]}]


def test_a_call_waits_as_long_as_it_was_told_to(server):
    with over_stdio(server.home, "--wait", "0.1s", read_timeout_seconds=20) as agent:
        pick = agent.call("ask_user_choice", questions=QUESTIONS)
        assert agent.call("wait_for_choice", id=pick["id"])["status"] == "pending"
