"""The tools as `picledger mcp` has them: on the person's machine, as a client of the service."""

import asyncio
import os
import sys
from functools import partial
from pathlib import Path

from picledger import limits
from picledger.cache import LruCache
from picledger.client import recovery
from picledger.client.api import Client, Download
from picledger.client.watchers import Watcher
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.mcp import browser, sessions
from picledger.mcp.handlers import Handlers, Local
from picledger.mcp.service import FilePart
from picledger.schemas.shows import ShowView
from picledger.storage.errors import StoreError

_CACHE_BYTES = 48 * limits.MIB


class _Remote(Client):
    """The tools' `Service` over stdio, which calls the server's HTTP API."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._being_read = LruCache[Download](_CACHE_BYTES)

    async def get_show(self, show_id: str) -> ShowView:
        return await self.call("GET", f"/api/shows/{show_id}", ShowView)

    async def read_part(self, image_id: str, thumbnail: bool, start: int, stop: int) -> FilePart:
        """Return a part of an image. The first part downloads it, and later ones use that copy."""
        key = f"{image_id} {thumbnail}"
        if not (start and (file := self._being_read.get(key))):
            file = await self.download(image_id, thumbnail)
            if len(file.data) > stop:
                self._being_read.put(key, file, len(file.data))
        return FilePart(file.data[start:stop], file.media_type, len(file.data))


def start(
    settings: Settings, open_all: bool, long_wait: float | None
) -> tuple[Handlers, asyncio.Task[None]]:
    """Return the handlers, and the task that starts the service."""
    client = _Remote(settings)
    starting = asyncio.create_task(_start_server(client, settings))
    tabs = browser.LibraryTab(client) if open_all else browser.PickerTabs(client)
    session_name = partial(sessions.name_over_stdio, sessions.Start(), Path.cwd())
    local = Local(session_name, tabs, client, starting, long_wait)
    return Handlers(lambda _: client, local=local), starting


async def _start_server(client: Client, settings: Settings) -> None:
    """Start the service now, so that links in old messages work before any tool is called."""
    try:
        await client.address()
    except (Failure, StoreError) as error:  # each tool call tries again, and tells the model
        print(f"picledger: {error}", file=sys.stderr)
    if not settings.url:
        recovery.watch_in_thread(settings.home, Watcher(os.getpid(), ""))
