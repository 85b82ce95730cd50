"""What `import picledger` offers. `docs/scripts.md` is its manual.

The client is imported by the first call, so that importing these names stays quick.
"""

import operator
import os
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar

from picledger.errors import Failure, InvalidRequest, as_problem
from picledger.schemas.feedback import Attachment, Feedback
from picledger.schemas.picks import Chosen
from picledger.schemas.shows import ShownImage, notes_on
from picledger.storage.errors import StoreError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_WITHDRAW_SECONDS = 7


class _PillowImage(Protocol):
    def getbands(self) -> object: ...


class _Figure(Protocol):
    def savefig(self, *args: Any, **kwargs: Any) -> object: ...


class _Axes(Protocol):
    def get_figure(self) -> object: ...


Image: TypeAlias = (
    str
    | os.PathLike[str]
    | bytes
    | bytearray
    | memoryview
    | IO[Any]
    | _PillowImage
    | _Figure
    | _Axes
)
"""What `show` and `ask` take. A `str` means what it does on the command line."""


class Error(Exception):
    """Any failure of `show`, `ask` or `base_url`."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)
        self.code = code
        """One of the HTTP API's codes, or `unreachable`, or else `failed`."""

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class ShowResult:
    id: str
    url: str
    """The link of the gallery."""
    markdown: str
    """One markdown image on each line."""
    images: list[ShownImage]
    expires_at: datetime | None
    note: str | None = None
    """What was left out in drawing an SVG or a PDF, if anything was."""

    def _repr_html_(self) -> str:
        figures = "".join(_figure(image.url, image.caption) for image in self.images)
        return f'{figures}<p><a href="{escape(self.url)}" target="_blank">Gallery</a></p>'


@dataclass(frozen=True)
class AskResult:
    id: str
    url: str
    status: Literal["pending", "answered", "cancelled", "expired"]
    """How it ended: `cancelled` if the person declined. `ask` waits while it is `pending`."""
    selected: list[str]
    """The labels of the chosen options."""
    custom: str | None
    """What the person typed."""
    chosen: list[Chosen]
    """The chosen images, each with a link that lasts."""
    feedback: list[Feedback]
    """The images that the person marked, with their marks."""
    attachments: list[Attachment]
    note: str | None = None
    """What was left out in drawing an option's SVG or PDF, if anything was."""

    def _repr_html_(self) -> str:
        lines = [
            f"{self.status.capitalize()}: {', '.join(self.selected)}".rstrip(": "),
            self.custom,
        ]
        parts = [f"<p>{_text(line)}</p>" for line in lines if line]
        parts += [_figure(one.url, one.label) for one in self.chosen]
        for one in self.feedback:
            comments = (f"{number}. {mark.comment}" for number, mark in enumerate(one.marks, 1))
            parts.append(_figure(one.marked.url, "\n".join([one.label, *comments])))
        return "".join(parts + [_figure(one.url, "Attached") for one in self.attachments])


def show(
    *images: Image | Sequence[Image],
    captions: str | Sequence[str | None] = (),
    pages: int | str | Sequence[int | str | None] = (),
    session: str | None = None,
    ttl: timedelta | float | str | None = None,
) -> ShowResult:
    """Store images, and get links to them that keep working.

    `captions`, and the `pages` of PDFs, go to the images in order. With one image, each page
    is an image. A page may be a text like `1-12` or `all`. `ttl` is how long the show lives:
    a `timedelta`, seconds, or a text like `30m`.
    """
    from picledger.client import api, inputs
    from picledger.config import settings

    given = _flat(*images)
    with _one_error(), inputs.naming_arguments(given):
        numbers = [*map(_page, _flat(pages))]
        request, files = inputs.show_request(given, _flat(captions), numbers, session, _span(ttl))
        client = api.Client(settings.load(), name="Python")
        shown = _in_thread(lambda _: client.show(request, files))
    if note := " ".join(notes_on(shown.images)):
        print(f"picledger: {note}", file=sys.stderr)
    markdown = "\n".join(shown.markdown)
    return ShowResult(shown.id, shown.url, markdown, shown.images, shown.expires_at, note or None)


def ask(
    question: str,
    *options: Image | Sequence[Image],
    labels: str | Sequence[str | None] = (),
    multi: bool = False,
    session: str | None = None,
    ttl: timedelta | float | str | None = None,
) -> AskResult:
    """Ask a person to choose among images and texts, and wait until they answer or `ttl` ends.

    `labels` go to the options in order. Without one, a text or a path is its own label, and an
    object gets its file's name, or else `Image N` by its place among the options.
    `KeyboardInterrupt` withdraws the question.
    """
    from picledger.client import api, asking, inputs
    from picledger.config import settings

    given = _flat(*options)
    with _one_error(), inputs.naming_arguments(given):
        request, files = inputs.pick_request(
            question, given, _flat(labels), multi, session, _span(ttl)
        )
        client = api.Client(settings.load(), name="Python")
        pick = _in_thread(lambda stopped: asking.ask(client, request, files, stopped))
    assert pick  # only an interrupt ends it without one
    answer = pick.answers[0] if pick.answers else None
    return AskResult(
        pick.id,
        pick.url,
        pick.status,
        selected=answer.selected if answer else [],
        custom=answer.custom if answer else None,
        chosen=pick.chosen or [],
        feedback=pick.feedback or [],
        attachments=pick.attachments or [],
        note=pick.note,
    )


def base_url(provider_url: str) -> str:
    """Return the URL to give an SDK in place of `provider_url`, to go through the LLM proxy.

    It adds an upstream for the provider if there is none. The result is a secret.
    """
    import asyncio

    from picledger.config import settings
    from picledger.connect import routing
    from picledger.connect.upstreams import ServerUpstreams

    url = str(provider_url).strip()
    name = routing.full_name(url)
    with _one_error():
        upstreams = ServerUpstreams(settings.load(), can_add=True)
        choice = _in_thread(lambda _: asyncio.to_thread(routing.choose, url, name, upstreams))
    for note in upstreams.notes:
        print(f"picledger: {note}", file=sys.stderr)
    return choice.base_url


def _in_thread(start: "Callable[[asyncio.Future[None]], Awaitable[T]]") -> T:
    """Run a coroutine on a loop of its own, since a notebook's thread is already running one.

    `start` gets a future that is done once the caller has been interrupted.
    """
    import asyncio
    from concurrent import futures

    stopped: futures.Future[None] = futures.Future()

    async def run() -> T:
        return await start(asyncio.wrap_future(stopped))

    thread = futures.ThreadPoolExecutor(1)
    running = thread.submit(asyncio.run, run())
    thread.shutdown(wait=False)
    try:
        while not running.done():
            futures.wait([running], timeout=0.2)  # Windows cannot interrupt an endless wait
    except BaseException:
        stopped.set_result(None)
        futures.wait([running], timeout=_WITHDRAW_SECONDS)
        raise
    return running.result()


@contextmanager
def _one_error() -> Iterator[None]:
    try:
        yield
    except (Failure, StoreError) as error:
        cause = as_problem(error) if isinstance(error, StoreError) else error
        raise Error(str(cause), getattr(cause, "code", "failed")) from None


def _flat(*values: object) -> list[Any]:
    """Return the values, with the items of each list, tuple or range in its place."""
    lists = (value if isinstance(value, list | tuple | range) else [value] for value in values)
    return [item for items in lists for item in items]


def _page(page: Any) -> int | str | None:
    try:
        return page if page is None or isinstance(page, str) else operator.index(page)
    except TypeError:
        raise InvalidRequest(f"{page!r} is not a whole number", field="pages") from None


def _span(ttl: timedelta | float | str | None) -> timedelta | None:
    from picledger.config.units import parse_lifetime

    if ttl is None or isinstance(ttl, timedelta):
        return ttl
    try:
        return parse_lifetime(ttl) if isinstance(ttl, str) else timedelta(seconds=ttl)
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidRequest(str(error), field="ttl") from None


def _figure(url: str, caption: str) -> str:
    image = f'<img src="{escape(url)}" alt="{escape(caption)}" style="max-width: 100%">'
    return f"<figure>{image}<figcaption>{_text(caption)}</figcaption></figure>"


def _text(text: str) -> str:
    """Escape text for a notebook, which would take a pair of dollar signs for a formula."""
    return escape(text).replace("$", "<span>$</span>").replace("\n", "<br>")
