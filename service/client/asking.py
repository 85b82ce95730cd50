"""Asking one question and waiting for its answer, for the command and for the Python API."""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from picledger import limits
from picledger.client import browser
from picledger.client.api import Client
from picledger.client.connection import Unreachable
from picledger.errors import AlreadyClosed, Failure
from picledger.schemas.picks import PickRequest, PickView

# How long each step of withdrawing a question may take.
_STOP_SECONDS = 3


async def ask(
    client: Client, request: PickRequest, files: Mapping[str, bytes], stopped: asyncio.Future[Any]
) -> PickView | None:
    """Ask a question, and return the pick once it is closed.

    Once `stopped` is done, the question is withdrawn, since nobody waits for it.

    It returns None if it was stopped before the question was stored.
    """
    creating = asyncio.create_task(client.ask(request, files))
    await asyncio.wait([creating, stopped], return_when=asyncio.FIRST_COMPLETED)
    try:
        pick = await asyncio.wait_for(creating, _STOP_SECONDS)
    except TimeoutError:
        return None
    waiting = asyncio.create_task(_wait(client, pick))
    await asyncio.wait([waiting, stopped], return_when=asyncio.FIRST_COMPLETED)
    if waiting.done():
        return waiting.result()
    waiting.cancel()
    with suppress(TimeoutError, Failure):
        async with asyncio.timeout(_STOP_SECONDS):
            with suppress(AlreadyClosed):
                return await client.cancel(pick.id)
            return await client.wait(pick.id, 0)  # it was answered at this very moment
    raise Failure(f"stopped, but could not withdraw the question at {pick.url}")


async def _wait(client: Client, pick: PickView) -> PickView:
    if pick.note:
        print(pick.note, file=sys.stderr)
    print(f"Waiting for an answer at {pick.url}", file=sys.stderr, flush=True)
    browser.print_hint(pick.url)
    await client.present(pick.url)
    while pick.status == "pending":
        try:
            pick = await client.wait(pick.id, limits.WAIT_SECONDS)
        except Unreachable as error:
            if datetime.now(UTC) > pick.expires_at:
                raise
            print(f"Still waiting, but {error}", file=sys.stderr, flush=True)
    return pick
