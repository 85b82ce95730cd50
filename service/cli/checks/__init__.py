"""The checks behind `doctor`. None of them starts or repairs anything."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from picledger.cli.checks import backups, clients, machine, server, upstreams
from picledger.cli.checks.base import Finding, fault
from picledger.cli.proxy_upstreams import ReadOnlyUpstreams
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.storage.errors import StoreError


def run(load_settings: Callable[[], Settings]) -> Iterator[Finding]:
    try:
        settings = load_settings()
    except Failure as error:
        yield fault("home", str(error), "Correct that setting. The other checks depend on it.")
        return
    yield (home := machine.check_home(settings))
    if home.status == "fault":
        yield from clients.check(settings, None)  # right after an upgrade, both are at fault
        return
    address = yield from server.check(settings)
    yield from backups.check(settings, address)
    yield machine.check_fonts()
    known = None
    if address or not settings.url:
        with suppress(Failure, StoreError):  # the checks above have said why
            known = ReadOnlyUpstreams(settings).read_all()
    yield from clients.check(settings, known)
    yield from upstreams.check(settings, known, is_serving=bool(address))
