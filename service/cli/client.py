"""`show`: the service from a shell."""

import asyncio
import re
from datetime import timedelta
from itertools import zip_longest

import click

from service.cli import options
from service.cli.output import print_json
from service.client.api import Client
from service.shapes.images import Source
from service.shapes.shows import ShowItem, ShowRequest

_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)

session = click.option(
    "--session", type=options.TEXT, metavar="ID", help="The conversation that this belongs to."
)
ttl = click.option("--ttl", type=options.DURATION, help="How long it lives, such as 30m.")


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
    shown = asyncio.run(Client(options.settings()).show(request))
    if as_json:
        print_json(shown)
    else:
        click.echo("\n".join(shown.markdown))
