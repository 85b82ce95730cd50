"""A request's images are taken in side by side, with the outcome of taking them in order."""

import asyncio

import pytest

from picledger.concurrency.spool import Spool
from picledger.concurrency.tasks import all_or_none
from tests.support.api import problem
from tests.support.pictures import png
from tests.support.processes import run


def test_the_first_bad_image_is_named_though_a_later_one_fails_sooner(home):
    app, cut = home.app(), png(1, (600, 600))[:-999]
    refused = app.try_show(png(2), cut, b"not an image", png(3), png(4), png(5))
    assert problem(refused, 422, "corrupt_image").startswith("images[1]")
    assert [file.name for file in (home.path / "images").rglob("*") if file.is_file()] == [
        "store-id"
    ]


def test_a_show_holds_only_the_files_that_it_is_working_on(home, monkeypatch):
    held, counts, append, close = set(), [], Spool.append, Spool.close

    async def counted(spool, piece):
        held.add(spool)
        counts.append(len(held))
        await append(spool, piece)

    monkeypatch.setattr(Spool, "append", counted)
    monkeypatch.setattr(Spool, "close", lambda spool: (held.discard(spool), close(spool)))
    paths = [home.work / f"{number}.png" for number in range(20)]
    for number, path in enumerate(paths):
        path.write_bytes(png(number) + b"a trailer")
    shown = home.app(roots=home.work).show(*({"path": str(path)} for path in paths))
    assert len({image["id"] for image in shown["images"]}) == 20
    assert max(counts) <= 8  # four files, and what each becomes


def test_a_few_run_at_once_and_a_cancellation_undoes_those_that_finished():
    started, undone = [], []

    async def scene():
        is_stuck = asyncio.Event()

        async def work(number):
            started.append(number)
            if number == 4:
                is_stuck.set()
            if number % 2 == 0:
                await asyncio.Event().wait()
            return number

        batch = asyncio.create_task(all_or_none(work, range(9), 3, undone.extend))
        await is_stuck.wait()
        batch.cancel()
        with pytest.raises(asyncio.CancelledError):
            await batch

    run(scene())
    assert (started, undone) == ([0, 1, 2, 3, 4], [1, 3])
