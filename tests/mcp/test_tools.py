"""The official client, over both transports and both protocol revisions."""

import asyncio
import base64
import json
import subprocess
from contextlib import asynccontextmanager

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.api import problem, question
from tests.support.desktop import fake_desktop
from tests.support.nginx import documented_proxy
from tests.support.pictures import data_uri, opened, png
from tests.support.processes import wait_until
from tests.support.service import PICLEDGER

REVISIONS = {"2026-07-28": "auto", "2025-11-25": "legacy"}
FIFTEEN_MB = png(1, (2240, 2240))


def over_stdio(home, mode="auto", **env):
    launch = StdioServerParameters(
        command=PICLEDGER, args=["mcp"], env=home.env() | env, cwd=home.work
    )
    return Client(launch, mode=mode)


@asynccontextmanager
async def over_http(url, headers, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)


async def run_every_tool(client, server):
    """Returns the links that the tools gave."""
    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == [
        "show_images",
        "ask_user_choice",
        "wait_for_choice",
        "read_image",
        "find_images",
    ]
    assert not any(
        word in json.dumps(tool.input_schema) for tool in tools for word in ("$ref", "anyOf")
    )

    (server.home.work / "a.png").write_bytes(png(2))
    sources = [{"data": data_uri(FIFTEEN_MB)}, {"path": "a.png"}]
    show = await call(client, "show_images", images=[{"image": source} for source in sources])
    assert server.web.get(f"/show/{show['id']}/0").content == FIFTEEN_MB
    assert show["markdown"][1] == f"![image]({show['url']}/1)"
    found = await call(client, "find_images", query="A.PNG", since="1h", limit=2)
    assert (found["images"][1]["name"], found["images"][1]["url"]) == ("a.png", f"{show['url']}/1")

    for region, size in [
        (None, (2000, 2000)),
        ("10,10,300,200", (300, 200)),
        ([0, 0, 9, 8], (9, 8)),
    ]:
        seen = await client.call_tool(
            "read_image", {"id": show["images"][0]["id"], "region": region}
        )
        note, image = seen.content
        assert (opened(base64.b64decode(image.data)).size, seen.structured_content) == (size, None)
        assert "2240x2240" in note.text

    pick = await call(client, "ask_user_choice", questions=[question({"A": png(3), "B": None})])
    assert (pick["status"], "wait_for_choice" in pick["note"]) == ("pending", True)
    waiting = asyncio.create_task(call(client, "wait_for_choice", id=pick["id"]))
    await asyncio.sleep(0.2)
    server.answer(pick, "A")
    answered = await waiting
    assert answered["answers"] == [{"id": "q", "selected": ["A"]}]

    for tool, arguments, words in [
        (
            "show_images",
            {"images": [{"image": {"path": "absent.png"}}]},
            "images[0].image: cannot read",
        ),
        ("ask_user_choice", {"questions": [{"question": "?"}]}, "questions[0].id: is required"),
        ("wait_for_choice", {"id": "../x"}, "not_found"),
        ("read_image", {"id": "nonsense"}, "64 hex digits"),
    ]:
        refusal = await client.call_tool(tool, arguments)
        assert refusal.is_error
        assert words in refusal.content[0].text
    return show["url"], pick["url"], answered["chosen"][0]["url"]


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_every_tool(server, transport, revision):
    async def session():
        mode = REVISIONS[revision]
        connection = (
            over_stdio(server.home, mode)
            if transport == "stdio"
            else over_http(server.url, server.auth, mode)
        )
        async with connection as client:
            assert client.protocol_version == revision
            return await run_every_tool(client, server)

    assert all(link.startswith(server.url) for link in asyncio.run(session()))
    session_id = server.api.get("/api/shows").json()["items"][0]["sessionId"] or ""
    assert session_id.startswith(f"{server.home.work.name} 20") == (transport == "stdio")


def test_through_nginx_at_a_subpath_under_another_name(server, tmp_path):
    async def session(base):
        async with over_http(base, server.auth | {"Host": "pictures.test"}) as client:
            return await run_every_tool(client, server)

    with documented_proxy(tmp_path, server) as base:
        assert all(
            link.startswith("http://pictures.test/images/") for link in asyncio.run(session(base))
        )


@pytest.mark.parametrize("mode", REVISIONS.values())
def test_a_wait_reports_progress_and_its_end_leaves_the_question_open(server, mode):
    pick = server.ask(question({"A": None}))

    async def session():
        progressed = asyncio.Event()

        async def on_progress(*report):
            progressed.set()

        async with over_http(server.url, server.auth, mode) as client:
            waiting = asyncio.create_task(
                client.call_tool(
                    "wait_for_choice", {"id": pick["id"]}, progress_callback=on_progress
                )
            )
            await asyncio.wait_for(progressed.wait(), 30)
            waiting.cancel()

    asyncio.run(session())
    assert server.answer(pick, "A").status_code == 200


def test_stdio_starts_the_service_and_on_a_desktop_opens_the_picker_and_waits(home, tmp_path):
    desktop, opened_url = fake_desktop(tmp_path)

    async def session():
        async with over_stdio(home, **desktop) as client:
            await asyncio.to_thread(wait_until, (home.path / "token").exists)
            asking = asyncio.create_task(
                call(client, "ask_user_choice", questions=[question({"A": png()})])
            )
            url = await asyncio.to_thread(wait_until, opened_url)
            await asyncio.to_thread(
                httpx.post, f"{url}/answer", json={"answers": [{"id": "q", "selected": ["A"]}]}
            )
            return await asking

    answered = asyncio.run(session())
    assert (
        httpx.get(answered["chosen"][0]["url"]).content == png()
    )  # the service outlives its client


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
