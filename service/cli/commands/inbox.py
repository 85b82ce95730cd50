"""The commands `send` and `inbox`."""

import asyncio
from collections.abc import Iterator
from datetime import datetime

import click

from picledger.cli import options
from picledger.cli.output import print_json, printable
from picledger.client import inputs
from picledger.client.api import Client
from picledger.errors import quoted
from picledger.schemas.inbox import InboxItem, Unread, item_id_in


@click.command()
@click.argument("images", metavar="FILE...", nargs=-1, required=True)
@click.option("--note", type=options.TEXT, metavar="TEXT", help="What to tell the agent.")
@click.option("--session", type=options.TEXT, metavar="ID", help="Send to this session alone.")
@options.as_json
@options.home
def send(images: tuple[str, ...], note: str | None, session: str | None, as_json: bool) -> None:
    """Send images and a note to your agent. A - reads standard input."""
    images, given = options.files_named(images)
    client = Client(options.settings())
    with inputs.naming_arguments(images):
        item = asyncio.run(client.send(*inputs.send_request(given, note, session)))
    if as_json:
        print_json(item)
    else:
        click.echo("Sent. To tell your agent, paste this into its chat:", err=True)
        click.echo(f"Please read my picledger inbox: read_inbox with id {item.id}.")
    if session and session not in (one.id for one in asyncio.run(client.recent_sessions()).items):
        warning = f"No recent session is named {quoted(session)}; other sessions need the id."
        click.echo(printable(warning), err=True)


@click.command()
@click.argument("item", metavar="[ID]", type=options.TEXT, required=False)
@click.option("--session", type=options.TEXT, metavar="ID", help="Also read what is for it alone.")
@options.as_json
@options.home
def inbox(item: str | None, session: str | None, as_json: bool) -> None:
    """Print what is unread, oldest first, and mark it as read. An ID reads that item again."""
    found = asyncio.run(_read(Client(options.settings()), item, session))
    if isinstance(found, Unread):
        result = {"items": [], "lastRead": found.last_read, "note": found.hint}
        lines = [found.hint] + [
            f"{one.id}  sent {_local(one.created_at)}, read {_local(one.read_at)}"
            for one in found.last_read
        ]
    else:
        result = {"items": found}
        lines = [line for one in found for line in _lines(one)]
        lines.append("`picledger get LINK` saves an image as a file.")
    return print_json(result) if as_json else click.echo("\n".join(map(printable, lines)))


async def _read(
    client: Client, wanted: str | None, session: str | None
) -> list[InboxItem] | Unread:
    """Return the items that this call takes, or else the state of the empty inbox.

    They are fetched before they are marked as read, so that a failure leaves them unread.
    """
    if wanted:
        item = await client.get_item(item_id_in(wanted))
        await client.mark_read([item.id])
        return [item]
    while (unread := await client.unread(session)).items:
        items = await client.get_items(unread.items)
        if taken := await client.mark_read([item.id for item in items]):
            return [item for item in items if item.id in taken]
    return unread


def _lines(item: InboxItem) -> Iterator[str]:
    yield f"{item.id}  sent {_local(item.created_at)}"
    yield from (f"  > {line}" for line in item.note.splitlines())
    for image in item.images:
        facts = image.url, f"{image.width}x{image.height}", image.name, image.caption
        yield "  " + "  ".join(filter(None, facts))
        for number, mark in enumerate(image.marks or [], 1):
            yield f"    {number}. at x,y,w,h {mark.region}  {mark.comment}".rstrip()
        if image.marked:
            yield f"    with the marks drawn on: {image.marked.url}"


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
