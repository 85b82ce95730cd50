"""Turning a request's sources into stored images, or into files that are ready to be decoded."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field

from picledger import limits
from picledger.caller import Caller
from picledger.concurrency.semaphores import FairSemaphore
from picledger.concurrency.spool import Spool, Spooler
from picledger.errors import InvalidRequest, PathNotAllowed, error_field, quoted
from picledger.images import lookup
from picledger.images.formats import format_named, require_declared
from picledger.images.normaliser import NormalisedFile, Received
from picledger.images.sources import Loader
from picledger.images.workers.dispatch import PixelWorkers
from picledger.schemas.images import PART_SCHEME, Source
from picledger.schemas.pages import PageSelection
from picledger.storage.ledger import Ledger
from picledger.storage.tables.images import Image

# Each image that is being read takes up to 20 MiB of memory outside a spool.
_LOADED_AT_ONCE = 4
# Downloads queue apart, so that slow hosts cannot hold up images that are already here.
_FETCHED_AT_ONCE, _FETCHED_FOR_ONE_USER = 16, 12

Input = Source | Received | Image
"""An input is a source that is yet to be loaded, a file that is here, or a stored image."""


@dataclass(frozen=True)
class Body:
    """The body of the request that brings the images."""

    release: Callable[[], Awaitable[None]]
    """This frees the body's memory. It is called before any wait for a download or a worker."""
    parts: Mapping[str, Spool] = field(default_factory=dict)
    """The files of a multipart body, keyed by name."""
    normalised: Mapping[Spool, NormalisedFile] = field(default_factory=dict)
    """What some of those files became, when a quota was checked while they arrived."""


def field_of(key: str) -> str:
    """Return the field of the request that an input's key stands for."""
    return key.partition("#")[0]


class InputReader:
    """Checks a caller's right to each source, and loads the sources into spools.

    Inputs are keyed by their field of the request, which a `Problem` then names.
    """

    def __init__(
        self, ledger: Ledger, loader: Loader, workers: PixelWorkers, spooler: Spooler
    ) -> None:
        self._ledger, self._loader, self._workers, self._spooler = ledger, loader, workers, spooler
        self._loading = FairSemaphore(_LOADED_AT_ONCE, _LOADED_AT_ONCE)
        self._fetching = FairSemaphore(_FETCHED_AT_ONCE, _FETCHED_FOR_ONE_USER)

    @asynccontextmanager
    async def open(
        self, caller: Caller, sources: Mapping[str, Source], body: Body
    ) -> AsyncIterator[Mapping[str, Input]]:
        """Yield an input for each source. Data URIs move into spools; paths and URLs wait."""
        inputs: dict[str, Input] = {}
        with ExitStack() as spools:
            for name, source in sources.items():
                with error_field(name):
                    inputs[name] = await self._input(caller, source, body, spools)
                source.drop_data()
            await body.release()
            yield inputs

    @asynccontextmanager
    async def open_pages(
        self, caller: Caller, sources: Mapping[str, Source], body: Body, cwd: str | None
    ) -> AsyncIterator[Mapping[str, Input]]:
        """Yield inputs as `open` does, but one for each page that a source asks for."""
        several = {}
        for name, source in sources.items():
            with error_field(name):
                if (selection := source.selection()) and selection.single is None:
                    several[name], source.page = selection, None
        by_page: dict[str, Input] = {}
        async with self.open(caller, sources, body) as inputs:
            with ExitStack() as spools:
                for name, given in inputs.items():
                    pages = [given]
                    if selection := several.get(name):
                        with error_field(name):
                            pages = await self._pages(given, selection, caller.name, cwd, spools)
                    by_page |= {f"{name}#{at}": page for at, page in enumerate(pages)}
                    if len(by_page) > (most := limits.SHOW_IMAGES):
                        reason = f"with their pages, these are over the limit of {most}"
                        raise InvalidRequest(reason, field="images")
                yield by_page

    async def load(
        self, given: Source | Received, user: str, cwd: str | None, spools: ExitStack
    ) -> Received:
        """Return an input's file. One that is not here yet goes into a new spool in `spools`."""
        if isinstance(given, Received):
            return given
        spool = spools.enter_context(self._spooler.new())
        queue = self._fetching if given.chosen()[0] == "url" else self._loading
        async with queue.slot(user):
            await spool.append(await self._loader.load(given, cwd))
        return Received(spool, given.single_page(), given.media_type)

    async def _input(self, caller: Caller, source: Source, body: Body, spools: ExitStack) -> Input:
        (kind, value), page = source.chosen(), source.single_page()
        if kind == "data" and value.startswith(PART_SCHEME):
            if (spool := body.parts.get(value.removeprefix(PART_SCHEME))) is None:
                raise InvalidRequest(f"the body has no part for {quoted(value)}")
            if page or source.media_type:  # the check of the quota knew of neither
                return Received(spool, page, source.media_type)
            return Received(spool, normalised=body.normalised.get(spool))
        if kind == "data":
            user = caller.identity.name if caller.identity else ""
            return await self.load(source, user, None, spools)
        if image := await self._stored(caller, source):
            require_declared(source.media_type, format_named(image.media_type) or "")
            if page not in (None, 1):
                raise _stored_has_one_page()
            return image
        if kind == "path" and not caller.is_admin:
            raise PathNotAllowed(
                "only an admin may name a file on the server; send the image as data"
            )
        return source

    async def _stored(self, caller: Caller, source: Source) -> Image | None:
        """Return the image that an id or one of our links names, or None for any other source."""
        kind, value = source.chosen()
        if kind == "id":
            return await lookup.find(self._ledger, caller, value)
        if (target := source.link()) is None:
            return None
        image = await lookup.at_link(self._ledger, target)
        if image is None and caller.links.owns(value):
            raise lookup.no_such_link()
        return image

    async def _pages(
        self, given: Input, selection: PageSelection, user: str, cwd: str | None, spools: ExitStack
    ) -> list[Input]:
        """Load a file once, and return an input for each of the selected pages."""
        numbers = selection.numbers()
        if isinstance(given, Image):
            if numbers != [1]:
                raise _stored_has_one_page()
            return [given]
        file = await self.load(given, user, cwd, spools)
        if selection.is_open:
            numbers = selection.numbers(await self._workers.count_pages(file.spool.read, user=user))
        return [Received(file.spool, number, file.media_type) for number in numbers]


def _stored_has_one_page() -> InvalidRequest:
    return InvalidRequest("a stored image has one page; give the PDF itself again")
