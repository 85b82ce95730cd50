"""What the admin commands share: the store, and the local user as its admin."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click

from service.caller import ADMIN, Caller
from service.cli import options
from service.cli.output import printable
from service.config import instance, stores
from service.config.settings import Settings
from service.errors import InvalidRequest
from service.links import Links, format_base
from storage.store import Store

DEFERRED = "A backup is running, so the files stay on disk until the next prune after it."


class Local(NamedTuple):
    caller: Caller
    store: Store
    settings: Settings


def owner(settings: Settings) -> Caller:
    """Whoever may open the home's files is its admin."""
    port = instance.last_port(settings.home) or settings.port
    own = instance.last_url(settings.home) or format_base("http", settings.host, port)
    return Caller(ADMIN, Links(settings.public_url or own))


@contextmanager
def local() -> Iterator[Local]:
    """Open this home's store. An argument that an operation refuses is a usage error."""
    settings = options.settings()
    with stores.existing(settings) as store:
        try:
            yield Local(owner(settings), store, settings)
        except InvalidRequest as error:
            raise click.UsageError(printable(str(error))) from error
