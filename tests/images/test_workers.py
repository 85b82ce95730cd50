"""The processes that decode pixels."""

import asyncio
import json
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, suppress

import psutil
import pytest
from PIL import Image

from picledger.errors import CorruptImage, TooLarge
from picledger.images.workers.dispatch import PixelWorkers
from picledger.platform import processes
from tests.support.api import User, problem, question
from tests.support.drawings import endless, svg
from tests.support.pictures import data_uri, encoded, png
from tests.support.processes import peak_megabytes, run, wait_until

HUGE_WEBP = bytes.fromhex(
    "524946461c000000574542505650384c0f0000002f0fe7c3090710fd8ffe0722a2ff0100"
)


def blank(size):
    return encoded(Image.new("1", size))


def loader(data):
    async def load():
        return data

    return load


def workers_of(pid=None):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):  # also raised for a zombie
            found += [child] if "picledger.images.codecs" in child.cmdline() else []
    return found


def busy_workers(server):
    """Return the workers that have used more CPU time than starting or a small image takes."""
    found = []
    for worker in workers_of(server.process.pid):
        with suppress(psutil.NoSuchProcess):
            found += [worker] if worker.cpu_times().user > 0.6 else []
    return found


def send_unanswered(server, token, path, body=b""):
    """Send a POST, or without a body a GET, and return its connection without reading from it."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = (
        f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n"
        f"Authorization: Bearer {token}\r\nAccept: application/json, text/event-stream\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(head.encode() + body)
    return connection


@asynccontextmanager
async def pool(**options):
    """Yield a pool, and a function that lists the workers that it has started."""
    others, workers = workers_of(), PixelWorkers(**options)
    try:
        yield workers, lambda: [worker for worker in workers_of() if worker not in others]
    finally:
        await workers.close()


@pytest.mark.parametrize("size", [(4000, 4000), (8000, 6000)], ids=["medium", "large"])
def test_a_small_image_does_not_wait_for_larger_ones(size):
    data, released = blank(size), asyncio.Event()

    async def scene():
        stuck = asyncio.Event()

        def load_that_sticks_in_its_own_lane():
            calls = []

            async def load():
                calls.append(None)
                if len(calls) > 1:
                    stuck.set()
                    await released.wait()
                return data

            return load

        async with pool() as (workers, _):
            loads = [load_that_sticks_in_its_own_lane() for _ in range(6)]
            larger = asyncio.gather(*(workers.normalise(load, user="") for load in loads))
            await stuck.wait()
            assert (await workers.normalise(loader(png()), user=""))[1] == png()
            released.set()
            assert [done.size for done, _ in await larger] == [size] * 6

    run(scene())


def test_a_small_image_does_not_wait_for_long_files_to_be_parsed():
    padded, released = png().ljust(19_000_000, b"\0"), asyncio.Event()

    async def load_when_released():
        await released.wait()
        return padded

    async def scene():
        async with pool() as (workers, _):
            jobs = [
                workers.normalise(load_when_released, file_bytes=len(padded), user="")
                for _ in range(4)
            ]
            long_files = asyncio.gather(*jobs)
            await asyncio.sleep(0)
            assert (await workers.normalise(loader(png()), file_bytes=len(png()), user=""))[
                1
            ] == png()
            released.set()
            await long_files

    run(scene())


def test_a_worker_that_dies_costs_only_its_image():
    async def scene():
        async with pool() as (workers, started):
            await workers.normalise(loader(png()), user="")
            (worker,) = started()

            async def load_and_kill():
                worker.kill()
                return png(1, (900, 900))

            with pytest.raises(CorruptImage, match="crashed"):
                await workers.normalise(load_and_kill, user="")
            assert (await workers.normalise(loader(png()), user=""))[1] == png()

    run(scene())


def test_a_worker_that_overruns_is_ended():
    async def scene():
        async with pool(time_limit=0) as (workers, started):
            with pytest.raises(TooLarge, match="took over"):
                await workers.normalise(loader(png()), user="")
            await asyncio.to_thread(wait_until, lambda: not started())

    run(scene())


def test_an_idle_worker_is_reused_and_then_ended():
    async def scene():
        async with pool(idle_seconds=0.2) as (workers, started):
            for _ in range(3):
                await workers.normalise(loader(png()), user="")
            assert len(started()) == 1
            await asyncio.to_thread(wait_until, lambda: not started())

    run(scene())


def test_a_spare_worker_waits_for_requests_and_leaves_them_one():
    released = asyncio.Event()

    async def load_when_released():
        await released.wait()
        return png()

    async def scene():
        async with pool() as (workers, started):
            request = asyncio.create_task(workers.normalise(load_when_released, user=""))
            spare = asyncio.create_task(workers.wait_for_spare())
            await asyncio.wait([spare], timeout=0.1)
            assert (spare.done(), started()) == (False, [])
            released.set()
            await asyncio.gather(request, spare)
            assert len(started()) >= 2
        assert not started()

    run(scene())


def test_a_worker_has_no_secret_and_no_ledger_and_ends_with_its_server(home):
    server = home.serve(token="hush-token", env={"OPENAI_API_KEY": "hush-key"})
    server.upload(png())
    (worker,) = workers_of(server.process.pid)
    assert "hush" not in repr(worker.environ())
    assert not [file for file in worker.open_files() if str(home.path) in file.path]
    assert not worker.net_connections("tcp")
    with send_unanswered(server, server.token, "/api/images", endless()):
        assert wait_until(lambda: busy_workers(server)) == [worker]
        server.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == "zombie")


def test_a_watching_shell_kills_the_child_only_if_the_parent_dies():
    """This is how a worker is tied to its server on macOS."""
    watch_and_die = (
        "import os, sys; from picledger.platform.processes import watched_by_shell\n"
        "with watched_by_shell(int(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        with processes.watched_by_shell(child.pid):
            pass
        child.stdin.write(b"alive\n")
        child.stdin.flush()
        assert child.stdout.readline() == b"alive\n"
        subprocess.run([sys.executable, "-c", watch_and_die, str(child.pid)])
        assert child.wait(30) == -signal.SIGKILL


def test_slow_drawings_hold_up_nobody_else_and_end_when_their_sender_hangs_up(home):
    server = home.serve()
    slow, other, source = User(server), User(server), {"data": data_uri(endless())}
    show, pick = {"images": [{"image": source}]}, slow.ask(question({"a": None, "b": None}))
    answer = {
        "answers": [{"id": "q", "selected": ["a"]}],
        "attachments": [{"question": "q", **source}],
    }
    call = {"name": "show_images", "arguments": show}
    requests = [
        (f"/ask/{pick['id']}/answer", answer),
        ("/api/images", endless()),
        ("/api/shows", show),
        ("/api/shows", show),
        ("/api/picks", {"questions": [question({"a": endless(), "b": None})]}),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
    ]
    with ExitStack() as stack:
        waiting = [stack.enter_context(send_unanswered(server, slow.token, *r)) for r in requests]
        wait_until(lambda: len(busy_workers(server)) >= 2)
        other.show(png(1), svg('<rect width="9" height="9"/>').encode())
        slow.show(png(2))
        assert not select.select(waiting, [], [], 0)[0]
    wait_until(lambda: server.log.count(" 499 ") == 5 and "POST /mcp" in server.log, 15)
    wait_until(lambda: not busy_workers(server), 10)
    assert " 413 " not in server.log
    assert "Traceback" not in server.log
    assert slow.pick(pick)["status"] == "pending"


def test_a_thumbnail_or_a_rendition_is_dropped_when_its_reader_hangs_up(server):
    (image,) = server.show(blank((6000, 6000)))["images"]
    own, link = f"/api/images/{image['id']}", image["url"].removeprefix(server.url)
    for path in (f"{link}?size=thumb", f"{own}?size=thumb", f"{own}?for=model"):
        send_unanswered(server, server.token, path).close()
    wait_until(lambda: server.log.count(" 499 ") == 3)
    assert len(server.home.files()) == 1


def test_an_answer_counts_though_its_page_is_closed_at_once(home):
    server = home.serve()
    pick = server.ask(question({"a": None, "b": None}))
    answer = {
        "answers": [{"id": "q", "selected": ["a"]}],
        "attachments": [{"question": "q", "data": data_uri(png())}],
    }
    with send_unanswered(server, "", f"/ask/{pick['id']}/answer", answer):
        wait_until(lambda: workers_of(server.process.pid))
    assert server.pick(pick, wait=30)["status"] == "answered"


def test_a_huge_image_leaves_the_server_small_and_its_memory_is_given_back(home):
    server = home.serve(fork=False)
    assert (len(HUGE_WEBP), server.upload(HUGE_WEBP)["width"]) == (36, 10_000)
    server.show(png().ljust(20 * 2**20, b"\0"))
    assert "65,535" in problem(server.try_show(blank((1, 70_000))), 413, "too_large")
    assert peak_megabytes(server.process.pid) < 300
    wait_until(lambda: sum(w.memory_info().rss for w in workers_of(server.process.pid)) < 300e6, 10)
