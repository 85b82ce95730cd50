"""Bringing shows and questions to the browser of the person who runs `picledger mcp`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

import msgspec

from picledger.client.api import Client
from picledger.errors import Failure
from picledger.platform import desktop
from picledger.schemas.open_pages import ARRIVAL_SECONDS, Launch, PageState, State
from picledger.schemas.picks import PickView

_POLL_SECONDS = 0.3
# A page that is reloading, or whose server has just restarted, is back within this.
_RECONNECT_SECONDS = 1.5


class Browser(Protocol):
    """A way to bring things to the person's browser.

    Its methods raise no `Failure`, since the model still gets the link.
    """

    async def present_show(self) -> None: ...

    async def present_pick(self, pick: PickView) -> bool:
        """Open the question, and return whether a page with it has really reached the server."""


class PickerTabs:
    """The `Browser` without `--open`: each question opens its picker, and a show opens nothing."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def present_show(self) -> None:
        pass

    async def present_pick(self, pick: PickView) -> bool:
        read = partial(_state, self._client, f"pickers/{pick.id}")
        with suppress(Failure):
            if await self._client.present(pick.url):
                return await _changed_from("closed", read, ARRIVAL_SECONDS) == "open"
        return False


class LibraryTab:
    """The `Browser` with `--open`: everything appears in one tab with the library."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._launching = asyncio.Lock()
        self._launch_id = ""

    async def present_show(self) -> None:
        with suppress(Failure):
            await self._launch_if_closed()

    async def present_pick(self, pick: PickView) -> bool:
        with suppress(Failure):
            await self._launch_if_closed()
            return await _changed_from("opening", self._state, ARRIVAL_SECONDS) == "open"
        return False

    async def _state(self) -> State:
        return await _state(self._client, f"library?launch={self._launch_id}")

    async def _launch_if_closed(self) -> None:
        if not desktop.has_desktop():
            return
        if await _changed_from("closed", self._state, _RECONNECT_SECONDS) != "closed":
            return
        async with self._launching:
            answer = await self._client.request("POST", "/api/pages/launches")
            if launch := msgspec.json.decode(answer.body, type=Launch | None):
                self._launch_id = launch.id
                if not await self._client.present(launch.url):
                    await self._client.request("DELETE", f"/api/pages/launches/{launch.id}")


async def _state(client: Client, page: str) -> State:
    return (await client.call("GET", f"/api/pages/{page}", PageState, may_start=False)).state


async def _changed_from(old: State, read: Callable[[], Awaitable[State]], seconds: float) -> State:
    """Poll until the state is no longer `old` or `seconds` have passed, and return it."""
    deadline = time.monotonic() + seconds
    while (state := await read()) == old and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    return state
