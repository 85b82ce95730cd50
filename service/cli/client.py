"""The commands `show`, `ask` and `open`."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

import click

from service import limits
from service.cli import options
from service.cli.output import print_json, printable
from service.client.api import Client, Unreachable
from service.errors import Failure, Problem, quoted
from service.images.sources import paths
from service.schemas.images import Source
from service.schemas.picks import Option, PickRequest, PickView, Question
from service.schemas.shows import ShowItem, ShowRequest

_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_IMAGE_NAME = re.compile(
    r"\.(a?png|jpe?g|jfif|webp|gif|hei[cf]|avif|tiff?|bmp|ico|svg)$", re.IGNORECASE
)

session = click.option(
    "--session", type=options.TEXT, metavar="ID", help="The conversation that this belongs to."
)
ttl = click.option("--ttl", type=options.LIFETIME, help="How long it lives, such as 30m.")


def source_for(argument: str) -> Source:
    if argument.startswith("data:"):
        return Source(data=argument)
    return Source(url=argument) if _URL.match(argument) else Source(path=argument)


@click.command()
@click.argument("images", metavar="FILE_OR_URL...", nargs=-1, required=True)
@click.option(
    "--caption", "captions", type=options.TEXT, multiple=True, help="One for each image, in order."
)
@session
@ttl
@options.as_json
@options.home
def show(
    images: tuple[str, ...],
    captions: tuple[str, ...],
    session: str | None,
    ttl: timedelta | None,
    as_json: bool,
) -> None:
    """Store images and print a markdown line for each."""
    if len(captions) > len(images):
        raise click.UsageError("There are more captions than images.")
    request = ShowRequest(
        images=[
            ShowItem(source_for(image), caption) for image, caption in zip_longest(images, captions)
        ],
        session_id=session,
        ttl_seconds=None if ttl is None else ttl.total_seconds(),
    )
    with _naming("images", images):
        shown = asyncio.run(Client(options.settings()).show(request))
    if as_json:
        print_json(shown)
    else:
        click.echo("\n".join(shown.markdown))


@click.command()
@click.argument("question", type=options.TEXT)
@click.argument("choices", metavar="OPTION...", nargs=-1)
@click.option("--multi", is_flag=True, help="Let several options be chosen.")
@session
@ttl
@click.option(
    "--json", is_flag=True, expose_value=False, hidden=True, help="It always prints JSON."
)
@options.home
def ask(
    question: str, choices: tuple[str, ...], multi: bool, session: str | None, ttl: timedelta | None
) -> None:
    """Ask a person to choose among image files and texts, and print the answer as JSON.

    Exits with 1 if they decline or the time runs out.
    """
    asked = Question("choice", question, multi_select=multi, options=[*map(_option_for, choices)])
    request = PickRequest(
        [asked], session, ttl_seconds=None if ttl is None else ttl.total_seconds()
    )
    with _naming("questions[0].options", choices):
        pick = asyncio.run(_ask(Client(options.settings()), request))
    print_json(
        {
            "id": pick.id,
            "status": pick.status,
            "answers": pick.answers or [],
            "chosen": pick.chosen or [],
        }
    )
    if pick.status != "answered":
        raise Failure(f"the question was not answered: it is {pick.status}")


@click.command("open")
@options.as_json
@options.home
def open_library(as_json: bool) -> None:
    """Open your library of images in a browser, signed in with a one-time link."""
    client = Client(options.settings())
    link = asyncio.run(client.sign_in_link())
    is_opened = asyncio.run(client.present(link.url))
    if as_json:
        print_json({"url": link.url, "expiresAt": link.expires_at, "opened": is_opened})
        return
    lead = "Opened your library. If no page came up, use" if is_opened else "For your library, open"
    until = f"{link.expires_at.astimezone():%H:%M}"
    click.echo(f"{lead} this link. It works once, until {until}.", err=True)
    click.echo(printable(link.url))


@contextmanager
def _naming(list_field: str, arguments: Sequence[str]) -> Iterator[None]:
    """Make an error name the argument as it was typed, not the field that it became."""
    try:
        yield
    except Problem as problem:
        for at, argument in enumerate(map(quoted, arguments)):
            if problem.field in (f"{list_field}[{at}].image", f"{list_field}[{at}].label"):
                problem.field = None if argument in problem.reason else argument
        raise


def _option_for(argument: str) -> Option:
    """An image if it is named like one, or is a file that holds one. Otherwise text."""
    label = options.TEXT(argument) or ""
    if _IMAGE_NAME.search(argument.partition("?")[0] if _URL.match(argument) else argument):
        return Option(label, image=source_for(argument))
    from service.images.sniff import sniff  # slow to import, and only this needs it

    with suppress(Failure):
        sniff(paths.read(argument, None, None))
        return Option(label, image=Source(path=argument))
    return Option(label)


async def _ask(client: Client, request: PickRequest) -> PickView:
    pick = await client.ask(request)
    click.echo(f"Waiting for an answer at {pick.url}", err=True)
    try:
        await client.present(pick.url)
        while pick.status == "pending":
            try:
                pick = await client.wait(pick.id, limits.WAIT_SECONDS)
            except Unreachable as error:
                if datetime.now(UTC) > pick.expires_at:
                    raise
                click.echo(f"Still waiting, but {error}", err=True)
    except (
        asyncio.CancelledError
    ):  # Ctrl-C: withdraw the question, since nobody waits for its answer
        with suppress(Failure):
            await client.cancel(pick.id)
        raise
    return pick
