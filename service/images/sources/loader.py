"""Getting the bytes of a source."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from picledger.config.settings import Settings
from picledger.images.sources import data_uri, paths
from picledger.images.sources.roots import ReadableRoots
from picledger.schemas.images import Source

if TYPE_CHECKING:
    from picledger.images.sources.urls import Downloader


class Loader:
    """Reads sources with the rights of a server, or of a client on its own machine."""

    def __init__(self, settings: Settings, readable: ReadableRoots | None = None) -> None:
        """Without `readable`, the loader reads any file that this process can."""
        self._settings, self._readable = settings, readable

    async def load(self, source: Source, cwd: str | None = None) -> bytes:
        """Return the bytes of a `data`, `url` or `path` source, which must fit the size limit."""
        kind, value = source.chosen()
        if kind == "url":
            return await self._downloader.fetch(value)
        if kind == "path":
            file = await asyncio.to_thread(
                paths.read_file, value, cwd, self._readable, self._settings.roots
            )
            source.path = str(file.path)  # as it was meant, not as it was pasted: it gives the name
            return file.data
        return await asyncio.to_thread(data_uri.decode, value)

    @cached_property
    def _downloader(self) -> "Downloader":
        from picledger.images.sources.urls import Downloader  # slow to import

        return Downloader(self._settings)
