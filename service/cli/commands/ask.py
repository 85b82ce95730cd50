"""The command `ask`."""

import asyncio
import signal
from datetime import timedelta

import click

from picledger.cli import options
from picledger.cli.output import print_json
from picledger.client import asking, inputs
from picledger.client.api import Client
from picledger.errors import Failure
from picledger.platform import processes
from picledger.platform.paths import expand_wildcards
from picledger.schemas.picks import PickRequest, PickView


@click.command()
@click.argument("question", type=options.TEXT)
@click.argument("choices", metavar="OPTION...", nargs=-1)
@click.option("--multi", is_flag=True, help="Let several options be chosen.")
@options.session
@options.ttl
@click.option(
    "--json", is_flag=True, expose_value=False, hidden=True, help="It always prints JSON."
)
@options.home
def ask(
    question: str, choices: tuple[str, ...], multi: bool, session: str | None, ttl: timedelta | None
) -> None:
    """Ask a person to choose among image files and texts, and print the answer as JSON.

    Write text:logo.png for a text that looks like an image's name. Exits with 1 if they decline
    or the time runs out.
    """
    choices = tuple(
        one
        for choice in choices
        for one in (expand_wildcards(choice) if inputs.IMAGE_NAME.search(choice) else [choice])
    )
    with inputs.naming_arguments(choices):
        request, _ = inputs.pick_request(question, choices, (), multi, session, ttl)
        pick = asyncio.run(_ask(Client(options.settings(), name="shell"), request))
    print_json(
        {
            "id": pick.id,
            "status": pick.status,
            "answers": pick.answers or [],
            "chosen": pick.chosen or [],
            "feedback": pick.feedback or [],
            "attachments": pick.attachments or [],
        }
        | ({"note": pick.note} if pick.note else {})
    )
    if pick.status != "answered":
        raise Failure(f"the question was not answered: it is {pick.status}")


async def _ask(client: Client, request: PickRequest) -> PickView:
    """Ask until a signal withdraws the question. An ignored signal, as under nohup, stays so."""
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for number in (*processes.STOP_SIGNALS, *processes.HANG_UP_SIGNALS):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
    if (pick := await asking.ask(client, request, {}, asyncio.create_task(stopped.wait()))) is None:
        raise click.Abort
    return pick
