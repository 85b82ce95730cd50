"""The command `show`."""

import asyncio
from datetime import timedelta

import click

from picledger.cli import options
from picledger.cli.output import print_json, printable
from picledger.client import browser, inputs
from picledger.client.api import Client
from picledger.errors import InvalidRequest


@click.command()
@click.argument("images", metavar="FILE_OR_URL...", nargs=-1, required=True)
@click.option(
    "--caption", "captions", type=options.TEXT, multiple=True, help="One for each image, in order."
)
@click.option(
    "--page",
    "pages",
    metavar="PAGES",
    multiple=True,
    help="Of a PDF: 2, 1-12 or all. One for each file, in order, or several for a single file.",
)
@options.session
@options.ttl
@options.as_json
@options.home
def show(
    images: tuple[str, ...],
    captions: tuple[str, ...],
    pages: tuple[str, ...],
    session: str | None,
    ttl: timedelta | None,
    as_json: bool,
) -> None:
    """Store images and print a markdown line for each. A - reads standard input."""
    images, given = options.files_named(images)
    with inputs.naming_arguments(images):
        try:
            request, files = inputs.show_request(given, captions, pages, session, ttl)
        except InvalidRequest as error:
            raise click.UsageError(
                printable(f"{error.reason[:1].upper()}{error.reason[1:]}.")
            ) from error
        shown = asyncio.run(Client(options.settings(), name="shell").show(request, files))
    browser.print_hint(shown.url)
    if as_json:
        return print_json(shown)
    click.echo("\n".join(shown.markdown))
    for number, image in enumerate(shown.images, 1):
        if image.note:
            name = image.name or f"Image {number}"
            remedy = " --page chooses others." if image.pages else ""
            click.echo(printable(f"{name}: {image.note}{remedy}"), err=True)
    click.echo(f"Gallery: {printable(shown.url)}", err=True)
    return None
