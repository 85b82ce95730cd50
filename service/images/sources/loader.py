"""Getting the bytes of a source."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from service.addresses import AllowRule
from service.images.sources import data_uri, paths, urls
from service.images.sources.paths import ReadableRoots
from service.schemas.images import Source


@dataclass(frozen=True, slots=True)
class Loader:
    """Reads sources with the rights of a server, or of a client on its own machine."""

    fetch_allow: Sequence[AllowRule]
    readable: ReadableRoots | None = None
    """None lets it read any file that this user can."""

    async def load(self, source: Source, cwd: str | None = None) -> bytes:
        """The bytes of a `data`, `url` or `path` source, within the size limit."""
        kind, value = source.chosen()
        if kind == "url":
            return await urls.fetch(value, self.fetch_allow)
        if kind == "path":
            return await asyncio.to_thread(paths.read, value, cwd, self.readable)
        return await asyncio.to_thread(data_uri.decode, value)
